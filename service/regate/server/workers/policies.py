"""Both ends of keeping a policy, and its status, the same in every worker."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock

from regate.server.feature import Leader
from regate.server.workers.crew import Crew
from regate.server.workers.supervisor import Supervisor
from regate.store.live import LivePolicy, Status
from regate.store.replica import Journal, Replica
from regate.store.snapshot import SnapshotBuilder


def share_policy(leader: Leader, name: str, journal: Journal, live: LivePolicy) -> None:
    """In the supervisor."""
    crew, loop = leader.crew, asyncio.get_running_loop()
    assert crew
    statuses = _Statuses(crew, live)
    crew.offer(name, journal.subscribed)
    crew.offer(f"{name} status", statuses.subscribed)
    leader.run_in_background(statuses.relay())
    unpaced = journal.wait_for_replicas
    leader.cleanup.callback(setattr, journal, "wait_for_replicas", unpaced)
    journal.wait_for_replicas = lambda: asyncio.run_coroutine_threadsafe(
        crew.caught_up(), loop
    ).result()


async def follow_policy(supervisor: Supervisor, name: str, builder: SnapshotBuilder) -> LivePolicy:
    """In a worker."""
    replica = Replica(builder)
    await supervisor.follow(name, replica.apply)
    await supervisor.follow(f"{name} status", replica.adopt)
    return replica.live


class _Statuses:
    """A status is sent only when every worker has what it tells of, so any may speak for all."""

    def __init__(self, crew: Crew, live: LivePolicy) -> None:
        self._crew, self._live = crew, live
        self._agreed = live.status
        self._subscribers: list[Callable[[Status], None]] = []
        self._lock = Lock()
        crew.on_change.append(self._count_workers)

    @contextmanager
    def subscribed(self, subscriber: Callable[[Status], None]) -> Iterator[None]:
        with self._lock:
            subscriber(self._agreed)
            self._subscribers.append(subscriber)
        try:
            yield
        finally:
            with self._lock:
                self._subscribers.remove(subscriber)

    async def relay(self) -> None:
        status = self._agreed
        while True:
            status = await self._live.status_after(status)
            await self._crew.caught_up()
            self._send(status)

    def _count_workers(self) -> None:
        self._send(self._agreed)

    def _send(self, status: Status) -> None:
        with self._lock:
            self._agreed = replace(status, workers=self._crew.statuses())
            for subscriber in self._subscribers:
                subscriber(self._agreed)
