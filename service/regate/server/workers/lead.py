"""The life of the supervisor, once a policy is live."""

import asyncio
import pickle
import signal
import sys
from contextlib import ExitStack
from typing import Any

import structlog

from regate.fronts.addresses import ListenError, UnixAddress
from regate.fronts.errors import StartError
from regate.server.feature import Leader
from regate.server.settings import Settings
from regate.server.workers.policies import share_policy
from regate.server.workers.ports import hold_port

# After its last call, a worker may take another grace period to send off its decision log.
_SPARE_SECONDS = 30

log = structlog.get_logger()


def settings_for_workers(settings: Settings) -> bytes:
    """Call before any feature is prepared. Raises `StartError` if workers could not serve."""
    if sys.platform != "linux":
        raise StartError("--workers needs Linux, which spreads a port's connections over processes")
    if isinstance(settings.grpc, UnixAddress):
        reason = "gRPC cannot share a Unix socket among workers; give --grpc a HOST:PORT"
        raise ListenError(settings.grpc, reason)
    return pickle.dumps(settings)


async def supervise(leader: Leader, *, pickled: bytes) -> None:
    """Run the workers until SIGTERM or SIGINT. Raises `StartError`."""
    settings, crew, journal = leader.settings, leader.crew, leader.reloader.journal
    assert crew
    assert journal
    share_policy(leader, "policy", journal, leader.live)
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    with ExitStack() as ports:
        grpc, http = hold_port(settings.grpc, ports), hold_port(settings.http, ports)
        crew.answer("settings", lambda: (pickled, grpc, http))
        inherited = http.descriptor if isinstance(http, UnixAddress) else None
        started = crew.start([] if inherited is None else [inherited])
        ending = asyncio.create_task(signalled.wait())
        either: list[asyncio.Future[Any]] = [started, ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if started.done():
                started.result()
                await crew.caught_up()
                log.info("listening", grpc=str(grpc), http=str(http), workers=len(crew.statuses()))
            await ending
            log.info("shutting down")
        finally:
            ending.cancel()
            # When the workers close the ports, so must we, or clients would wait in vain.
            asyncio.get_running_loop().call_later(settings.shutdown_delay, ports.close)
            await crew.stop(settings.shutdown_delay + 2 * settings.shutdown_grace + _SPARE_SECONDS)
