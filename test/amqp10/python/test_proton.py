"""Qpid Proton against the broker at AMQP_URL."""

import os
import unittest
import uuid

from proton import Message, symbol
from proton.handlers import TransactionHandler
from proton.reactor import AtMostOnce, Copy, DurableSubscription, Selector
from proton.utils import BlockingConnection, LinkDetached

PATIENCE = 30


class Transaction(TransactionHandler):
    """A declared transaction whose end can be waited for."""

    def __init__(self, connection):
        self.connection, self.state = connection, None
        self.tx = connection.container.declare_transaction(connection.conn, handler=self)
        connection.wait(lambda: self.state == "declared")

    def on_transaction_declared(self, event):
        self.state = "declared"

    def on_transaction_committed(self, event):
        self.state = "committed"

    def on_transaction_aborted(self, event):
        self.state = "aborted"

    def on_transaction_commit_failed(self, event):
        self.state = "failed"

    def send(self, sender, message):
        delivery = self.tx.send(sender.link, message)
        self.connection.wait(lambda: delivery.settled)

    def accept(self, receiver):
        self.tx.accept(receiver.fetcher.unsettled.popleft())

    def end(self, commit):
        self.tx.discharge(not commit)
        self.connection.wait(lambda: self.state != "declared")
        return self.state


class ProtonTest(unittest.TestCase):
    def setUp(self):
        self.queue = self.id()
        self.connection = self.connect()

    def connect(self, **options):
        connection = BlockingConnection(os.environ["AMQP_URL"], timeout=PATIENCE, **options)
        self.addCleanup(connection.close)
        return connection

    def send(self, address, *bodies, **fields):
        sender = self.connection.create_sender(address, name=str(uuid.uuid4()))
        for body in bodies:
            sender.send(Message(body=body, durable=True, **fields))

    def assert_holds(self, address, *bodies):
        self.send(address, "last")
        receiver = self.connection.create_receiver(address, name=str(uuid.uuid4()), options=AtMostOnce())
        self.assertEqual([receiver.receive().body for _ in range(len(bodies) + 1)], [*bodies, "last"])
        receiver.close()

    def test_bodies(self):
        bodies = ["파발", b"\x00\xff", {"k": [1, 2.5, None]}, [symbol("s"), uuid.uuid4()], 7, None, "x" * 1_000_000]
        self.send(self.queue, *bodies)
        self.assert_holds(self.queue, *bodies)

    def test_sends_count_only_when_committed(self):
        sender = self.connection.create_sender(self.queue)
        kept, dropped = Transaction(self.connection), Transaction(self.connection)
        kept.send(sender, Message(body="kept", durable=True))
        dropped.send(sender, Message(body="dropped", durable=True))
        self.assert_holds(self.queue)
        self.assertEqual((dropped.end(False), kept.end(True)), ("aborted", "committed"))
        self.assert_holds(self.queue, "kept")

    def test_a_move_is_whole_or_not_at_all(self):
        self.send(self.queue, "order")
        receiver, sender = self.connection.create_receiver(self.queue), self.connection.create_sender(self.queue + ".out")
        for count, commit in enumerate([False, True]):
            message, tx = receiver.receive(), Transaction(self.connection)
            self.assertEqual((message.body, message.delivery_count), ("order", count))
            tx.send(sender, Message(body=count))
            tx.accept(receiver)
            tx.end(commit)
        receiver.close()
        self.assert_holds(self.queue)
        self.assert_holds(self.queue + ".out", 1)

    def test_a_refused_message_fails_its_transaction(self):
        sender, tx = self.connection.create_sender(self.queue), Transaction(self.connection)
        tx.send(sender, Message(body="good"))
        tx.send(sender, Message(body="forged", user_id=b"admin"))
        self.assertEqual(tx.end(True), "failed")
        self.assert_holds(self.queue)

    def test_a_lost_controller_rolls_back(self):
        self.send(self.queue, "order")
        other = self.connect()
        receiver, tx = other.create_receiver(self.queue), Transaction(other)
        receiver.receive()
        tx.accept(receiver)
        tx.send(other.create_sender(self.queue), Message(body="never"))
        other.close()
        self.assert_holds(self.queue, "order")

    def test_browsing_with_a_selector(self):
        for colour in ["red", "blue"]:
            self.send(self.queue, colour, properties={"colour": colour})
        browser = self.connection.create_receiver(self.queue, name="browser", options=[Copy(), Selector("colour = 'blue'")])
        self.assertEqual(browser.receive().body, "blue")
        browser.accept()
        self.assert_holds(self.queue, "red", "blue")

    def test_a_detach_keeps_a_durable_subscription(self):
        topic = "topic://" + self.queue
        receiver = self.connection.create_receiver(topic, name="s", options=DurableSubscription())
        receiver.link.detach()
        self.send(topic, "kept")
        receiver = self.connection.create_receiver(topic, name="s", options=DurableSubscription())
        self.assertEqual(receiver.receive().body, "kept")

    def test_request_and_reply(self):
        replies = self.connection.create_receiver(None, dynamic=True)
        self.send(self.queue, "ping", reply_to=replies.link.remote_source.address, id=uuid.uuid4())
        server = self.connect()
        request = server.create_receiver(self.queue).receive()
        server.create_sender(None).send(Message(address=request.reply_to, body="pong", correlation_id=request.id))
        self.assertEqual(replies.receive().correlation_id, request.id)

    def test_a_refusal_names_its_cause(self):
        with self.assertRaisesRegex(LinkDetached, "amqp:not-found.*no queue 'missing'"):
            self.connection.create_sender("/queues/missing")
        self.assert_holds(self.queue)
