"""The supervisor's workers: it keeps them running, feeds them, and answers them."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from math import inf
from time import monotonic
from typing import Any, TypeAlias

import structlog

from regate.fronts.errors import StartError
from regate.server.workers.link import Handler, Link, LinkClosedError
from regate.server.workers.process import WorkerProcess
from regate.store.status import WorkerStatus
from regate.tasks import Backoff

# While it is entered, it calls its argument with the state so far and then with each change.
Feed: TypeAlias = Callable[[Callable[[Any], None]], AbstractContextManager[object]]

log = structlog.get_logger()


class WorkerPool:
    def __init__(self, size: int) -> None:
        self.on_change: list[Callable[[], None]] = []  # each is told when `statuses` changes
        self._inherited: Sequence[int] = ()
        self._feeds: dict[str, Feed] = {}
        self._handlers: dict[str, Handler] = {}
        self._workers: dict[int, WorkerProcess] = {}
        self._restarts = dict.fromkeys(range(1, size + 1), 0)
        self._serving_since: dict[int, float] = {}
        self._keepers: list[asyncio.Task[None]] = []
        self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._stopping = asyncio.Event()

    def offer(self, name: str, feed: Feed) -> None:
        """For `Upstream.follow` in each worker."""
        self._feeds[name] = feed

    def answer(self, name: str, handler: Handler) -> None:
        """For `Upstream.ask` in each worker."""
        self._handlers[name] = handler

    async def ask_all(self, name: str, *arguments: object) -> dict[int, Any]:
        """By process id, the answer of each worker that may be taking calls, unless it dies."""
        answers = {}

        async def ask(worker: WorkerProcess) -> None:
            with suppress(LinkClosedError):
                answers[worker.pid] = await worker.link.ask(name, *arguments)

        await asyncio.gather(*(ask(each) for each in self._workers.values() if each.is_current))
        return answers

    async def caught_up(self) -> None:
        """Once this returns, no call is answered without all that the feeds have sent so far."""
        await self.ask_all("catch up")

    def statuses(self) -> tuple[WorkerStatus, ...]:
        return tuple(
            WorkerStatus(
                pid=worker.pid if (worker := self._workers.get(number)) else 0,
                serving=bool(worker and worker.is_serving),
                restarts=restarts,
            )
            for number, restarts in self._restarts.items()
        )

    def start(self, inherited: Sequence[int]) -> asyncio.Future[None]:
        """The future is done when all of them serve. It raises `StartError` if one cannot."""
        self._inherited = inherited
        self._keepers = [asyncio.create_task(self._keep(number)) for number in self._restarts]
        return self._started

    async def stop(self, seconds: float) -> None:
        """Have each finish its calls, and kill those that take longer than this."""
        self._stopping.set()
        self._started.cancel()
        for worker in self._workers.values():
            worker.terminate()
        await asyncio.wait(self._keepers, timeout=seconds)
        for worker in self._workers.values():
            log.error("a worker did not stop in time", worker=worker.number, pid=worker.pid)
            worker.kill("it did not stop in time")
        await asyncio.wait(self._keepers)

    async def _keep(self, number: int) -> None:
        backoff = Backoff()
        while not self._stopping.is_set():
            try:
                reason = await self._run(number)
            except Exception as error:  # such as a lack of memory, which may pass
                reason = f"it could not be run: {error}"
            if self._stopping.is_set():
                return
            if not self._started.done():
                self._started.set_exception(StartError(f"a worker could not start: {reason}"))
                return
            pause = backoff.next_pause(lasted=monotonic() - self._serving_since.pop(number, inf))
            log.error(
                "a worker died", worker=number, reason=reason, restart_in_seconds=round(pause, 2)
            )
            self._restarts[number] += 1
            self._announce()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)

    async def _run(self, number: int) -> str:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                worker = self._workers[number] = WorkerProcess(number, theirs, self._inherited)
            try:
                worker.link = await Link.over(ours, self._handlers | self._handlers_for(worker))
                return await worker.run()
            finally:
                del self._workers[number]

    def _handlers_for(self, worker: WorkerProcess) -> dict[str, Handler]:
        return {
            "number": lambda: worker.number,
            "follow": partial(self._subscribe, worker),
            "enlist": partial(setattr, worker, "is_current", True),
            "serving": partial(self._note_serving, worker),
            "failed": partial(setattr, worker, "failure"),
        }

    async def _subscribe(self, worker: WorkerProcess, name: str) -> None:
        def send(change: object) -> None:
            try:
                worker.link.tell("change", name, change)
            except Exception as error:  # a worker that misses a change must not serve
                worker.kill(f"a change could not be sent to it: {error!r}")

        await worker.subscribe(self._feeds[name](send))

    def _note_serving(self, worker: WorkerProcess) -> None:
        worker.is_serving = True
        self._serving_since[worker.number] = monotonic()
        self._announce()
        if self._restarts[worker.number]:
            log.info("a worker was replaced", worker=worker.number, pid=worker.pid)
        if not self._started.done() and all(each.serving for each in self.statuses()):
            self._started.set_result(None)

    def _announce(self) -> None:
        for listener in self.on_change:
            listener()
