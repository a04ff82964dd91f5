"""Joins the front ends to one `Decider`, in a process that serves."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import structlog

from regate.admission import InventorySource
from regate.decisions.decider import Decider
from regate.decisions.scheduler import Scheduler
from regate.fronts.access import AccessPolicy
from regate.fronts.addresses import Address, TcpAddress
from regate.fronts.errors import StartError
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.fronts.gateway.authorizer import Authorizer
from regate.fronts.gateway.envoy import envoy_methods
from regate.fronts.gateway.forwarded import forwarded_routes
from regate.fronts.gateway.inputs import InputMaker
from regate.fronts.gateway.protobufs import Descriptors
from regate.fronts.grpc.admission import admission_methods
from regate.fronts.grpc.decide import decide_methods
from regate.fronts.grpc.filters import filter_methods
from regate.fronts.grpc.listener import GrpcListener, Services
from regate.fronts.grpc.status import status_methods
from regate.fronts.http import Route
from regate.fronts.http.compression import Gzip
from regate.fronts.http.health import health_route
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.metrics import metrics_route
from regate.fronts.http.router import Authorize
from regate.fronts.lifecycle import Backend, Listener, Shutdown
from regate.fronts.rest.about import about_routes
from regate.fronts.rest.documents import document_routes
from regate.fronts.rest.filters import filter_route
from regate.fronts.rest.health import health_rule_routes
from regate.fronts.rest.partial import partial_route
from regate.fronts.rest.policies import policy_route
from regate.fronts.rest.queries import query_route
from regate.fronts.rest.writes import Writer, write_routes
from regate.fronts.reviews import Reviews
from regate.fronts.webhook.routes import local_reviewer, webhook_routes
from regate.rego.values import Object
from regate.replay.shadow import Shadow
from regate.server.decision_logs import formatter_for
from regate.server.listening import HttpPorts
from regate.server.loading import offline
from regate.server.observers import Observers
from regate.server.security import Security
from regate.server.settings.groups import Settings
from regate.server.settings.opa.sections import GATEWAY_PLUGIN
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder
from regate.tasks import Backoff
from regate.telemetry.metrics import Metrics, merge
from regate.telemetry.metrics.gateways import GatewayMetrics

if TYPE_CHECKING:
    from regate.fronts.console.console import Console

log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class Served:
    """What comes from the `Loader`: directly or, in a worker, through the supervisor."""

    builder: SnapshotBuilder
    store: PolicyStore
    candidate: PolicyStore | None
    inventory: InventorySource | None
    write: Writer
    scrape: Callable[[], Awaitable[Metrics]]  # of the whole server
    report: Callable[[], Awaitable[Object]]  # in the form of OPA's status API
    # With a console, the parts of its `Peers`.
    console_peers: tuple[Callable[..., Awaitable[Any]], Callable[..., Awaitable[Any]]] | None = None


class Server:
    """The ports of one process, not yet open. Unwind `cleanup` after the last call."""

    def __init__(
        self,
        settings: Settings,
        ports: Sequence[tuple[str, Address]],
        security: Security,
        served: Served,
        cleanup: AsyncExitStack,
    ) -> None:
        self.shutdown = Shutdown()
        self._loop, self._document = asyncio.get_running_loop(), settings.config.document
        self._security, self._served, self._limits = security, served, settings.limits
        self._decider = Decider(served.store, Scheduler(self._limits))
        cleanup.callback(self._decider.scheduler.close)
        shadow = None
        if served.candidate:
            builder = offline(served.builder)
            shadow = Shadow(
                served.candidate, builder, self._limits, queue_size=settings.shadow_queue
            )
        self.console = _console(settings, served, cleanup) if settings.console else None
        recent = self.console.recent if self.console else None
        self._observers = Observers(settings, self._decider, shadow, recent, cleanup)
        self._http_ports = HttpPorts(settings, security, settings.http_bucket)
        self._http = [self._http_ports.listener(*each) for each in ports if each[0] != "grpc"]
        self._grpc = [self._grpc_listener(settings, at) for name, at in ports if name == "grpc"]
        self.listeners: list[Listener] = [*self._grpc, *self._http]
        self._gateway_metrics: GatewayMetrics | None = None
        self._configure(settings)

    def metrics(self) -> Metrics:
        """Of this process."""
        counting = (self._observers, self._http_ports.monitor, self._gateway_metrics)
        return merge(each.metrics() for each in counting if each)

    def reconfigure(self, settings: Settings) -> None:
        """For any thread to call with what discovery has found."""
        if settings.config.document != self._document:
            self._document = settings.config.document
            asyncio.run_coroutine_threadsafe(self._reconfigure(settings), self._loop)

    async def _reconfigure(self, settings: Settings) -> None:
        """As in OPA, a port that is open stays where it is."""
        self._grpc, added = [each for each in self._grpc if each in self.listeners], None
        try:
            if (address := dict(settings.ports).get("grpc")) and not self._grpc:
                if isinstance(address, TcpAddress):
                    address = replace(address, shared=settings.workers > 1)
                self._grpc.append(added := self._grpc_listener(settings, address))
            self._configure(settings)
        except StartError as error:
            log.error("the discovered configuration could not be applied", error=str(error))
            return
        backoff = Backoff()
        while added and added in self._grpc and not self.shutdown.begun.is_set():
            try:
                log.info("listening", grpc=str(await added.start()))
                self.listeners.append(added)
                return
            except StartError as error:
                log.error("the discovered port is not open yet", error=str(error))
                await asyncio.sleep(backoff.next_pause())

    def _plugins(self) -> Mapping[str, bool]:
        """Each with whether it is ready. Only this process knows if its own port is open."""
        plugins = self._served.store.status.plugins
        if GATEWAY_PLUGIN in plugins and not all(each in self.listeners for each in self._grpc):
            return {**plugins, GATEWAY_PLUGIN: False}
        return plugins

    def _grpc_listener(self, settings: Settings, address: Address) -> GrpcListener:
        certificate = None if address.is_plain else self._security.certificate
        if certificate and (settings.tls_cipher or settings.tls_min_version != "1.2"):
            raise StartError("gRPC's TLS cannot be held to a version or to ciphers: add --grpc off")
        return GrpcListener(
            address,
            Services(methods={}),
            self.shutdown,
            max_request_bytes=settings.max_request_size,
            certificate=certificate,
            tokens=self._security.tokens,
        )

    def _configure(self, settings: Settings) -> None:
        if settings.gateway_metrics and not self._gateway_metrics:
            self._gateway_metrics = GatewayMetrics(settings.gateway_bucket)
        authorizer = _authorizer(settings, self._decider, self._gateway_metrics)
        self._observers.configure(settings)
        backend = Backend(
            decider=self._decider,
            limits=self._limits,
            shutdown=self.shutdown,
            is_logged=settings.is_logging_decisions,
        )
        access, reviews = None, Reviews(backend, self._served.inventory)
        if settings.authorization == "basic":
            access = AccessPolicy(
                backend=backend,
                decision=settings.authorization_decision,
                authentication=settings.authentication,
            )
        health = health_route(self.shutdown, self._plugins)
        diagnostic = [
            health,
            metrics_route(self._served.scrape),
            *health_rule_routes(backend, self._plugins),
        ]
        webhooks = webhook_routes(local_reviewer(reviews))
        routes = [
            *diagnostic,
            *self._rest_routes(settings, backend),
            *forwarded_routes(authorizer),
            *webhooks,
        ]
        narrower = {"diagnostic": diagnostic, "admission": [health, *webhooks]}
        authorize = access.authorize if access else None
        for http in self._http:
            if http.name == "console":
                self._route_console(settings, http, authorize)
            else:
                self._http_ports.route(http, narrower.get(http.name, routes), authorize)
        own = {
            **decide_methods(backend, allow_explain=settings.allow_explain),
            **filter_methods(backend),
            **status_methods(backend),
            **admission_methods(reviews),
        }
        services = Services(
            methods=own if settings.has_own_grpc_calls else {},
            gateway_methods=envoy_methods(authorizer),
            access=access,
            has_reflection=settings.grpc_reflection,
            is_ready=lambda: all(self._plugins().values()),
        )
        for grpc in self._grpc:
            grpc.offer(services)

    def _route_console(
        self, settings: Settings, listener: HttpListener, authorize: Authorize | None
    ) -> None:
        from regate.fronts.console.router import ConsoleRouter

        assert self.console
        formatter = formatter_for(settings, replace(self._decider.scheduler.options, on_print=None))
        self.console.configure(formatter, settings.decision_log_header)
        own = [listener.address.host] if isinstance(listener.address, TcpAddress) else []
        guard, hosts = self._http_ports.guard(listener, authorize), [*own, *settings.console_host]
        listener.port.router = ConsoleRouter(self.console.routes(), guard, authorize, hosts)

    def _rest_routes(self, settings: Settings, backend: Backend) -> list[Route]:
        config = settings.config.for_clients() | {
            "labels": settings.labels,
            "default_decision": _rooted(settings.default_decision),
            "default_authorization_decision": _rooted(settings.authorization_decision),
        }
        has_status = settings.is_reporting_status or not settings.opa_conventions
        gzip = Gzip(settings.gzip_min_size, settings.gzip_level)
        explains = settings.allow_explain or settings.opa_conventions
        return [
            *document_routes(
                backend,
                default_decision=settings.default_decision,
                gzip=gzip,
                allow_explain=explains,
            ),
            filter_route(backend, gzip),
            query_route(backend, allow_explain=explains),
            policy_route(backend),
            partial_route(backend, gzip),
            *write_routes(backend, self._served.write, _write_refusal(settings)),
            *about_routes(config, self._served.report if has_status else None),
        ]


def _console(settings: Settings, served: Served, cleanup: AsyncExitStack) -> "Console":
    from regate.fronts.console.console import Console, Peers  # only a server with one pays for it

    assert served.console_peers
    console = Console(
        store=served.store,
        candidate=served.candidate,
        builder=served.builder,
        inventory=served.inventory,
        limits=settings.limits,
        max_bytes=settings.console_buffer_size,
        peers=Peers(*served.console_peers),
    )
    cleanup.callback(console.close)
    return console


def _rooted(path: str) -> str:
    return path if path.startswith("data.") else f"/{path.lstrip('/')}"


def _authorizer(settings: Settings, decider: Decider, metrics: GatewayMetrics | None) -> Authorizer:
    if settings.gateway_dry_run:
        log.warning("dry run: gateways are told to allow every request")
    tolerated = settings.gateway_allow_ambiguous
    inputs = InputMaker(
        parse_bodies=settings.gateway_parse_body,
        tolerated=AMBIGUITIES if "all" in tolerated else tolerated,
        max_depth=settings.max_depth,
        descriptors=Descriptors(file) if (file := settings.gateway_proto_descriptor) else None,
    )
    return Authorizer(
        decider=decider,
        path=settings.gateway_path,
        dry_run=settings.gateway_dry_run,
        inputs=inputs,
        metrics=metrics,
    )


def _write_refusal(settings: Settings) -> str | None:
    if not settings.allow_writes:
        return "this server takes no writes: they need --allow-writes"
    return "the policy is frozen" if settings.is_frozen else None
