"""The life of the server: load, listen, and stop in good order."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

import structlog
import uvloop

from regate.decisions.decider import Observer, log_decision
from regate.fronts.lifecycle import Listener, Shutdown
from regate.server.feature import Leader, Loading, Server
from regate.server.features.workers import Workers
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.logs import configure_logging
from regate.server.options import unread_variables
from regate.server.security import Security, read_security
from regate.server.settings import Settings
from regate.server.wiring import (
    make_backend,
    make_builder,
    make_listeners,
    make_reloader,
)
from regate.server.workers.crew import Crew
from regate.server.workers.lead import settings_for_workers, supervise
from regate.server.workers.supervisor import Supervisor
from regate.store.live import LivePolicy, warning_logger
from regate.store.reloader import Reloader
from regate.store.replica import Journal
from regate.store.snapshot import SnapshotBuilder

log = structlog.get_logger()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `RegoError` or `StartError` if it cannot start."""
    configure_logging(level=settings.log_level, format=settings.log_format)
    security = read_security(settings, {"grpc": settings.grpc, "http": settings.http})
    workers = settings.feature(Workers).workers
    if workers == 1:
        run, journal = partial(_serve_alone, security=security), None
    else:
        run, journal = partial(supervise, pickled=settings_for_workers(settings)), Journal()
    with ExitStack() as cleanup:
        loading = Loading(settings=settings, builder=make_builder(settings), cleanup=cleanup)
        for feature in settings.features:
            feature.prepare(loading)
        reloader = make_reloader(loading, journal)
        tune_interpreter()
        live = reloader.load()
        live.set_warnings("environment", unread_variables("run"))
        log_warnings = warning_logger()
        log_warnings(live.status)
        cleanup.enter_context(live.listening(log_warnings))
        if settings.reload:
            cleanup.enter_context(reloader.following(live))
        uvloop.run(_lead(loading, reloader, live, workers, run))
    log.info("stopped")


async def _lead(
    loading: Loading,
    reloader: Reloader,
    live: LivePolicy,
    workers: int,
    run: Callable[[Leader], Awaitable[None]],
) -> None:
    async with AsyncExitStack() as cleanup:
        leader = Leader(
            settings=loading.settings,
            cleanup=cleanup,
            loading=loading,
            reloader=reloader,
            live=live,
            crew=Crew(workers) if workers > 1 else None,
        )
        leader.run_in_background(collect_when_heap_grows(lambda: reloader.busy))
        for feature in leader.settings.features:
            await feature.lead(leader)
        await run(leader)


async def _serve_alone(leader: Leader, *, security: Security) -> None:
    settings = leader.settings
    async with serving(settings, leader.loading.builder, leader.live, None) as server:
        await listen_until_signal(
            make_listeners(server, security),
            server.backend.shutdown,
            delay_seconds=settings.shutdown_delay,
            grace_seconds=settings.shutdown_grace,
        )


@asynccontextmanager
async def serving(
    settings: Settings,
    builder: SnapshotBuilder,
    live: LivePolicy,
    supervisor: Supervisor | None,
) -> AsyncIterator[Server]:
    """A server with every feature started, and no port open yet."""
    observers: list[Observer] = [log_decision] if settings.log_level == "debug" else []
    backend = make_backend(settings, live, observers)
    async with AsyncExitStack() as cleanup:
        cleanup.callback(backend.decider.evaluator.close)
        server = Server(
            settings=settings,
            cleanup=cleanup,
            builder=builder,
            backend=backend,
            observers=observers,
            supervisor=supervisor,
        )
        for feature in settings.features:
            await feature.start(server)
        yield server


async def listen_until_signal(
    listeners: Sequence[Listener], shutdown: Shutdown, *, delay_seconds: float, grace_seconds: float
) -> None:
    stop_on_signals(shutdown)
    async with listening(listeners, shutdown, grace_seconds) as addresses:
        log.info("listening", **addresses)
        await shutdown.begun.wait()
        log.info("shutting down")
        await asyncio.sleep(delay_seconds)


def stop_on_signals(shutdown: Shutdown) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, shutdown.begun.set)


@asynccontextmanager
async def listening(
    listeners: Sequence[Listener], shutdown: Shutdown, grace_seconds: float
) -> AsyncIterator[dict[str, str]]:
    """Gives the address of each protocol. Leaving waits for the calls in flight."""
    addresses: dict[Listener, str] = {}
    try:
        for listener in listeners:
            addresses[listener] = str(await listener.start())
        yield {each.protocol: address for each, address in addresses.items()}
    finally:
        shutdown.end_idle_waits()
        await asyncio.gather(*(listener.stop(grace_seconds) for listener in addresses))
