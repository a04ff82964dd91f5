"""A candidate policy that is tried on real traffic, and never answers it."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Event, Thread
from typing import TYPE_CHECKING

import structlog

from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.feature import Feature, Leader, Loading, Server
from regate.server.features.frozen import Frozen
from regate.server.features.metrics import Monitoring
from regate.server.features.remote_bundles import RemoteBundles
from regate.server.options import repeated, value
from regate.server.parsers import parse_count

if TYPE_CHECKING:
    from regate.store.live import LivePolicy, Status
    from regate.store.reloader import Gate
    from regate.store.replica import Journal
    from regate.store.snapshot import SnapshotBuilder
    from regate.store.sources import BundleSource

_FEED = "shadow"
_START_SECONDS = 3.0  # the ports wait this long for the first candidate, and no longer

log = structlog.get_logger()


@dataclass(kw_only=True)
class Shadowing(Feature):
    shadow: tuple[str, ...] = repeated(
        "BUNDLE", "Try this candidate on real traffic, and report where it would differ."
    )
    shadow_queue: int = value(
        "2000", parse_count, "N", "The most decisions that wait for it. Any more are skipped."
    )
    candidate: LivePolicy | None = field(init=False, default=None)

    async def lead(self, leader: Leader) -> None:
        if not self.shadow:
            return
        from regate.server.workers.policies import share_policy
        from regate.store.live import LivePolicy
        from regate.store.replica import Journal

        # It starts empty, so that one which is broken from the start is followed like any other.
        candidate = self.candidate = LivePolicy(_offline(leader.loading.builder).build([], None))
        empty, journal, stopped = candidate.status, Journal() if leader.crew else None, Event()
        if journal:
            share_policy(leader, _FEED, journal, candidate)
        leader.cleanup.callback(stopped.set)
        leader.cleanup.enter_context(candidate.listening(_log_status))
        arguments = (leader.loading, candidate, journal, stopped)
        Thread(target=self._follow, args=arguments, name="regate-candidate", daemon=True).start()
        with suppress(TimeoutError):
            await asyncio.wait_for(candidate.status_after(empty), _START_SECONDS)

    async def start(self, server: Server) -> None:
        if not self.shadow:
            return
        from regate.replay.shadow import Shadow
        from regate.server.workers.policies import follow_policy

        if server.supervisor:
            self.candidate = await follow_policy(server.supervisor, _FEED, _offline(server.builder))
        assert self.candidate
        shadow = Shadow(self.candidate, server.backend.limits, queue_size=self.shadow_queue)
        server.backend.decider.records_builtins = True
        server.observers.append(shadow.observe)
        server.settings.feature(Monitoring).sources.append(shadow.metrics)
        server.cleanup.enter_context(shadow.running())

    def _follow(
        self, loading: Loading, candidate: LivePolicy, journal: Journal | None, stopped: Event
    ) -> None:
        from regate.store.reloader import Reloader

        settings, sources, gates = loading.settings, list["BundleSource"](), list["Gate"]()
        while len(sources) < len(self.shadow):
            try:
                sources.append(_source_apart(loading, self.shadow[len(sources)], gates))
            except (RegoError, StartError) as error:
                candidate.report_failure(RegoError("bundle_download_error", str(error)))
                if stopped.wait(settings.feature(RemoteBundles).bundle_poll):
                    return
        reloader = Reloader(
            sources,
            _offline(loading.builder),
            quiet_seconds=settings.quiet_period,
            gates=gates,
            journal=journal,
            role="candidate",
        )

        def load_no_more(_: Status) -> None:
            if not settings.reload or settings.feature(Frozen).is_on:
                reloader.freeze()

        with candidate.listening(load_no_more), reloader.following(candidate):
            stopped.wait()


def _offline(builder: SnapshotBuilder) -> SnapshotBuilder:
    from regate.rego.runtime.host import Host

    return replace(builder, host=Host())


def _source_apart(loading: Loading, bundle: str, gates: list[Gate]) -> BundleSource:
    """A remote source enrols itself with the live policy, whose status it must not touch."""
    remotes = loading.settings.feature(RemoteBundles).sources
    known = len(remotes)
    source = loading.source_of(bundle)
    for remote in remotes[known:]:
        remotes.remove(remote)
        loading.gates.remove(remote)
        gates.append(remote)
    return source


def _log_status(status: Status) -> None:
    if status.failure:
        log.warning("shadow candidate failed to load", error=status.failure.message)
    else:
        log.info("shadow candidate loaded", candidate_revision=status.revision)
