"""Builds the parts that every server has, from the settings."""

from collections.abc import Sequence

from regate import load_builtins
from regate.decisions.decider import Decider, Observer
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Evaluator
from regate.fronts.grpc.listener import GrpcListener
from regate.fronts.http.guard import make_guard
from regate.fronts.http.health import health_route
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.router import Route, Router
from regate.fronts.lifecycle import Backend, Listener, Shutdown
from regate.net import make_host
from regate.server.feature import Loading, Server
from regate.server.features.admission import Admission
from regate.server.options import refuse_empty_variables
from regate.server.security import Security
from regate.server.settings import ProcessSettings, Settings
from regate.store.live import LivePolicy
from regate.store.reloader import Reloader
from regate.store.replica import Journal
from regate.store.snapshot import SnapshotBuilder


def make_builder(settings: Settings) -> SnapshotBuilder:
    refuse_empty_variables(allow_host=settings.allow_host)
    return SnapshotBuilder(
        engine=settings.engine,
        rego_version=settings.rego_version,
        builtins=load_builtins(settings.builtins),
        host=make_host(allowed_hosts=settings.allow_host or None, allowed_env=settings.allow_env),
        gatekeeper_namespace=settings.gatekeeper_namespace,
        has_cluster=bool(settings.feature(Admission).kubeconfig),
    )


def make_reloader(loading: Loading, journal: Journal | None) -> Reloader:
    settings = loading.settings
    sources = [*map(loading.source_of, settings.bundles), *map(loading.wrap, loading.sources)]
    return Reloader(
        sources,
        loading.builder,
        quiet_seconds=settings.quiet_period,
        gates=loading.gates,
        journal=journal,
    )


def make_backend(settings: Settings, live: LivePolicy, observers: Sequence[Observer]) -> Backend:
    limits = Limits(
        request_bytes=settings.max_request_size,
        depth=settings.max_depth,
        batch=settings.max_batch,
        seconds=settings.decision_timeout,
        items=settings.max_items,
        compute_threads=settings.compute_threads,
        wait_threads=settings.wait_threads,
    )
    decider = Decider(live, Evaluator(limits), observers=observers)
    return Backend(decider=decider, limits=limits, shutdown=Shutdown())


def make_listeners(server: Server, security: Security) -> list[Listener]:
    settings, shutdown = server.settings, server.backend.shutdown
    routes = [*server.routes, health_route(server.readiness, shutdown)]
    return [
        GrpcListener(
            settings.grpc,
            server.methods,
            shutdown,
            max_request_bytes=settings.max_request_size,
            certificate=security.certificate,
            tokens=security.tokens,
        ),
        make_http_listener(settings, routes, security),
    ]


def make_http_listener(
    settings: ProcessSettings, routes: Sequence[Route], security: Security
) -> Listener:
    guard = make_guard(security.tokens, needs_certificate=bool(settings.tls_ca_cert))
    return HttpListener(
        settings.http,
        Router(routes, guard).answer,
        max_request_bytes=settings.max_request_size,
        client_seconds=settings.client_timeout,
        certificate=security.certificate,
    )
