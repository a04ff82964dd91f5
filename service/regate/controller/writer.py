"""Writes to the cluster only what differs, and only while this replica leads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from time import monotonic

from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource
from regate.kube.errors import ClusterError
from regate.kube.objects import metadata_text
from regate.rego.values import UNDEFINED, Object, Value
from regate.tasks import Backoff

_LONGEST_RETRY_SECONDS = 5.0
_WATCH_LAG_SECONDS = 1.0  # after a write, the copy of the cluster may still show the old state
_LONGEST_CONTEST_SECONDS = 30.0
_CONTESTED_WRITES = 5
_CALM_SECONDS = 300.0
# A race with some other change, which the watch is about to show.
_RACES = (HTTPStatus.CONFLICT, HTTPStatus.GONE)


@dataclass(slots=True)
class _Attempt:
    wanted: Value
    result: Value = UNDEFINED  # what the API server made of it
    error: ClusterError | None = None
    writes: int = 0
    written_at: float = 0
    due: float = 0
    backoff: Backoff = field(default_factory=lambda: Backoff(_LONGEST_RETRY_SECONDS))


class Writer:
    """For one thread, which calls `ensure` for all that it wants and then `end_round`."""

    def __init__(self, client: ClusterClient, may_write: Callable[[], bool]) -> None:
        self.client = client
        self.is_behind = False  # set when something is found that differs
        self._may_write = may_write
        self._attempts: dict[str, _Attempt] = {}
        self._wanted_now: set[str] = set()

    def ensure(
        self,
        subject: str,
        wanted: Value,
        current: Value,
        send: Callable[[], Value],
        *,
        schema_may_change: bool = False,
    ) -> bool:
        """Calls `send` unless `current` is right. True if it is right now.

        `send` gives what the API server then holds, which may differ from what it was sent:
        it drops unknown fields, and adds defaults. If the `schema_may_change`, what it dropped is
        sent again after each calm period.
        """
        self._wanted_now.add(subject)
        attempt, now = self._attempts.get(subject), monotonic()
        if not (attempt and attempt.wanted == wanted):
            attempt = self._attempts[subject] = _Attempt(wanted)
        if now > attempt.written_at + _CALM_SECONDS:
            attempt.writes = 0
            attempt.result = UNDEFINED if schema_may_change else attempt.result
        if self.holds(subject, wanted, current):
            attempt.error = None
            return True
        self.is_behind = True
        if now < attempt.due or not self._may_write():
            return attempt.writes == 1 and not attempt.error
        try:
            attempt.result, attempt.error = send(), None
        except ClusterError as error:
            attempt.error, attempt.due = error, monotonic() + attempt.backoff.next_pause()
            return False
        pause = min(_WATCH_LAG_SECONDS * 2 ** min(attempt.writes, 8), _LONGEST_CONTEST_SECONDS)
        attempt.written_at = monotonic()
        attempt.writes, attempt.due = attempt.writes + 1, attempt.written_at + pause
        return True

    def holds(self, subject: str, wanted: Value, current: Value) -> bool:
        """Whether `current` itself is right, where `ensure` also trusts a recent write."""
        attempt = self._attempts.get(subject)
        is_result = attempt and attempt.wanted == wanted and current == attempt.result
        return current == wanted or bool(is_result)

    def problem(self, subject: str) -> str | None:
        if not (attempt := self._attempts.get(subject)):
            return None
        if (error := attempt.error) and error.status not in _RACES:
            hint = f"; {error.hint}" if error.hint else ""
            return f"{subject} could not be written: {error.message}{hint}"
        if attempt.writes >= _CONTESTED_WRITES:
            return f"something else keeps changing {subject}: beside Gatekeeper, use --observe-only"
        return None

    def keep_all(self) -> None:
        """For a round that leaves some subjects out, though they are still wanted."""
        self._wanted_now |= self._attempts.keys()

    def end_round(self) -> list[str]:
        """Forgets what is no longer wanted, and gives the problems of the rest."""
        self._attempts = {subject: self._attempts[subject] for subject in sorted(self._wanted_now)}
        self._wanted_now = set()
        return list(filter(None, map(self.problem, self._attempts)))

    def create_if_absent(self, resource: APIResource, obj: Object) -> Object:
        found = self.client.find(resource.path(name=metadata_text(obj, "name")))
        return found or self.client.create(resource.path(), obj)
