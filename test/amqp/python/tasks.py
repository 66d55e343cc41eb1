"""A Celery application with default settings, for the broker at AMQP_URL."""

import os
import time

from celery import Celery, Task

app = Celery("tasks", broker=os.environ["AMQP_URL"], backend="rpc://")


@app.task
def add(x: int, y: int) -> int:
    return x + y


@app.task
def now() -> float:
    return time.time()


@app.task(bind=True, acks_late=True)
def fail_twice(self: Task) -> int:
    if self.request.retries < 2:
        raise self.retry(countdown=0.1)
    return self.request.retries
