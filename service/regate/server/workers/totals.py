"""The metrics of all workers together, kept by the supervisor."""

import asyncio

from regate.server.workers.pool import WorkerPool
from regate.telemetry.metrics import Family, Metrics, merge, without_gauges

# What a worker has counted since it was last asked dies with it.
_ASK_SECONDS = 1.0

_SERVING = Family("regate_workers_serving", "Workers that take calls.", "gauge")
_RESTARTS = Family("regate_worker_restarts_total", "Deaths of workers.", "counter")


class Totals:
    """A counter never falls: those of a dead worker stay as they were last seen."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._latest: dict[int, Metrics] = {}  # by process id
        self._ended: Metrics = {}
        self._asking = asyncio.Lock()

    def metrics(self) -> Metrics:
        workers = self._pool.statuses()
        own: Metrics = {
            _SERVING: {(): sum(worker.serving for worker in workers)},
            _RESTARTS: {(): sum(worker.restarts for worker in workers)},
        }
        return merge([own, self._ended, *self._latest.values()])

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(_ASK_SECONDS)
            await self.refresh()

    async def refresh(self) -> None:
        async with self._asking:
            latest = await self._pool.ask_all("metrics")
            if gone := [reading for pid, reading in self._latest.items() if pid not in latest]:
                self._ended = merge([self._ended, *map(without_gauges, gone)])
            self._latest = latest
