"""pika against the broker at AMQP_URL."""

import datetime
import decimal
import itertools
import os
import unittest

import pika
from pika.exceptions import ChannelClosedByBroker, NackError, ProbableAuthenticationError, UnroutableError

URL = os.environ["AMQP_URL"]


class PikaTest(unittest.TestCase):
    def connect(self):
        connection = pika.BlockingConnection(pika.URLParameters(URL))
        self.addCleanup(lambda: connection.is_open and connection.close())
        return connection

    def setUp(self):
        self.channel = self.connect().channel()
        self.channel.confirm_delivery()

    def declare(self, **arguments):
        return self.channel.queue_declare("", durable=True, arguments=arguments).method.queue

    def take(self, channel, queue, count, **options):
        return list(itertools.islice(channel.consume(queue, inactivity_timeout=30, **options), count))

    def test_a_lost_workers_task_goes_to_another(self):
        queue = self.declare()
        for body in (b"1", b"2"):
            self.channel.basic_publish("", queue, body, pika.BasicProperties(delivery_mode=2))
        lost = self.connect()
        worker = lost.channel()
        worker.basic_qos(prefetch_count=1)
        self.assertEqual(self.take(worker, queue, 1)[0][2], b"1")
        self.assertEqual(self.take(self.channel, queue, 1)[0][2], b"2")
        lost.close()
        [(method, _, body)] = self.take(self.channel, queue, 1)
        self.assertEqual((body, method.redelivered), (b"1", True))

    def test_headers_and_a_large_body(self):
        queue, body = self.declare(), os.urandom(1 << 20)
        headers = {
            "text": "파발 🐎",
            "bytes": b"\xff",
            "numbers": [1, -(1 << 40), decimal.Decimal("3.14")],
            "table": {"none": None, "flag": True},
            "time": datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone.utc),
        }
        self.channel.basic_publish("", queue, body, pika.BasicProperties(headers=headers))
        _, properties, received = self.channel.basic_get(queue, auto_ack=True)
        self.assertEqual((properties.headers, received), (headers, body))

    def test_refusals_reach_the_sender(self):
        with self.assertRaises(UnroutableError):
            self.channel.basic_publish("", "nowhere", b"m", mandatory=True)
        queue = self.declare(**{"x-max-length": 1, "x-overflow": "reject-publish"})
        self.channel.basic_publish("", queue, b"fits")
        with self.assertRaises(NackError):
            self.channel.basic_publish("", queue, b"one too many")
        with self.assertRaisesRegex(ChannelClosedByBroker, "406.*inequivalent arg 'durable'"):
            self.channel.queue_declare("pika.durable", durable=True)
            self.channel.queue_declare("pika.durable", durable=False)
        with self.assertRaises(ProbableAuthenticationError):
            pika.BlockingConnection(pika.URLParameters(URL.replace("guest@", "wrong@")))

    def test_dead_letter(self):
        dead = self.declare()
        queue = self.declare(**{"x-message-ttl": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
        self.channel.basic_publish("", queue, b"m")
        [death] = self.take(self.channel, dead, 1)[0][1].headers["x-death"]
        self.assertEqual((death["queue"], death["reason"], death["count"]), (queue, "expired", 1))

    def test_request_and_direct_reply(self):
        queue, replies = self.declare(), []
        self.channel.basic_consume("amq.rabbitmq.reply-to", lambda *reply: replies.append(reply[3]), auto_ack=True)
        self.channel.basic_publish("", queue, b"ping", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"))
        server = self.connect().channel()
        server.basic_publish("", self.take(server, queue, 1)[0][1].reply_to, b"pong")
        self.channel.connection.process_data_events(time_limit=30)
        self.assertEqual(replies, [b"pong"])
