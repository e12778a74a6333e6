"""Work that stays off the request path."""

import queue
import threading
import time
from collections.abc import Callable

from upsert_guard.server import log
from upsert_guard.server.metrics import Metrics

Job = Callable[[], object]


class Background:
    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics

    def failed(self, task: str, error: Exception) -> None:
        self.metrics.error(task)
        log.failure(task, error)

    def _attempt(self, task: str, job: Job) -> None:
        try:
            job()
        except Exception as error:
            self.failed(task, error)

    def every(self, seconds: Callable[[], float], task: str, job: Job, wait_first: bool = False) -> None:
        def loop() -> None:
            time.sleep(seconds() if wait_first else 0)
            while True:
                self._attempt(task, job)
                time.sleep(seconds())

        threading.Thread(target=loop, name=task, daemon=True).start()

    def queue(self, task: str, size: int) -> Callable[[Job], bool]:
        """Returns a function that queues a job, or answers False if the queue is full."""
        jobs: queue.Queue[Job] = queue.Queue(size)
        self.every(lambda: 0, task, lambda: jobs.get()())

        def submit(job: Job) -> bool:
            try:
                jobs.put_nowait(job)
            except queue.Full:
                return False
            return True

        return submit
