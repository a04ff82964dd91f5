"""The life of the server: load, listen, and stop in good order."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack

import structlog
import uvloop

from regate.decisions.decider import Observer, log_decision
from regate.decisions.live import LivePolicy
from regate.decisions.reloader import Reloader
from regate.fronts.lifecycle import Listener, Shutdown
from regate.server.feature import Loading, Server
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.logs import configure_logging
from regate.server.security import Security, read_security
from regate.server.settings import Settings
from regate.server.wiring import (
    make_backend,
    make_builder,
    make_listeners,
    make_reloader,
)

log = structlog.get_logger()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `RegoError` or `StartError` if it cannot start."""
    configure_logging(level=settings.log_level, format=settings.log_format)
    security = read_security(settings, {"grpc": settings.grpc, "http": settings.http})
    with ExitStack() as cleanup:
        loading = Loading(settings=settings, builder=make_builder(settings), cleanup=cleanup)
        for feature in settings.features:
            feature.prepare(loading)
        reloader = make_reloader(loading)
        tune_interpreter()
        live = reloader.load()
        if settings.reload:
            cleanup.enter_context(reloader.following(live))
        uvloop.run(_serve(loading, reloader, live, security))
    log.info("stopped")


async def _serve(
    loading: Loading, reloader: Reloader, live: LivePolicy, security: Security
) -> None:
    settings = loading.settings
    observers: list[Observer] = [log_decision] if settings.log_level == "debug" else []
    backend = make_backend(settings, live, observers)
    async with AsyncExitStack() as cleanup:
        cleanup.callback(backend.decider.evaluator.close)
        server = Server(
            settings=settings,
            loading=loading,
            reloader=reloader,
            backend=backend,
            observers=observers,
            cleanup=cleanup,
        )
        server.run_in_background(collect_when_heap_grows(lambda: reloader.busy))
        for feature in settings.features:
            await feature.start(server)
        await listen_until_signal(
            make_listeners(server, security),
            backend.shutdown,
            delay_seconds=settings.shutdown_delay,
            grace_seconds=settings.shutdown_grace,
        )


async def listen_until_signal(
    listeners: Sequence[Listener], shutdown: Shutdown, *, delay_seconds: float, grace_seconds: float
) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, shutdown.begun.set)
    addresses: dict[Listener, str] = {}
    try:
        for listener in listeners:
            addresses[listener] = str(await listener.start())
        log.info("listening", **{each.protocol: address for each, address in addresses.items()})
        await shutdown.begun.wait()
        log.info("shutting down")
        await asyncio.sleep(delay_seconds)
    finally:
        shutdown.end_idle_waits()
        await asyncio.gather(*(listener.stop(grace_seconds) for listener in addresses))
