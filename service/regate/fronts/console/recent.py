"""The latest decisions of one process, within a number of bytes.

A request pays for an append to a list. Decisions are then copied in batches, which costs a fraction
of what it does one by one. The decision log's masks are applied when a batch is first looked at, or
when its revision is replaced, since they are that revision's rules. Nothing but the masked record
ever leaves this module.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from math import inf
from threading import Lock
from time import sleep, time_ns
from typing import NamedTuple
from weakref import ref

from regate.compat.caches import cached
from regate.decisions.decision import Decision
from regate.fronts.console.rows import ALLOWED, DENIED, ERROR, outcome_name, row_of
from regate.logs import Logger
from regate.policy import Policy
from regate.rego.values import Object
from regate.rego.values.json_codec import encode_json
from regate.replay.directions import Direction
from regate.store.retire import retire
from regate.store.snapshot import Snapshot
from regate.telemetry.log.entries import CapturedDecision, capture
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.records import read_record
from regate.telemetry.metrics import Family, Metrics

COUNTS = Family(
    "regate_console_decisions_total",
    "Decisions, as the console sorts them.",
    "counter",
    ("outcome",),
)
FAILED_OPEN = "failed open"  # a filter, beside the outcomes

_BATCH, _BATCH_SECONDS = 64, 0.01
_BATCH_BYTES, _ROW_BYTES = 300, 900  # of their own objects
_SLACK = 1.5  # the JSON encoder leaves up to this much room in what it gives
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


class _Masked(NamedTuple):
    line: bytes
    row: Object
    policy: ref[Policy]


@dataclass(slots=True, eq=False)
class _Batch:
    size: float
    entries: Sequence[CapturedDecision]  # until they are masked
    masked: Sequence[_Masked] = ()  # without those that the drop rule leaves out
    is_evicted: bool = False


class _Ring:
    def __init__(self, max_bytes: int) -> None:
        self.too_large = 0
        self._max_bytes, self._bytes = max_bytes, 0.0
        self._batches = deque[_Batch]()
        self._lock = Lock()

    def add(self, entries: Sequence[CapturedDecision]) -> None:
        size = _BATCH_BYTES + _SLACK * sum([each.size for each in entries])
        if len(entries) > 1 and size > self._max_bytes / _BATCH:  # too much to evict at once
            self.add(entries[: len(entries) // 2])
            self.add(entries[len(entries) // 2 :])
        elif size > self._max_bytes:
            self.too_large += 1
        elif entries:
            with self._lock:
                self._batches.append(_Batch(size, entries))
                self._grow(size)

    def resize(self, batch: _Batch, size: float) -> None:
        with self._lock:
            if not batch.is_evicted:
                change, batch.size = size - batch.size, size
                self._grow(change)

    def newest_first(self) -> Iterator[_Batch]:
        with self._lock:
            return reversed(self._batches.copy())

    def _grow(self, change: float) -> None:
        self._bytes += change
        while self._bytes > self._max_bytes:
            oldest = self._batches.popleft()
            self._bytes, oldest.is_evicted = self._bytes - oldest.size, True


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
        self._pending: list[tuple[Decision, int]] = []
        self._shadow_bytes = max_bytes // _SHADOW_SHARE if has_shadow else 0
        half = (max_bytes - self._shadow_bytes) // 2
        self._allowed, self._others = _Ring(half), _Ring(half)
        self._candidate: object = None
        self._differences: dict[Direction, _Ring] = {}
        self._counts = Counter[str]()
        self._has_failed = False

    def observe(self, decision: Decision) -> None:
        if not (pending := self._pending):
            self._call_later(_BATCH_SECONDS, self.flush)
        pending.append((decision, time_ns()))
        if len(pending) >= _BATCH:
            self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        allowed, others, outcomes = list[CapturedDecision](), list[CapturedDecision](), list[str]()
        for decision, ended_ns in pending:
            try:
                if (result := decision.result) is True or result is False:
                    outcome = _boolean_outcomes(decision.path)[result]
                else:
                    outcome = _outcome_of(decision)
                entry = capture(decision, self.headers)
            except Exception as error:
                self._report(error)
                continue
            entry.ended_ns = ended_ns
            outcomes.append(outcome)
            (allowed if outcome is ALLOWED else others).append(entry)
        self._counts.update(outcomes)
        self._allowed.add(allowed)
        self._others.add(others)

    def note_difference(
        self, decision: Decision, ended_ns: int, candidate: Snapshot, direction: Direction
    ) -> None:
        if _digests(candidate) != self._candidate:
            room = self._shadow_bytes // len(Direction)
            self._differences = {each: _Ring(room) for each in Direction}
            self._candidate = _digests(candidate)
        entry = capture(decision, self.headers)
        entry.ended_ns = ended_ns
        self._differences[direction].add([entry])

    def metrics(self) -> Metrics:
        return {COUNTS: {(outcome,): count for outcome, count in self._counts.copy().items()}}

    def search(self, query: Query) -> Object:
        rings = [self._others] + [self._allowed] * (query.outcome not in (DENIED, ERROR))
        allowance = _Allowance(max(_MASKED_BY_A_POLL, 3 * query.limit) if query.is_poll else inf)
        each_ring = (self._newest_first(ring, allowance) for ring in rings)
        newest = merge(*each_ring, key=lambda item: -item.row["time"])
        rows = list(islice((item.row for item in newest if _matches(item, query)), query.limit))
        too_large = self._allowed.too_large + self._others.too_large
        return {"rows": rows, "too_large": too_large, "unsearched": allowance.skipped}

    def differences(self, candidate: Snapshot, limit: int) -> dict[str, list[Object]]:
        """By direction, the latest of those that this candidate would decide otherwise."""
        rings = self._differences if _digests(candidate) == self._candidate else {}
        return {
            direction.value: [x.row for x in islice(self._newest_first(ring, _Allowance()), limit)]
            for direction, ring in rings.items()
        }

    def find(self, id: str, serving: Snapshot) -> Found | None:
        for ring, batch in self._batches():
            if any(each.id == id for each in batch.entries):
                self._mask(ring, batch)
            for item in (each for each in batch.masked if each.row["id"] == id):
                return Found(item.line, item.policy() is serving.policy)
        return None

    def release(self, serving: Snapshot) -> None:
        """Masks the decisions of replaced revisions, which they would otherwise keep in memory."""
        replaced: dict[int, object] = {}  # one for each load: those of writes share its parts
        for ring, batch in self._batches():
            if old := _replaced_among(batch.entries, serving):
                replaced |= old
                self._mask(ring, batch)
                old.clear()
        while replaced:
            retire([replaced.popitem()[1]])

    def _batches(self) -> Iterator[tuple[_Ring, _Batch]]:
        for ring in (self._others, self._allowed, *self._differences.values()):
            yield from ((ring, batch) for batch in ring.newest_first())

    def _newest_first(self, ring: _Ring, allowance: _Allowance) -> Iterator[_Masked]:
        for batch in ring.newest_first():
            if batch.entries and allowance.left > 0:
                allowance.left -= len(batch.entries)
                self._mask(ring, batch)
            allowance.skipped += len(batch.entries)
            yield from reversed(batch.masked)

    def _mask(self, ring: _Ring, batch: _Batch) -> None:
        batch.masked, batch.entries = list(self._masked(batch.entries)), ()
        # A character takes up to four bytes.
        texts = (
            _SLACK * len(x.line) + 4 * len(x.row["subject"] + x.row["path"]) for x in batch.masked
        )
        ring.resize(batch, _BATCH_BYTES + _ROW_BYTES * len(batch.masked) + sum(texts))
        sleep(0)  # the event loop gets the GIL at once, if it is waiting

    def _masked(self, entries: Iterable[CapturedDecision]) -> Iterator[_Masked]:
        for entry in entries:
            try:
                if (line := self.formatter.format(entry)) and (record := read_record(line)):
                    yield _Masked(line, row_of(record), ref(entry.snapshot.policy))
            except Exception as error:
                self._report(error)

    def _report(self, error: Exception) -> None:
        """Once, and without its text, which might quote a request."""
        if not self._has_failed:
            log.error("the console could not show a decision", error=type(error).__name__)
        self._has_failed = True


@cached()
def _boolean_outcomes(path: str) -> tuple[str, str]:
    return outcome_name(path, False), outcome_name(path, True)


def _outcome_of(decision: Decision) -> str:
    return ERROR if decision.error else outcome_name(decision.path, decision.result)


def _replaced_among(entries: Iterable[CapturedDecision], serving: Snapshot) -> dict[int, Snapshot]:
    return {id(x.snapshot.bundles): x.snapshot for x in entries if x.snapshot is not serving}


def _digests(snapshot: Snapshot) -> list[str]:
    return [each.digest for each in snapshot.bundles]


def _matches(item: _Masked, query: Query) -> bool:
    outcomes = ("", item.row["outcome"], FAILED_OPEN * item.row["failed_open"])
    if query.outcome not in outcomes or query.path not in item.row["path"]:
        return False
    if not query.text or query.text.lower() in item.row["subject"].lower():
        return True
    line, wanted = item.line.lower(), (query.text.encode(), encode_json(query.text)[1:-1])
    return any(each.lower() in line for each in wanted)
