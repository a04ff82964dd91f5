"""The life of a worker. Its one argument is the descriptor of its end of the link."""

import asyncio
import socket
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial

import structlog
import uvloop

from regate.admission import InventorySource
from regate.fronts.addresses import Address
from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.listening import listening, set_on_signals
from regate.server.loading import make_builder, offline
from regate.server.logs import configure_logging_from
from regate.server.security import security_of
from regate.server.serving import Served, Server
from regate.server.settings.groups import Settings
from regate.server.workers.link import LinkClosedError
from regate.server.workers.policies import follow_policy
from regate.server.workers.upstream import Upstream
from regate.tasks import background

log = structlog.get_logger()


async def _main(end: socket.socket) -> int:
    upstream = await Upstream.over(end)
    try:
        with suppress(LinkClosedError):
            await _work(upstream, *await upstream.ask("settings"))
    except Exception as error:
        reason = str(error) if isinstance(error, RegoError | StartError) else repr(error)
        with suppress(LinkClosedError):
            await upstream.ask("failed", reason)
        return 1
    finally:
        upstream.close()
    return 0


async def _work(upstream: Upstream, settings: Settings, ports: list[tuple[str, Address]]) -> None:
    configure_logging_from(settings)
    _name_in_log(await upstream.ask("number"))
    security, served = security_of(settings), await _follow(settings, upstream)
    async with (
        AsyncExitStack() as cleanup,
        background("heap", lambda: collect_when_heap_grows(lambda: upstream.is_busy)),
    ):
        server = Server(settings, ports, security, served, cleanup)
        await upstream.follow("settings", server.reconfigure)
        upstream.answer("metrics", server.metrics)
        if server.console:
            upstream.answer("console", server.console.answer)
        await upstream.enlist()
        begun = server.shutdown.begun
        set_on_signals(begun)
        upstream.gone.add_done_callback(lambda _: begun.set())
        async with listening(server.listeners, server.shutdown, settings.shutdown_grace):
            await upstream.ask("serving")
            await begun.wait()
            # With no supervisor the policy would go stale, so the delay is cut short.
            await asyncio.wait([upstream.gone], timeout=settings.shutdown_delay)
            if upstream.gone.done():
                log.error("the supervisor has died, so this worker stops")


async def _follow(settings: Settings, upstream: Upstream) -> Served:
    builder = make_builder(settings)
    tune_interpreter()
    store, candidate = await follow_policy(upstream, "policy", builder), None
    if settings.shadow:
        candidate = await follow_policy(upstream, "candidate", offline(builder))
    return Served(
        builder=builder,
        store=store,
        candidate=candidate,
        inventory=await _inventory(settings.kubeconfig, upstream) if settings.kubeconfig else None,
        write=partial(upstream.ask, "write"),
        scrape=partial(upstream.ask, "metrics"),
        report=partial(upstream.ask, "report"),
        console_peers=(partial(upstream.ask, "console view"), partial(upstream.ask, "console")),
    )


async def _inventory(kubeconfig: str, upstream: Upstream) -> InventorySource:
    from regate.admission.inventory.source import ClusterInventory
    from regate.kube.client import ClusterClient  # slow to import

    inventory = ClusterInventory(ClusterClient.connect(kubeconfig))
    await upstream.follow("inventory", inventory.apply)
    return inventory


def _name_in_log(number: int) -> None:
    processors = structlog.get_config()["processors"]
    structlog.configure(processors=[lambda _, __, event: {**event, "worker": number}, *processors])


if __name__ == "__main__":
    _end = socket.socket(fileno=int(sys.argv[1]))
    _end.set_inheritable(False)
    sys.exit(uvloop.run(_main(_end)))
