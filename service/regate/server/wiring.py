"""Builds each part of the server from the settings. Only this module knows them all."""

from regate import load_builtins
from regate.decisions.decider import Decider, Observer, log_decision
from regate.decisions.evaluator import Evaluator
from regate.decisions.limits import Limits
from regate.decisions.live import LivePolicy
from regate.decisions.reloader import Reloader
from regate.decisions.snapshot import SnapshotBuilder
from regate.decisions.sources import LocalSource
from regate.fronts.grpc.decide import decide_methods
from regate.fronts.grpc.listener import GrpcListener
from regate.fronts.grpc.status import status_methods
from regate.fronts.lifecycle import Backend, Listener, Shutdown
from regate.host import make_host
from regate.server.settings import Settings


def make_reloader(settings: Settings) -> Reloader:
    sources = [LocalSource(path, settings.max_bundle_size) for path in settings.bundles]
    builder = SnapshotBuilder(
        engine=settings.engine,
        rego_version=settings.rego_version,
        builtins=load_builtins(settings.builtins),
        host=make_host(allowed_hosts=settings.allow_host or None, allowed_env=settings.allow_env),
    )
    return Reloader(sources, builder, quiet_seconds=settings.quiet_period)


def make_backend(settings: Settings, live: LivePolicy) -> Backend:
    limits = Limits(
        request_bytes=settings.max_request_size,
        depth=settings.max_depth,
        batch=settings.max_batch,
        seconds=settings.decision_timeout,
        items=settings.max_items,
        compute_threads=settings.compute_threads,
        wait_threads=settings.wait_threads,
    )
    decider = Decider(live, Evaluator(limits), observers=make_observers(settings))
    return Backend(decider=decider, limits=limits, shutdown=Shutdown())


def make_observers(settings: Settings) -> list[Observer]:
    return [log_decision] if settings.log_level == "debug" else []


def make_listeners(settings: Settings, backend: Backend) -> list[Listener]:
    methods = {
        **decide_methods(backend),
        **status_methods(backend),
    }
    return [
        GrpcListener(
            settings.grpc, methods, backend.shutdown, max_request_bytes=settings.max_request_size
        ),
    ]
