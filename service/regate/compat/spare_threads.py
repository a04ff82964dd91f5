"""Runs work on a thread that its decision can leave behind."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, TypeVar

from regate.compat.limits import before_long_work, check_time, run_within

Item = TypeVar("Item")

_SECONDS_BETWEEN_CHECKS = 0.01
_SPARE_THREADS = threading.Semaphore(4)


def run_abandonable(work: Callable[[], Item]) -> Item:
    """For work that releases the GIL but cannot always be stopped.

    It runs on a spare thread, which is left behind at the deadline and stops at its next look at
    the clock. Only a few such threads work at once, so they cannot pile up.
    """
    before_long_work()
    task = _SpareTask()
    try:
        threading.Thread(target=task.run, args=[work], daemon=True).start()
        while not wait([task], _SECONDS_BETWEEN_CHECKS).done:
            check_time()
    finally:
        task.cancel()
    result: Item = task.result()
    return result


class _SpareTask(Future[Any]):
    """Work on a spare thread. It is its own `Limits`, whose time is up once it is cancelled."""

    options: Any = SimpleNamespace(inline_budget=None)

    def run(self, work: Callable[[], object]) -> None:
        while not _SPARE_THREADS.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
            if self.cancelled():
                return
        with suppress(InvalidStateError):  # it was cancelled
            try:
                self.set_result(run_within(self, work))
            except Exception as error:
                self.set_exception(error)
            finally:
                _SPARE_THREADS.release()

    def check_time(self) -> None:
        if self.cancelled():
            raise CancelledError

    def reserve(self, items: int) -> None:
        self.check_time()
