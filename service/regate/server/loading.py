"""What a server loads and keeps current: its policy, a shadow candidate, and a cluster."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from regate.admission import ProviderSettings
from regate.admission.model.rules import Controlled
from regate.compat.caches import SharedCache
from regate.fronts.errors import StartError
from regate.logs import Logger
from regate.net import make_host
from regate.net.services import Service
from regate.rego.builtins.custom import load_builtins
from regate.rego.errors import RegoError
from regate.rego.runtime.host import Host
from regate.rego.values import Object
from regate.server.discovery import discovery_reloader
from regate.server.security import wider_than_opa, without_effect
from regate.server.settings.fields import refuse_empty_variables
from regate.server.settings.groups import Settings
from regate.server.settings.opa.sections import GATEWAY_PLUGIN
from regate.server.sources import (
    argument_source,
    compile_cache,
    given_sources,
    source_of,
    verification_of,
)
from regate.store.live import PolicyStore, warning_logger
from regate.store.reloader import DOWNLOAD_ERROR, Hook, Reloader
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.store.sources import Source
from regate.store.status import Status
from regate.store.topic import Topic
from regate.store.writes import Write
from regate.tasks import start_thread
from regate.telemetry.metrics import Metrics, merge
from regate.telemetry.metrics.reloads import ReloadMetrics
from regate.telemetry.status import StatusReporter, status_metrics, status_report

if TYPE_CHECKING:
    from regate.controller.controller import Controller

FROZEN_ERROR = "frozen_error"

_EXPIRY_SECONDS = 1.0
_CANDIDATE_SECONDS = 3.0  # the ports wait this long for the first candidate, and no longer

log = Logger()


def make_builder(
    settings: Settings, builtins: Sequence[Callable[..., Any]] = ()
) -> SnapshotBuilder:
    refuse_empty_variables(allow_host=settings.allow_host)
    controlled = Controlled(may_send=bool(settings.allow_host), account=settings.cluster_account)
    return SnapshotBuilder(
        engine=settings.engine,
        rego_version=settings.rego_version,
        builtins=[*load_builtins(settings.builtins), *builtins],
        host=_host(settings),
        gatekeeper_namespace=settings.gatekeeper_namespace,
        has_cluster=bool(settings.kubeconfig),
        authorization_decision=settings.authorization_decision
        if settings.authorization == "basic"
        else None,
        checks_authorization=settings.authorization_check,
        opa_conventions=settings.opa_conventions,
        controlled=controlled if settings.controller else None,
        cache=compile_cache(settings),
        providers=_provider_settings(settings),
    )


def _provider_settings(settings: Settings) -> ProviderSettings:
    """As Gatekeeper does, it shows Providers its own certificate unless it has one for them."""
    pair = settings.provider_cert, settings.provider_key
    if any(pair) != all(pair):
        raise StartError(
            "a certificate for Providers needs both --provider-cert and --provider-key"
        )
    # One that the controller rotates signs itself, so no Provider could be told to trust it.
    is_own = not (any(pair) or settings.webhook_secret)
    certificate, key = (settings.tls_cert, settings.tls_key) if is_own else pair
    return ProviderSettings(
        certificate_file=certificate or "",
        key_file=key or "",
        cache_seconds=settings.provider_cache_ttl,
    )


def _host(settings: Settings) -> Host:
    shown = list(os.environ) if settings.allow_all_env else settings.allow_env
    host = make_host(allowed_hosts=settings.allow_host or None, allowed_env=shown)
    host = replace(host, response_cache=SharedCache(settings.http_send_cache_size))
    if not settings.allow_all_env:
        return host
    of_the_server = {
        "config": settings.config.for_policies(),
        "authorization_enabled": settings.authorization == "basic",
        "skip_known_schema_check": not settings.authorization_check,
    }
    return replace(host, shows_all_env=True, runtime=host.runtime | of_the_server)


def offline(builder: SnapshotBuilder) -> SnapshotBuilder:
    """For a candidate, which must have no effect on anything."""
    return replace(builder, host=Host())


class Loader:
    """There is one in a server, however many processes serve. Raises `StartError`, `RegoError`."""

    def __init__(
        self,
        settings: Settings,
        cleanup: ExitStack,
        controller: "Controller | None" = None,
        *,
        builtins: Sequence[Callable[..., Any]] = (),
    ) -> None:
        refuse_empty_variables(frozen=settings.is_frozen, frozen_digest=settings.frozen_digest)
        self.settings, self._cleanup = settings, cleanup
        self.reconfigurations = Topic(lambda: self.settings)
        self.metric_sources: list[Callable[[], Metrics]] = []  # for any thread to call
        self.builder = make_builder(settings, builtins)
        self._given, self.controller = given_sources(settings), controller
        self._configured: dict[str | None, tuple[object, Source]] = {}
        self._reporter: StatusReporter | None = None
        self._stopped = Event()
        self._is_following, self._is_discovered = False, not settings.config.discovery
        checks: list[Hook] = [partial(_check_pins, settings.frozen_digest)]
        on_live: list[Hook] = []
        self.cluster = None
        if settings.kubeconfig:
            from regate.store.cluster import ClusterLink  # its client is slow to import

            is_elsewhere = settings.observe_only or (controller and controller.webhooks)
            self.cluster = ClusterLink(settings.kubeconfig, checks_webhooks=not is_elsewhere)
            cleanup.callback(self.cluster.close)
            checks.append(self.cluster.prepare)
            on_live.append(self.cluster.went_live)
        if controller:
            on_live.append(controller.went_live)
            self.metric_sources.append(controller.metrics)
        reloader = partial(Reloader, has_replicas=settings.workers > 1)
        self.live = reloader(
            self._sources_of(settings),
            self.builder,
            checks=checks,
            on_live=on_live,
            on_news=self._note_news,
            needs_all=settings.waits_for_bundles,
        )
        self._discovery = None
        if wanted := settings.config.discovery:
            self._discovery = discovery_reloader(
                settings, wanted, self.builder, self._apply, self._note_news
            )
        # It starts empty, so that one which is broken from the start is followed like any other.
        self.candidate = None
        if candidates := [_candidate_source(settings, each) for each in settings.shadow]:
            shared = [controller.new_source()] if controller else []
            self.candidate = reloader(
                [*candidates, *shared],
                offline(self.builder),
                on_live=[each.last_good.note for each in shared],
                role="candidate",
            )
        cleanup.callback(self.stop)

    def _has_every_bundle(self) -> bool:
        with self.live.following:
            return self._is_discovered and all(x in self.live.live for x in self.live.sources)

    def load(self) -> None:
        """The first load, which must succeed."""
        store = self.live.store
        for reloader in self._reloaders:
            reloader.load(may_fall_back=self.settings.follows_changes)
        if self.settings.is_frozen:
            log.info("policy frozen", digests=[each.digest for each in store.snapshot.bundles])
        store.set_warnings("command", [*self.settings.warnings, *without_effect(self.settings)])
        self._note_configuration()
        self._note_news()
        self._reloads = ReloadMetrics(store.status)
        for subscriber in (warning_logger(), self._reloads.observe):
            self._cleanup.enter_context(store.statuses.subscribed(subscriber))
        if self.cluster:
            self.cluster.report_to(store)

    def start(self, after_reload: Callable[[], object] = lambda: None) -> None:
        """From now on, load what changes. The next reload waits for `after_reload`."""
        self._is_following = True
        start_thread(
            "expiry", partial(_report_expiries, self.live.store, self._stopped), self._stopped
        )
        self._start_reporter()
        if self.controller:
            self.controller.start(self.live.store, self._has_every_bundle)
        if self.settings.follows_changes:
            self.live.follow(after_reload)
            if self._discovery:
                self._discovery.follow()

    @contextmanager
    def between_reloads(self) -> Iterator[None]:
        """Waits for a reload under way, and holds back the next. For a fork."""
        with ExitStack() as held:
            for reloader in self._reloaders:
                held.enter_context(reloader.following)
            yield

    def forget_threads(self) -> None:
        """In the child of that fork, which loads and reports by itself once it calls `start`."""
        self.settings = replace(self.settings, server_id=str(uuid4()))
        self._reporter, self._stopped = None, Event()
        for reloader in self._reloaders:
            reloader.forget_threads()

    async def follow(self, after_reload: Callable[[], object] = lambda: None) -> None:
        """`start`, and follow the shadow candidate too."""
        self.start(after_reload)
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
        """Of the whole server."""
        readings = [self._reloads.metrics(), *(read() for read in self.metric_sources)]
        if self.settings.status_metrics:
            readings.append(status_metrics(self.live.sources, self.live.store.status.plugins))
        return merge(readings)

    def report(self) -> Object:
        discovery = self._discovery.sources[0] if self._discovery else None
        plugins = self.live.store.status.plugins
        return status_report(
            self.settings.labels, self.live.sources, discovery, plugins, self.metrics()
        )

    def stop(self) -> None:
        self._stopped.set()
        for reloader in filter(None, (self._discovery, self.live, self.candidate)):
            reloader.stop()
        if self._reporter:
            self._reporter.close()

    @property
    def _reloaders(self) -> list[Reloader]:
        return [*filter(None, [self._discovery]), self.live]

    def _sources_of(self, settings: Settings) -> list[Source]:
        """A bundle whose settings change is served as it was until it is downloaded again."""
        before, self._configured = self._configured, {}
        for bundle in settings.config.bundles:
            identity = bundle, verification_of(settings, bundle), settings.bundle_cache_dir
            known, source = before.get(bundle.name, (None, None))
            if not source or identity != known:
                earlier, source = source, source_of(settings, bundle)
                source.offer = self.live.live.get(earlier) if earlier else None
            self._configured[bundle.name] = identity, source
        # Last, so that where a bundle and the cluster define the same, the bundle counts.
        of_cluster = [self.controller.source] if self.controller else []
        return [*self._given, *(source for _, source in self._configured.values()), *of_cluster]

    def _apply(self, settings: Settings) -> None:
        """The decision log comes before the bundles, so that it misses none of their decisions."""
        with self.reconfigurations.lock:
            self.settings = replace(settings, server_id=self.settings.server_id)
            self.reconfigurations.publish(self.settings)
        self._note_configuration()
        self.live.replace_sources(self._sources_of(settings))
        self._is_discovered = True
        if self._is_following:
            self._start_reporter()

    def _note_configuration(self) -> None:
        warnings = [*self.settings.config.warnings, *wider_than_opa(self.settings)]
        self.live.store.set_warnings("configuration", warnings)

    def _start_reporter(self) -> None:
        if self._reporter:
            self._reporter.close()
        settings, self._reporter = self.settings, None
        if settings.status_url or settings.status_console:
            service = settings.service_for("status_url") or Service()
            self._reporter = StatusReporter(
                self.report, settings.status_url, service, to_console=settings.status_console
            )

    def _note_news(self) -> None:
        store = self.live.store
        with store.statuses.lock:
            settings, named = self.settings, [each for each in self.live.sources if each.name]
            plugins = {"discovery": self._is_discovered}
            if named:
                plugins["bundle"] = all(each in self.live.live for each in named)
            optional = {
                "decision_logs": settings.is_logging_decisions,
                "status": settings.is_reporting_status,
                GATEWAY_PLUGIN: settings.config.has_gateway_plugin,
            }
            store.set_plugins(plugins | {name: True for name, is_on in optional.items() if is_on})
        failure = self._discovery and self._discovery.store.status.failure
        store.set_warnings("discovery", [f"discovery failed: {failure.message}"] if failure else [])
        if reporter := self._reporter:
            reporter.notify()

    def _note_candidate(self, candidate: Reloader, empty: Status, status: Status) -> None:
        if status is empty:
            return
        if status.failure:
            log.warning("shadow candidate failed to load", error=status.failure.message)
        else:
            log.info("shadow candidate loaded", candidate_revision=status.revision)
        is_awaited = status.failure and status.failure.code == DOWNLOAD_ERROR and not status.bundles
        if not (self.settings.follows_changes or is_awaited):
            candidate.stop()


def _report_expiries(store: PolicyStore, stopped: Event) -> None:
    """An exception expires with no reload."""
    shown: list[str] = []
    while not stopped.is_set():
        now = [each.one_line() for each in store.snapshot.admission.exceptions.expiry_warnings()]
        if now != shown:
            store.set_warnings("exceptions", shown := now)
        stopped.wait(_EXPIRY_SECONDS)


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
