"""Both ends of keeping a policy, and its status, the same in every worker."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from regate.server.workers.pool import WorkerPool
from regate.server.workers.upstream import Upstream
from regate.store.live import PolicyStore
from regate.store.reloader import Reloader
from regate.store.replica import Replica
from regate.store.snapshot import SnapshotBuilder
from regate.store.status import Status
from regate.store.topic import Topic
from regate.tasks import background


def share_policy(
    pool: WorkerPool, name: str, reloader: Reloader
) -> AbstractAsyncContextManager[None]:
    """In the supervisor.

    A status is sent only when every worker has what it tells of, so any may speak for all.
    """
    assert reloader.journal
    agreed = reloader.store.status
    statuses = Topic[Status](lambda: replace(agreed, workers=pool.statuses()))

    async def relay() -> None:
        nonlocal agreed
        while True:
            status = await reloader.store.status_after(agreed)
            await pool.caught_up()
            agreed = status
            statuses.publish_state()

    pool.on_change.append(statuses.publish_state)
    pool.offer(name, reloader.journal.changes.subscribed)
    pool.offer(f"{name} status", statuses.subscribed)
    return background(f"{name} status", relay)


async def follow_policy(upstream: Upstream, name: str, builder: SnapshotBuilder) -> PolicyStore:
    """In a worker."""
    replica = Replica(builder)
    await upstream.follow(name, replica.apply)
    await upstream.follow(f"{name} status", replica.store.set_status)
    return replica.store
