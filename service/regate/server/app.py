"""`regate serve`: load the policy, and then serve it from this process or from workers."""

from contextlib import ExitStack

import structlog
import uvloop

from regate.server.interpreter import collect_when_heap_grows
from regate.server.listening import listen_until_signal
from regate.server.loading import Loader
from regate.server.logs import configure_logging
from regate.server.security import Security, read_security
from regate.server.serving import Served, serving
from regate.server.settings.groups import Settings
from regate.server.workers.supervisor import check_workers, supervise
from regate.tasks import background
from regate.telemetry.metrics import Metrics, merge, render

log = structlog.get_logger()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `RegoError` or `StartError` if it cannot start."""
    configure_logging(level=settings.log_level, format=settings.log_format)
    security = read_security(settings, {"grpc": settings.grpc, "http": settings.http})
    check_workers(settings)
    with ExitStack() as cleanup:
        loader = Loader(settings, cleanup)
        loader.load()
        uvloop.run(_run(settings, security, loader))
    log.info("stopped")


async def _run(settings: Settings, security: Security, loader: Loader) -> None:
    async with background("heap", lambda: collect_when_heap_grows(lambda: loader.live.is_busy)):
        if settings.workers > 1:
            await supervise(settings, loader)
        else:
            await _serve_alone(settings, security, loader)


async def _serve_alone(settings: Settings, security: Security, loader: Loader) -> None:
    async def scrape(own: Metrics) -> bytes:
        return render(merge([loader.metrics(), own]))

    await loader.follow()
    served = Served(
        builder=loader.builder,
        store=loader.live.store,
        candidate=loader.candidate.store if loader.candidate else None,
        inventory=loader.cluster.watcher.inventory if loader.cluster else None,
        write=loader.write,
        scrape=scrape,
    )
    async with serving(settings, security, served) as server:
        await listen_until_signal(server.listeners, server.shutdown, settings)
