"""stomp.py against the broker at STOMP_ADDRESS, in each version of the protocol."""

import os
import queue
import threading
import unittest

import stomp

PATIENCE = 30


class Inbox(stomp.ConnectionListener):
    def __init__(self):
        self.messages, self.receipts, self.errors, self.beats = (queue.Queue() for _ in range(4))
        self.closed = threading.Event()

    def on_message(self, frame):
        self.messages.put(frame)

    def on_receipt(self, frame):
        self.receipts.put(frame.headers["receipt-id"])

    def on_error(self, frame):
        self.errors.put(frame.headers["message"])

    def on_heartbeat(self):
        self.beats.put(None)

    def on_disconnected(self):
        self.closed.set()


class Version10(unittest.TestCase):
    Connection = stomp.Connection10

    def setUp(self):
        self.queue = "/queue/" + self.id()
        self.connection, self.inbox = self.connect()

    def connect(self, **options):
        host, port = os.environ["STOMP_ADDRESS"].split(":")
        connection, inbox = self.Connection([(host, int(port))], auto_decode=False, **options), Inbox()
        connection.set_listener("", inbox)
        connection.connect("guest", "guest", wait=True)
        self.addCleanup(lambda: connection.is_connected() and connection.disconnect())
        return connection, inbox

    def receive(self, body):
        frame = self.inbox.messages.get(timeout=PATIENCE)
        self.assertEqual(frame.body, body)
        return frame.headers

    def ack(self, headers, **options):
        self.connection.ack(headers["message-id"], **options)

    def test_a_binary_body_and_its_receipt(self):
        body = bytes(range(256)) * 1000
        self.connection.send(self.queue, body, persistent="true", receipt="r", colour="red")
        self.assertEqual(self.inbox.receipts.get(timeout=PATIENCE), "r")
        self.connection.subscribe(self.queue, id="1")
        self.assertEqual(self.receive(body)["colour"], "red")

    def test_a_transaction(self):
        self.connection.subscribe(self.queue, id="1", ack="client")
        self.connection.send(self.queue, "order")
        order = self.receive(b"order")
        for end in [self.connection.abort, self.connection.commit]:
            tx = self.connection.begin()
            self.ack(order, transaction=tx)
            self.connection.send(self.queue, end.__name__, transaction=tx)
            end(tx)
        self.ack(self.receive(b"commit"))
        self.connection.unsubscribe(id="1")
        self.connection.subscribe(self.queue, id="2")
        self.connection.send(self.queue, "last")
        self.receive(b"last")

    def test_an_error_ends_the_connection(self):
        self.connection.subscribe(self.queue, id="1", selector="colour =")
        self.assertIn("invalid selector", self.inbox.errors.get(timeout=PATIENCE))
        self.assertTrue(self.inbox.closed.wait(PATIENCE))


class Version11(Version10):
    Connection = stomp.Connection11

    def ack(self, headers, **options):
        self.connection.ack(headers["message-id"], headers["subscription"], **options)

    def test_escapes(self):
        self.connection.subscribe(self.queue, id="1")
        self.connection.send(self.queue, "a", headers={"note": "line\nC:\\파발"})
        self.assertEqual(self.receive(b"a")["note"], "line\nC:\\파발")

    def test_heartbeats(self):
        _, inbox = self.connect(heartbeats=(0, 100), heart_beat_receive_scale=100)
        for _ in range(3):
            inbox.beats.get(timeout=PATIENCE)


class Version12(Version11):
    Connection = stomp.Connection12

    def ack(self, headers, **options):
        self.connection.ack(headers["ack"], **options)
