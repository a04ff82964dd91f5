"""How a feature joins `regate serve`: as a subclass of `Feature`, in a module of `features/`.

    @dataclass(kw_only=True)
    class Greeting(Feature):
        greeting: str = value("hello", str, "TEXT", "What /v1/greeting says.")

        async def start(self, server: Server) -> None:
            from regate.fronts.greeting import greeting_route

            server.routes.append(greeting_route(self.greeting))

Its fields are its settings (see `options`); state of its own is a `field(init=False)`. The module
is imported even for `--help`, so it imports anything heavy where it is used. Any hook may raise
`fronts.errors.StartError` or `RegoError`, which ends the command with that message.

With `--workers`, the supervisor calls `prepare` and `lead`. Each worker calls only `start`, on a
copy of the feature from before `prepare`. What `start` needs of the other two goes from
`Leader.crew` to `Server.supervisor`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import structlog

if TYPE_CHECKING:
    from regate.decisions.decider import Observer
    from regate.fronts.grpc.methods import Handler
    from regate.fronts.http import Route
    from regate.fronts.http.health import ReadinessCheck
    from regate.fronts.lifecycle import Backend
    from regate.server.settings import Settings
    from regate.server.workers.crew import Crew
    from regate.server.workers.supervisor import Supervisor
    from regate.store.live import LivePolicy
    from regate.store.reloader import Gate, Reloader
    from regate.store.snapshot import SnapshotBuilder
    from regate.store.sources import BundleSource

log = structlog.get_logger()


@dataclass(kw_only=True)
class Feature:
    def prepare(self, loading: Loading) -> None:
        """Called before the first load, when there is no event loop yet."""

    async def lead(self, leader: Leader) -> None:
        """Called on the event loop once a policy is live, for what is done once in all."""

    async def start(self, server: Server) -> None:
        """Called in each process that serves, before its ports open."""


@dataclass(kw_only=True)
class Loading:
    """What a feature can add to the loading of bundles."""

    settings: Settings
    builder: SnapshotBuilder
    cleanup: ExitStack  # unwound last of all, in reverse order
    # By URL scheme, such as "https": what makes the source of a BUNDLE argument.
    schemes: dict[str, Callable[[str], BundleSource]] = field(default_factory=dict)
    # Sources besides the arguments, and what is laid over every source, such as a signature check.
    sources: list[BundleSource] = field(default_factory=list)
    wrappers: list[Callable[[BundleSource], BundleSource]] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)  # each may hold back or refuse a revision

    def source_of(self, bundle: str) -> BundleSource:
        """The source of a path or URL. Call it once every feature is prepared, as in `lead`."""
        from regate.store.sources import LocalSource

        scheme, is_url, _ = bundle.partition("://")
        make = self.schemes.get(scheme.lower()) if is_url else None
        return self.wrap(
            make(bundle)
            if make
            else LocalSource(bundle, self.settings.max_bundle_size, self.settings.ignored)
        )

    def wrap(self, source: BundleSource) -> BundleSource:
        for wrapper in self.wrappers:
            source = wrapper(source)
        return source


@dataclass(kw_only=True)
class _Running:
    settings: Settings
    cleanup: AsyncExitStack  # unwound in reverse order, once the last call has been answered

    def run_in_background(self, work: Coroutine[Any, Any, object]) -> None:
        """Run a task until `cleanup` reaches it. It is then cancelled, and waited for."""
        task = asyncio.create_task(work)
        task.add_done_callback(_log_failure)
        self.cleanup.push_async_callback(asyncio.wait, [task])
        self.cleanup.callback(task.cancel)


@dataclass(kw_only=True)
class Leader(_Running):
    """The process that loads bundles: the supervisor, or else the only one."""

    loading: Loading
    reloader: Reloader
    live: LivePolicy
    crew: Crew | None  # the workers, if there are any


@dataclass(kw_only=True)
class Server(_Running):
    """What a feature can add to a process that serves."""

    builder: SnapshotBuilder
    backend: Backend
    observers: list[Observer]  # each sees every decision, from any front end
    supervisor: Supervisor | None  # if this is a worker
    routes: list[Route] = field(default_factory=list)
    methods: dict[str, Handler] = field(default_factory=dict)  # by `package.Service/Method`
    readiness: list[ReadinessCheck] = field(default_factory=list)


def _log_failure(task: asyncio.Task[object]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("a background task failed", exc_info=error)
