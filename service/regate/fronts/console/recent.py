"""The latest decisions of one process, within a number of bytes.

A request pays for an append to a list. Decisions are then copied in batches, which costs a fraction
of what it does one by one. The decision log's masks are applied when a batch is first looked at, or
when its revision is replaced, since they are that revision's rules. Nothing but the masked record
ever leaves this module.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import groupby, islice
from math import inf
from threading import Lock
from time import sleep, time_ns
from typing import NamedTuple

from regate.compat.caches import cached
from regate.decisions.decision import Decision
from regate.fronts.console.batches import Batch, Ended, MaskedDecision
from regate.fronts.console.results import hides_more, without_calls
from regate.fronts.console.rows import ALLOWED, DENIED, ERROR, FILTER, outcome_name, row_of
from regate.logs import Logger
from regate.rego.values import Object
from regate.rego.values.json_codec import encode_json
from regate.replay.directions import Direction
from regate.store.retire import retire
from regate.store.snapshot import Snapshot
from regate.telemetry.log.entries import CapturedDecision
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.records import CALLS, read_record
from regate.telemetry.metrics import Family, Metrics

COUNTS = Family(
    "regate_console_decisions_total",
    "Decisions, as the console sorts them.",
    "counter",
    ("outcome",),
)
FAILED_OPEN = "failed open"  # a filter, beside the outcomes

_BATCH, _BATCH_SECONDS = 64, 0.01
_FEWEST_BATCHES = 16  # in a ring, so that no eviction takes much of it
_SHADOW_SHARE = 4  # a candidate's differences get one part in this many
_MASKED_BY_A_POLL = 500  # so that an open page takes little from a busy server

log = Logger()


class Query(NamedTuple):
    limit: int
    path: str = ""
    outcome: str = ""
    text: str = ""
    is_poll: bool = False  # a page repeats it by itself


class Found(NamedTuple):
    line: bytes  # its record
    is_current: bool  # whether the policy and data that decided it still serve


class _Ring:
    def __init__(self, max_bytes: int) -> None:
        self.too_large = 0
        self._max_bytes, self._bytes = max_bytes, 0
        self._batches = deque[Batch]()
        self._lock = Lock()

    def add(self, decisions: Sequence[Ended], headers: Sequence[str]) -> None:
        """They are of one revision."""
        batch, half = Batch(decisions, headers), len(decisions) // 2
        if half and batch.size > self._max_bytes // _FEWEST_BATCHES:
            self.add(decisions[:half], headers)
            self.add(decisions[half:], headers)
        elif batch.size > self._max_bytes:
            self.too_large += 1
        else:
            with self._lock:
                self._batches.append(batch)
                self._grow(batch.size)

    def resize(self, batch: Batch, size: int) -> None:
        with self._lock:
            if batch.size:
                change, batch.size = size - batch.size, size
                self._grow(change)

    def newest_first(self) -> Iterator[Batch]:
        with self._lock:
            return reversed(self._batches.copy())

    def _grow(self, change: int) -> None:
        self._bytes += change
        while self._bytes > self._max_bytes:
            oldest = self._batches.popleft()
            self._bytes, oldest.size = self._bytes - oldest.size, 0


@dataclass(slots=True)
class _Allowance:
    """How many more decisions a search may mask, and how many it has passed over for that."""

    left: float = inf
    skipped: int = 0


class RecentDecisions:
    """Those that allow have half of the room, so that a flood of them pushes out no denial.

    `observe` and `flush` are for the event loop, `note_difference` for the shadow's thread, and the
    rest for one other thread.
    """

    formatter: Formatter
    headers: Sequence[str] = ()

    def __init__(
        self,
        max_bytes: int,
        call_later: Callable[[float, Callable[[], None]], object],
        *,
        has_shadow: bool,
    ) -> None:
        self._call_later = call_later
        self._pending: list[Ended] = []
        self._shadow_bytes = max_bytes // _SHADOW_SHARE if has_shadow else 0
        half = (max_bytes - self._shadow_bytes) // 2
        self._allowed, self._others = _Ring(half), _Ring(half)
        self._candidate: object = None
        self._differences: dict[Direction, _Ring] = {}
        self._counts = defaultdict[str, int](int)
        self._has_failed = False

    def observe(self, decision: Decision) -> None:
        if not (pending := self._pending):
            self._call_later(_BATCH_SECONDS, self.flush)
        pending.append((decision, time_ns()))
        if len(pending) >= _BATCH:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        try:
            for _, decisions in groupby(pending, lambda ended: ended[0].snapshot):
                self._keep(decisions)
        except Exception as error:
            self._report(error)

    def _keep(self, decisions: Iterable[Ended]) -> None:
        allowed, others = list[Ended](), list[Ended]()
        for ended in decisions:
            decision = ended[0]
            if (result := decision.result) is True or result is False:
                outcome = _boolean_outcomes(decision.path)[result]
            else:
                outcome = _outcome_of(decision)
            self._counts[outcome] += 1
            (allowed if outcome is ALLOWED else others).append(ended)
        for ring, part in ((self._allowed, allowed), (self._others, others)):
            if part:
                ring.add(part, self.headers)

    def note_difference(
        self, decision: Decision, ended_ns: int, candidate: Snapshot, direction: Direction
    ) -> None:
        if _digests(candidate) != self._candidate:
            room = self._shadow_bytes // len(Direction)
            self._differences = {each: _Ring(room) for each in Direction}
            self._candidate = _digests(candidate)
        try:
            self._differences[direction].add([(decision, ended_ns)], self.headers)
        except Exception as error:
            self._report(error)

    def metrics(self) -> Metrics:
        return {COUNTS: {(outcome,): count for outcome, count in self._counts.copy().items()}}

    def search(self, query: Query) -> Object:
        rings = [self._others] + [self._allowed] * (query.outcome not in (DENIED, ERROR))
        allowance = _Allowance(max(_MASKED_BY_A_POLL, 3 * query.limit) if query.is_poll else inf)
        each_ring = (self._matching(ring, query, allowance) for ring in rings)
        rows = list(islice(merge(*each_ring, key=lambda row: -row["time"]), query.limit))
        too_large = self._allowed.too_large + self._others.too_large
        return {"rows": rows, "too_large": too_large, "unsearched": allowance.skipped}

    def differences(self, candidate: Snapshot, limit: int) -> dict[str, list[Object]]:
        """By direction, the latest of those that this candidate would decide otherwise."""
        rings = self._differences if _digests(candidate) == self._candidate else {}
        return {
            direction.value: list(islice(self._matching(ring, Query(limit), _Allowance()), limit))
            for direction, ring in rings.items()
        }

    def find(self, id: str, serving: Snapshot) -> Found | None:
        for ring, batch in self._batches():
            if batch.may_hold(id):
                self._mask(ring, batch)
                for item in (each for each in batch.newest_first() if each.row["id"] == id):
                    return Found(item.line, batch.policy() is serving.policy)
        return None

    def release(self, serving: Snapshot) -> None:
        """Masks the decisions of replaced revisions, which they would otherwise keep in memory."""
        replaced: dict[int, object] = {}  # one for each load: those of writes share its parts
        for ring, batch in self._batches():
            if batch.snapshot and batch.snapshot is not serving:
                replaced[id(batch.snapshot.bundles)] = batch.snapshot
                self._mask(ring, batch)
        while replaced:
            retire([replaced.popitem()[1]])

    def _batches(self) -> Iterator[tuple[_Ring, Batch]]:
        for ring in (self._others, self._allowed, *self._differences.values()):
            yield from ((ring, batch) for batch in ring.newest_first())

    def _matching(self, ring: _Ring, query: Query, allowance: _Allowance) -> Iterator[Object]:
        wanted = query.path, query.outcome, query.text
        for batch in (each for each in ring.newest_first() if each.missed_by != wanted):
            if batch.snapshot and allowance.left <= 0:
                allowance.skipped += batch.count
                continue
            allowance.left -= batch.count if batch.snapshot else 0
            self._mask(ring, batch)
            if not (rows := [each.row for each in batch.newest_first() if _matches(each, query)]):
                batch.missed_by = wanted
            yield from rows

    def _mask(self, ring: _Ring, batch: Batch) -> None:
        if batch.snapshot:
            ring.resize(batch, batch.mask(self._masked))
            sleep(0)  # the event loop gets the GIL at once, if it is waiting

    def _masked(self, entry: CapturedDecision) -> MaskedDecision | None:
        """None if the drop rule leaves it out."""
        try:
            if (line := self.formatter.format(entry)) and (record := read_record(line)):
                if CALLS in record.fields and hides_more(record):
                    # What is masked may have come from a call, which no mask had to name.
                    line = encode_json(without_calls(record).fields)
                return MaskedDecision(row_of(record), line)
        except Exception as error:
            self._report(error)
        return None

    def _report(self, error: Exception) -> None:
        """Once, and without its text, which might quote a request."""
        if not self._has_failed:
            log.error("the console could not show a decision", error=type(error).__name__)
        self._has_failed = True


@cached()
def _boolean_outcomes(path: str) -> tuple[str, str]:
    return outcome_name(path, False), outcome_name(path, True)


def _outcome_of(decision: Decision) -> str:
    if decision.error:
        return ERROR
    return FILTER if decision.filter else outcome_name(decision.path, decision.result)


def _digests(snapshot: Snapshot) -> list[str]:
    return [each.digest for each in snapshot.bundles]


def _matches(item: MaskedDecision, query: Query) -> bool:
    outcomes = ("", item.row["outcome"], FAILED_OPEN * item.row["failed_open"])
    if query.outcome not in outcomes or query.path not in item.row["path"]:
        return False
    if not query.text or query.text.lower() in item.row["subject"].lower():
        return True
    line, wanted = item.line.lower(), (query.text.encode(), encode_json(query.text)[1:-1])
    return any(each.lower() in line for each in wanted)
