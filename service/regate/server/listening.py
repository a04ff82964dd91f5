"""Opening the ports, and closing them in good order when a signal comes."""

import asyncio
import signal
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

import structlog

from regate.fronts.addresses import Address
from regate.fronts.http.connection import Port
from regate.fronts.http.guard import make_guard
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.monitor import RequestMonitor
from regate.fronts.http.router import Authorize, Guard, Route, Router
from regate.fronts.lifecycle import Listener, Shutdown
from regate.server.security import Security
from regate.server.settings.groups import ProcessSettings

log = structlog.get_logger()


class HttpPorts:
    """Those of one process, which share their settings and their metrics."""

    def __init__(
        self, settings: ProcessSettings, security: Security, bounds: Sequence[float] = ()
    ) -> None:
        self._settings, self._security = settings, security
        is_logging = settings.log_requests and settings.log_level in ("debug", "info")
        self.monitor = RequestMonitor(bounds=bounds, is_logging=is_logging)

    def listener(self, name: str, address: Address) -> HttpListener:
        """It has no routes until it is given to `route`."""
        settings = self._settings
        port = Port(
            router=Router([]),
            monitor=self.monitor,
            max_body=settings.max_request_size,
            client_seconds=settings.client_timeout,
        )
        certificate = None if address.is_plain else self._security.certificate
        mode = settings.unix_socket_mode
        return HttpListener(address, port, name=name, certificate=certificate, socket_mode=mode)

    def route(
        self, listener: HttpListener, routes: Iterable[Route], authorize: Authorize | None = None
    ) -> None:
        listener.port.router = Router(routes, self.guard(listener, authorize), authorize)

    def guard(self, listener: HttpListener, authorize: Authorize | None) -> Guard | None:
        # On a port that cannot see a certificate, only a policy can say who may do without.
        is_exempt = listener.address.is_plain and authorize
        needs_certificate = bool(self._settings.tls_ca_cert and not is_exempt)
        return make_guard(self._security.tokens, needs_certificate=needs_certificate)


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


def by_name(ports: Iterable[tuple[str, Address]]) -> dict[str, str]:
    """For the log. The addresses that share a name have commas between them."""
    named: dict[str, list[str]] = {}
    for name, address in ports:
        named.setdefault(name, []).append(str(address))
    return {name: ",".join(addresses) for name, addresses in named.items()}


@asynccontextmanager
async def listening(
    listeners: Sequence[Listener], shutdown: Shutdown, grace_seconds: float
) -> AsyncIterator[dict[str, str]]:
    """Gives the addresses. Leaving waits for the calls in flight, on a listener added since too."""
    addresses: dict[Listener, Address] = {}
    planned = list(listeners)
    try:
        for listener in planned:
            addresses[listener] = await listener.start()
        yield by_name((each.name, address) for each, address in addresses.items())
    finally:
        shutdown.end_idle_waits()
        started = [*addresses, *listeners[len(planned) :]]
        await asyncio.gather(*(listener.stop(grace_seconds) for listener in started))
