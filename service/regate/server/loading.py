"""What a server loads and keeps current: its policy, a shadow candidate, and a cluster."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import structlog

from regate import load_builtins
from regate.fronts.errors import StartError
from regate.net import make_host
from regate.rego.errors import RegoError
from regate.rego.runtime.host import Host
from regate.server.interpreter import tune_interpreter
from regate.server.settings.fields import refuse_empty_variables, unread_variables
from regate.server.settings.groups import Settings
from regate.server.sources import argument_source, live_sources
from regate.store.live import Status, warning_logger
from regate.store.reloader import DOWNLOAD_ERROR, Hook, Reloader
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.store.sources import Source
from regate.store.writes import Write
from regate.telemetry.metrics import Metrics
from regate.telemetry.metrics.reloads import ReloadMetrics

FROZEN_ERROR = "frozen_error"

_CANDIDATE_SECONDS = 3.0  # the ports wait this long for the first candidate, and no longer

log = structlog.get_logger()


def make_builder(settings: Settings) -> SnapshotBuilder:
    refuse_empty_variables(allow_host=settings.allow_host)
    return SnapshotBuilder(
        engine=settings.engine,
        rego_version=settings.rego_version,
        builtins=load_builtins(settings.builtins),
        host=make_host(allowed_hosts=settings.allow_host or None, allowed_env=settings.allow_env),
        gatekeeper_namespace=settings.gatekeeper_namespace,
        has_cluster=bool(settings.kubeconfig),
    )


def offline(builder: SnapshotBuilder) -> SnapshotBuilder:
    """For a candidate, which must have no effect on anything."""
    return replace(builder, host=Host())


class Loader:
    """There is one in a server, however many processes serve. Raises `StartError`, `RegoError`."""

    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        refuse_empty_variables(frozen=settings.is_frozen, frozen_digest=settings.frozen_digest)
        self._settings, self._cleanup = settings, cleanup
        self.builder = make_builder(settings)
        checks: list[Hook] = [partial(_check_pins, settings.frozen_digest)]
        on_live: list[Hook] = []
        self.cluster = None
        if settings.kubeconfig:
            from regate.store.cluster import ClusterLink  # its client is slow to import

            self.cluster = ClusterLink(settings.kubeconfig)
            cleanup.callback(self.cluster.close)
            checks.append(self.cluster.prepare)
            on_live.append(self.cluster.went_live)
        reloader = partial(Reloader, has_replicas=settings.workers > 1)
        self.live = reloader(live_sources(settings), self.builder, checks=checks, on_live=on_live)
        # It starts empty, so that one which is broken from the start is followed like any other.
        self.candidate = None
        if candidates := [_candidate_source(settings, each) for each in settings.shadow]:
            self.candidate = reloader(candidates, offline(self.builder), role="candidate")
        cleanup.callback(self.stop)

    def load(self) -> None:
        """The first load, which must succeed."""
        store = self.live.store
        tune_interpreter()
        self.live.load(may_fall_back=self._settings.follows_changes)
        if self._settings.is_frozen:
            log.info("policy frozen", digests=[each.digest for each in store.snapshot.bundles])
        store.set_warnings("environment", unread_variables("run"))
        self._reloads = ReloadMetrics(store.status)
        for subscriber in (warning_logger(), self._reloads.observe):
            self._cleanup.enter_context(store.statuses.subscribed(subscriber))
        if self.cluster:
            self.cluster.report_to(store)

    async def follow(self, after_reload: Callable[[], object] = lambda: None) -> None:
        """From now on, load what changes. The next reload waits for `after_reload`."""
        if self._settings.follows_changes:
            self.live.follow(after_reload)
        if not (candidate := self.candidate):
            return
        empty = candidate.store.status
        note = partial(self._note_candidate, candidate, empty)
        self._cleanup.enter_context(candidate.store.statuses.subscribed(note))
        candidate.follow(after_reload)
        with suppress(TimeoutError):
            await asyncio.wait_for(candidate.store.status_after(empty), _CANDIDATE_SECONDS)

    async def write(self, write: Write) -> None:
        await asyncio.to_thread(self.live.write, write)

    def metrics(self) -> Metrics:
        return self._reloads.metrics()

    def stop(self) -> None:
        for reloader in filter(None, (self.live, self.candidate)):
            reloader.stop()

    def _note_candidate(self, candidate: Reloader, empty: Status, status: Status) -> None:
        if status is empty:
            return
        if status.failure:
            log.warning("shadow candidate failed to load", error=status.failure.message)
        else:
            log.info("shadow candidate loaded", candidate_revision=status.revision)
        is_awaited = status.failure and status.failure.code == DOWNLOAD_ERROR and not status.bundles
        if not (self._settings.follows_changes or is_awaited):
            candidate.stop()


def _candidate_source(settings: Settings, bundle: str) -> Source:
    """No fault of a candidate keeps the server from starting."""
    try:
        return argument_source(settings, bundle)
    except (RegoError, StartError) as error:
        unusable = Source()
        unusable.problem = str(error)
        return unusable


def _check_pins(pins: Sequence[str], snapshot: Snapshot) -> None:
    if not pins:
        return
    for bundle in snapshot.bundles:
        if bundle.digest not in pins:
            message = f"{bundle.name} has the digest {bundle.digest}, which is not pinned"
            raise RegoError(FROZEN_ERROR, message)
    if missing := sorted(set(pins) - {bundle.digest for bundle in snapshot.bundles}):
        raise RegoError(FROZEN_ERROR, f"no bundle has the pinned digest {missing[0]}")
