"""Lists one kind and then watches it, on a thread of its own, like client-go's Reflector."""

import random
from collections.abc import Callable
from http import HTTPStatus
from threading import Event
from time import monotonic

import structlog

from regate.admission.inventory.changes import Change, Changed, Listed
from regate.admission.inventory.source import is_kept
from regate.admission.model.selectors import Globs
from regate.kube.client import ClusterClient, Query
from regate.kube.discovery import APIResource
from regate.kube.errors import ClusterError
from regate.tasks import Backoff, start_thread

BRIEF_PAUSE = 2.0  # a `longest_pause` for what decides whether policy is enforced
_WATCH_SECONDS = (300, 600)  # spread out, so that replicas do not reconnect together

log = structlog.get_logger()


class Reflector:
    def __init__(
        self,
        client: ClusterClient,
        resource: APIResource,
        report: Callable[["Reflector", Change], None],
        *,
        excluded: frozenset[str] = frozenset(),
        namespace: str = "",
        query: Query | None = None,
        longest_pause: float = 10.0,
        logs_faults: bool = False,
    ) -> None:
        self._path, self._query = resource.path(namespace), query or {}
        self._longest_pause, self._logs_faults = longest_pause, logs_faults
        self.has_reported = False
        self.resource = resource
        self.excluded = excluded
        self.is_listed = False  # once true, the objects have been reported and a watch was allowed
        self.error: ClusterError | None = None  # why the objects may be out of date
        self._client = client
        self._globs = Globs(excluded)
        self._report = report
        self._version: str | None = None  # None when a list is due
        self._tried = Event()
        self._stopped = Event()
        self._interrupt: Callable[[], None] = lambda: None

    def start(self) -> None:
        start_thread(f"watch-{self.resource.name}", self._run, self._stopped)

    def stop(self) -> None:
        self._stopped.set()
        self._tried.set()
        self._interrupt()

    def wait_until_listed(self, seconds: float) -> None:
        self._tried.wait(seconds)
        error = self.error or ClusterError("it took too long")
        if not self.is_listed:
            message = f"cannot list and watch {self.resource}: {error.message}"
            raise ClusterError(message, error.status, error.hint)

    def _run(self) -> None:
        backoff = Backoff(self._longest_pause)
        while True:
            started = monotonic()
            try:
                self._watch(self._version or self._list())
            except ClusterError as error:
                self._fail(error)
            except Exception as error:  # until the thread has started again, the kind is stale
                self._fail(ClusterError(f"the watch failed: {error!r}"))
                raise
            if self._stopped.wait(backoff.next_pause(lasted=monotonic() - started)):
                return

    def _list(self) -> str:
        resource, objects = self.resource, []
        for page in self._client.pages(self._path, query=self._query):
            objects += [resource.whole(item) for item in page.items if is_kept(item, self._globs)]
        self.has_reported = True
        self._report(self, Listed(resource.kind, tuple(objects), resource, self.excluded))
        return page.version

    def _watch(self, version: str) -> None:
        self._version = version
        seconds = random.randint(*_WATCH_SECONDS)
        with self._client.watch(self._path, version, seconds=seconds, query=self._query) as watch:
            self._interrupt = watch.interrupt
            if self._stopped.is_set():
                return
            if self.error and self._logs_faults:
                log.info("inventory is current again", kind=str(self.resource))
            self.error, self.is_listed = None, True
            self._tried.set()
            for event in watch.events:
                obj = event["object"]
                if event["type"] != "BOOKMARK" and is_kept(obj, self._globs):
                    self._report(self, Changed(obj, event["type"] == "DELETED"))
                self._version = obj["metadata"]["resourceVersion"]

    def _fail(self, error: ClusterError) -> None:
        # Always list again. If etcd was restored, a watch from our version would get no events.
        self._version = None
        if error.status == HTTPStatus.GONE or self._stopped.is_set():
            return
        is_news = not self.error or self.error.status != error.status
        if self._logs_faults and self.is_listed and is_news:
            log.warning("inventory is out of date", kind=str(self.resource), error=error.message)
        self.error = error
        self._tried.set()
