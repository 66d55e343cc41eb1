"""A real Celery worker, and its clients, against the broker at AMQP_URL."""

import subprocess
import sys
import time
import unittest

from tasks import add, app, fail_twice, now

PATIENCE = 60


class CeleryTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        command = "celery --quiet --app tasks worker --concurrency 2 --task-events --hostname worker@test"
        worker = subprocess.Popen([sys.executable, "-m", *command.split()])
        cls.addClassCleanup(worker.wait, PATIENCE)
        cls.addClassCleanup(worker.terminate)
        add.delay(0, 0).get(PATIENCE)

    def test_tasks(self):
        results = [add.delay(i, i) for i in range(50)]
        self.assertEqual([result.get(PATIENCE) for result in results], list(range(0, 100, 2)))

    def test_retries(self):
        self.assertEqual(fail_twice.delay().get(PATIENCE), 2)

    def test_countdown(self):
        sent = time.time()
        self.assertGreaterEqual(now.apply_async(countdown=1).get(PATIENCE), sent + 1)

    def test_countdowns_beyond_the_prefetch_hold_up_nothing(self):
        for _ in range(30):
            now.apply_async(countdown=3600)
        self.assertEqual(add.delay(1, 2).get(PATIENCE), 3)

    def test_remote_control(self):
        self.assertEqual(app.control.ping(["worker@test"], timeout=PATIENCE), [{"worker@test": {"ok": "pong"}}])
