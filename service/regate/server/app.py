"""`regate serve`: load the policy, and then serve it from this process or from workers."""

from contextlib import AsyncExitStack, ExitStack
from typing import Any

import structlog
import uvloop

from regate.rego.values import Object
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.listening import listen_until_signal
from regate.server.loading import Loader
from regate.server.logs import configure_logging_from
from regate.server.security import Security, security_of, warn_of_open_ports
from regate.server.serving import Served, Server
from regate.server.settings.controller import check_controller
from regate.server.settings.groups import Settings
from regate.server.workers.supervisor import check_workers, supervise
from regate.tasks import background
from regate.telemetry.metrics import Metrics

log = structlog.get_logger()


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `RegoError` or `StartError` if it cannot start."""
    configure_logging_from(settings)
    check_controller(settings)
    check_workers(settings)
    with ExitStack() as cleanup:
        controller = None
        if settings.controller:
            from regate.server.controlling import open_controller  # slow to import

            settings, controller = open_controller(settings, cleanup)
        security = security_of(settings)
        _warn_of_open_ports(settings)
        loader = Loader(settings, cleanup, controller)
        tune_interpreter()
        loader.load()
        uvloop.run(_run(settings, security, loader))
    log.info("stopped")


def _warn_of_open_ports(settings: Settings) -> None:
    # What the other ports serve is no secret, and nor is the port of OPA's plugin.
    guarded = ["http", "console"] + ["grpc"] * (not settings.opa_conventions)
    ports = (each for each in settings.ports if each[0] in guarded)
    warn_of_open_ports(settings, ports, has_policy=settings.authorization == "basic")


async def _run(settings: Settings, security: Security, loader: Loader) -> None:
    async with background("heap", lambda: collect_when_heap_grows(lambda: loader.live.is_busy)):
        if settings.workers > 1:
            await supervise(loader)
        else:
            await _serve_alone(security, loader)


async def _serve_alone(security: Security, loader: Loader) -> None:
    async def scrape() -> Metrics:
        return loader.metrics()

    async def report() -> Object:
        return loader.report()

    async def ask_all(*question: Any) -> list[Any]:
        assert server.console
        return [await server.console.answer(*question)]

    views = None
    if loader.settings.console:
        from regate.server.console import ServerViews

        views = ServerViews(loader)
    served = Served(
        builder=loader.builder,
        store=loader.live.store,
        candidate=loader.candidate.store if loader.candidate else None,
        inventory=loader.cluster.watcher.inventory if loader.cluster else None,
        write=loader.write,
        scrape=scrape,
        report=report,
        console_peers=(views.view, ask_all) if views else None,
    )
    async with AsyncExitStack() as cleanup:
        settings = loader.settings
        server = Server(settings, settings.ports, security, served, cleanup)
        loader.metric_sources.append(server.metrics)
        cleanup.enter_context(loader.reconfigurations.subscribed(server.reconfigure))
        await loader.follow()
        if views:
            await cleanup.enter_async_context(views.running())
        await listen_until_signal(server.listeners, server.shutdown, settings)
