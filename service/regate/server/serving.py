"""Joins the front ends to one `Decider`, in a process that serves."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import structlog

from regate.admission import InventorySource
from regate.decisions.decider import Decider
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Scheduler
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.fronts.gateway.authorizer import Authorizer
from regate.fronts.gateway.envoy import envoy_methods
from regate.fronts.gateway.forwarded import forwarded_routes
from regate.fronts.gateway.inputs import InputMaker
from regate.fronts.grpc.admission import admission_methods
from regate.fronts.grpc.decide import decide_methods
from regate.fronts.grpc.listener import GrpcListener
from regate.fronts.grpc.status import status_methods
from regate.fronts.http import Request, Response, Route
from regate.fronts.http.health import health_route
from regate.fronts.lifecycle import Backend, Listener, Shutdown
from regate.fronts.rest.documents import document_routes
from regate.fronts.rest.policies import policy_route
from regate.fronts.rest.queries import query_route
from regate.fronts.rest.writes import Writer, write_routes
from regate.fronts.reviews import Reviews
from regate.fronts.webhook.routes import local_reviewer, webhook_routes
from regate.rego.paths import path_keys
from regate.replay.shadow import Shadow
from regate.server.listening import make_http_listener
from regate.server.loading import offline
from regate.server.observers import Observers
from regate.server.security import Security
from regate.server.settings.groups import Settings
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder
from regate.telemetry.metrics import Metrics
from regate.telemetry.metrics.families import CONTENT_TYPE

log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class Served:
    """What comes from the `Loader`: directly or, in a worker, through the supervisor."""

    builder: SnapshotBuilder
    store: PolicyStore
    candidate: PolicyStore | None
    inventory: InventorySource | None
    write: Writer
    scrape: Callable[[Metrics], Awaitable[bytes]]  # the server's metrics, given this process's


@dataclass(frozen=True, slots=True)
class Server:
    listeners: list[Listener]
    shutdown: Shutdown
    metrics: Callable[[], Metrics]  # of this process


@asynccontextmanager
async def serving(settings: Settings, security: Security, served: Served) -> AsyncIterator[Server]:
    """Its ports are not yet open. Leave it once the last call has been answered."""
    limits, shutdown = _limits(settings), Shutdown()
    scheduler, shadow = Scheduler(limits), None
    if served.candidate:
        builder = offline(served.builder)
        shadow = Shadow(served.candidate, builder, limits, queue_size=settings.shadow_queue)
    async with AsyncExitStack() as cleanup:
        cleanup.callback(scheduler.close)
        observers = Observers(settings, scheduler.options, shadow, cleanup)
        decider = Decider(
            served.store,
            scheduler,
            observers=observers.all,
            records_builtins=observers.need_builtins,
        )
        backend = Backend(
            decider=decider, limits=limits, shutdown=shutdown, is_logged=observers.is_logging
        )
        authorizer, reviews = _authorizer(settings, decider), Reviews(backend, served.inventory)

        async def scrape(_request: Request) -> Response:
            return Response(await served.scrape(observers.metrics()), 200, CONTENT_TYPE)

        routes = [
            *document_routes(backend, default_decision=settings.default_decision),
            query_route(backend),
            policy_route(backend),
            *write_routes(backend, served.write, _write_refusal(settings)),
            *forwarded_routes(authorizer),
            *webhook_routes(local_reviewer(reviews)),
            Route("/metrics", scrape, methods=("GET", "HEAD")),
            health_route(shutdown),
        ]
        methods = {
            **decide_methods(backend, allow_explain=settings.allow_explain),
            **status_methods(backend),
            **admission_methods(reviews),
            **envoy_methods(authorizer),
        }
        grpc = GrpcListener(
            settings.grpc,
            methods,
            shutdown,
            max_request_bytes=settings.max_request_size,
            certificate=security.certificate,
            tokens=security.tokens,
        )
        http = make_http_listener(settings, routes, security)
        yield Server([grpc, http], shutdown, observers.metrics)


def _limits(settings: Settings) -> Limits:
    return Limits(
        request_bytes=settings.max_request_size,
        depth=settings.max_depth,
        batch=settings.max_batch,
        seconds=settings.decision_timeout,
        items=settings.max_items,
        compute_threads=settings.compute_threads,
        wait_threads=settings.wait_threads,
    )


def _authorizer(settings: Settings, decider: Decider) -> Authorizer:
    path_keys(settings.gateway_path)  # a malformed path ends the command
    if settings.gateway_dry_run:
        log.warning("dry run: gateways are told to allow every request")
    tolerated = settings.gateway_allow_ambiguous
    inputs = InputMaker(
        parse_bodies=settings.gateway_parse_body,
        tolerated=AMBIGUITIES if "all" in tolerated else tolerated,
        max_depth=settings.max_depth,
    )
    return Authorizer(
        decider=decider, path=settings.gateway_path, dry_run=settings.gateway_dry_run, inputs=inputs
    )


def _write_refusal(settings: Settings) -> str | None:
    if not settings.allow_writes:
        return "this server takes no writes: they need --allow-writes"
    return "the policy is frozen" if settings.is_frozen else None
