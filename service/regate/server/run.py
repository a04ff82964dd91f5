"""The life of the server: load, listen, and stop in good order."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import ExitStack

import structlog
import uvloop

from regate.decisions.live import LivePolicy
from regate.decisions.reloader import Reloader
from regate.fronts.lifecycle import Listener, Shutdown
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.logs import configure_logging
from regate.server.settings import Settings
from regate.server.wiring import make_backend, make_listeners, make_reloader

log = structlog.get_logger()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `RegoError` or `ListenError` if it cannot start."""
    configure_logging(level=settings.log_level, format=settings.log_format)
    reloader = make_reloader(settings)
    tune_interpreter()
    live = reloader.load()
    with ExitStack() as background:
        if settings.reload:
            background.enter_context(reloader.following(live))
        uvloop.run(_serve(settings, live, reloader))
    log.info("stopped")


async def _serve(settings: Settings, live: LivePolicy, reloader: Reloader) -> None:
    backend = make_backend(settings, live)
    collector = asyncio.create_task(collect_when_heap_grows(lambda: reloader.busy))
    try:
        await listen_until_signal(
            make_listeners(settings, backend),
            backend.shutdown,
            delay_seconds=settings.shutdown_delay,
            grace_seconds=settings.shutdown_grace,
        )
    finally:
        collector.cancel()
        backend.decider.evaluator.close()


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
