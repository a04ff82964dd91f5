"""Opening the ports, and closing them in good order when a signal comes."""

import asyncio
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import structlog

from regate.fronts.http.guard import make_guard
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.router import Route, Router
from regate.fronts.lifecycle import Listener, Shutdown
from regate.server.security import Security
from regate.server.settings.groups import ProcessSettings

log = structlog.get_logger()


def make_http_listener(
    settings: ProcessSettings, routes: Sequence[Route], security: Security
) -> Listener:
    guard = make_guard(security.tokens, needs_certificate=bool(settings.tls_ca_cert))
    return HttpListener(
        settings.http,
        Router(routes, guard),
        max_request_bytes=settings.max_request_size,
        client_seconds=settings.client_timeout,
        certificate=security.certificate,
    )


async def listen_until_signal(
    listeners: Sequence[Listener], shutdown: Shutdown, settings: ProcessSettings
) -> None:
    set_on_signals(shutdown.begun)
    async with listening(listeners, shutdown, settings.shutdown_grace) as addresses:
        log.info("listening", **addresses)
        await shutdown.begun.wait()
        log.info("shutting down")
        await asyncio.sleep(settings.shutdown_delay)


def set_on_signals(event: asyncio.Event) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, event.set)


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
