"""The life of the supervisor, once a policy is live."""

import asyncio
import sys
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack
from typing import Any

import structlog

from regate.fronts.addresses import ListenError, UnixAddress
from regate.fronts.errors import StartError
from regate.server.listening import by_name, set_on_signals
from regate.server.loading import Loader
from regate.server.settings.groups import Settings
from regate.server.workers.policies import share_policy
from regate.server.workers.pool import WorkerPool
from regate.server.workers.ports import hold_port
from regate.server.workers.totals import Totals
from regate.store.writes import Write
from regate.tasks import background
from regate.telemetry.metrics import Metrics
from regate.telemetry.metrics.process import process_metrics

# After its last call, a worker may take another grace period to send off its decision log.
_SPARE_SECONDS = 30

log = structlog.get_logger()


def check_workers(settings: Settings) -> None:
    """Raises `StartError` if there are to be workers, and they could not serve."""
    if settings.workers == 1:
        return
    if sys.platform != "linux":
        raise StartError("--workers needs Linux, which spreads a port's connections over processes")
    if isinstance(settings.grpc, UnixAddress):
        reason = "gRPC cannot share a Unix socket among workers; give --grpc a HOST:PORT"
        raise ListenError(settings.grpc, reason)


async def supervise(loader: Loader) -> None:
    """Run the workers until SIGTERM or SIGINT. Raises `StartError`."""
    pool, loop = WorkerPool(loader.settings.workers), asyncio.get_running_loop()
    totals = Totals(pool)

    async def write(change: Write) -> None:
        await loader.write(change)
        await pool.caught_up()

    async def scrape() -> Metrics:
        await totals.refresh()
        return loader.metrics()

    loader.metric_sources += [totals.metrics, process_metrics]
    pool.answer("write", write)
    pool.answer("metrics", scrape)
    pool.answer("report", loader.report)
    pool.offer("settings", loader.reconfigurations.subscribed)
    if loader.cluster:
        pool.offer("inventory", loader.cluster.watcher.subscribed)
    async with AsyncExitStack() as tasks:
        await tasks.enter_async_context(background("metrics", totals.keep_current))
        if loader.settings.console:
            await tasks.enter_async_context(_serve_console(loader, pool))
        for name, reloader in (("policy", loader.live), ("candidate", loader.candidate)):
            if reloader:
                await tasks.enter_async_context(share_policy(pool, name, reloader))
        tasks.callback(loader.stop)
        # A slow worker must not fall ever further behind.
        await loader.follow(
            lambda: asyncio.run_coroutine_threadsafe(pool.caught_up(), loop).result()
        )
        await _run_until_signal(loader, pool)


def _serve_console(loader: Loader, pool: WorkerPool) -> AbstractAsyncContextManager[None]:
    from regate.server.console import ServerViews

    async def ask_all(*question: object) -> list[Any]:
        return list((await pool.ask_all("console", *question)).values())

    views = ServerViews(loader)
    pool.answer("console view", views.view)
    pool.answer("console", ask_all)
    return views.running()


async def _run_until_signal(loader: Loader, pool: WorkerPool) -> None:
    set_on_signals(signalled := asyncio.Event())
    settings = loader.settings
    with ExitStack() as ports:
        held = [(name, hold_port(address, ports)) for name, address in settings.ports]
        pool.answer("settings", lambda: (loader.settings, held))
        sockets = (each for _, each in held if isinstance(each, UnixAddress))
        started = pool.start([each.descriptor for each in sockets if each.descriptor is not None])
        ending = asyncio.create_task(signalled.wait())
        either: list[asyncio.Future[Any]] = [started, ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if started.done():
                started.result()
                await pool.caught_up()
                log.info("listening", **by_name(held), workers=len(pool.statuses()))
            await ending
            log.info("shutting down")
        finally:
            ending.cancel()
            # When the workers close the ports, so must we, or clients would wait in vain.
            asyncio.get_running_loop().call_later(settings.shutdown_delay, ports.close)
            await pool.stop(settings.shutdown_delay + 2 * settings.shutdown_grace + _SPARE_SECONDS)
