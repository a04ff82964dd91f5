"""The latest decisions of one process, within a number of bytes.

A request pays only for a copy of its input and result. The decision log's masks are applied when a
decision is first looked at, or when its revision is replaced, since they are that revision's rules.
Nothing but the masked record ever leaves this module.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from threading import Lock
from time import sleep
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

_ROW_BYTES = 900  # of a row and of what holds it, besides its texts
_SHADOW_SHARE = 4  # a candidate's differences get one part in this many
_BETWEEN_PAUSES = 32  # records that are masked before the event loop gets the GIL again

log = Logger()


class Query(NamedTuple):
    limit: int
    path: str = ""
    outcome: str = ""
    text: str = ""


class Found(NamedTuple):
    line: bytes  # its record
    is_current: bool  # whether the policy and data that decided it still serve


@dataclass(slots=True, eq=False)
class _Kept:
    id: str
    ended_ns: int
    size: int
    entry: CapturedDecision | None  # until it is masked
    line: bytes = b""
    row: Object | None = None  # stays None if the drop rule leaves it out
    policy: ref[Policy] | None = None
    is_evicted: bool = False


class _Ring:
    def __init__(self, max_bytes: int) -> None:
        self.too_large = 0
        self._max_bytes, self._bytes = max_bytes, 0
        self._items = deque[_Kept]()
        self._lock = Lock()

    def add(self, entry: CapturedDecision) -> None:
        if entry.size > self._max_bytes:
            self.too_large += 1
            return
        with self._lock:
            self._items.append(_Kept(entry.id, entry.ended_ns, entry.size, entry))
            self._bytes += entry.size
            while self._bytes > self._max_bytes:
                self._evict()

    def resize(self, item: _Kept, size: int) -> None:
        with self._lock:
            if not item.is_evicted:
                self._bytes, item.size = self._bytes + size - item.size, size
            while self._bytes > self._max_bytes:
                self._evict()

    def newest_first(self) -> Iterator[tuple["_Ring", _Kept]]:
        with self._lock:
            items = self._items.copy()
        return ((self, item) for item in reversed(items))

    def _evict(self) -> None:
        oldest = self._items.popleft()
        self._bytes, oldest.is_evicted = self._bytes - oldest.size, True


class RecentDecisions:
    """Those that allow have half of the room, so that a flood of them pushes out no denial.

    `observe` is for the event loop, `note_difference` for the shadow's thread, and the rest for
    one other thread.
    """

    formatter: Formatter
    headers: Sequence[str] = ()

    def __init__(self, max_bytes: int, *, has_shadow: bool) -> None:
        self._shadow_bytes = max_bytes // _SHADOW_SHARE if has_shadow else 0
        half = (max_bytes - self._shadow_bytes) // 2
        self._allowed, self._others = _Ring(half), _Ring(half)
        self._candidate: object = None
        self._differences: dict[Direction, _Ring] = {}
        self._counts: dict[str, int] = {}
        self._has_failed = False

    def observe(self, decision: Decision) -> None:
        result = decision.result
        if result is True or result is False:
            outcome = _boolean_outcomes(decision.path)[result]
        else:
            outcome = ERROR if decision.error else outcome_name(decision.path, result)
        self._counts[outcome] = self._counts.get(outcome, 0) + 1
        ring = self._allowed if outcome is ALLOWED else self._others
        ring.add(capture(decision, self.headers))

    def note_difference(
        self, decision: Decision, ended_ns: int, candidate: Snapshot, direction: Direction
    ) -> None:
        if _digests(candidate) != self._candidate:
            room = self._shadow_bytes // len(Direction)
            self._differences = {each: _Ring(room) for each in Direction}
            self._candidate = _digests(candidate)
        entry = capture(decision, self.headers)
        entry.ended_ns = ended_ns
        self._differences[direction].add(entry)

    def metrics(self) -> Metrics:
        return {COUNTS: {(outcome,): count for outcome, count in self._counts.copy().items()}}

    def search(self, query: Query) -> Object:
        rings = [self._others] + [self._allowed] * (query.outcome not in (DENIED, ERROR))
        items = merge(*(x.newest_first() for x in rings), key=lambda pair: -pair[1].ended_ns)
        found = (item.row for item in self._masked(items) if _matches(item, query))
        too_large = self._allowed.too_large + self._others.too_large
        return {"rows": list(islice(found, query.limit)), "too_large": too_large}

    def differences(self, candidate: Snapshot, limit: int) -> dict[str, list[Object | None]]:
        """By direction, the latest of those that this candidate would decide otherwise."""
        rings = self._differences if _digests(candidate) == self._candidate else {}
        return {
            direction.value: [each.row for each in islice(self._masked(ring.newest_first()), limit)]
            for direction, ring in rings.items()
        }

    def find(self, id: str, serving: Snapshot) -> Found | None:
        for item in self._masked(pair for pair in self._everything() if pair[1].id == id):
            return Found(item.line, bool(item.policy and item.policy() is serving.policy))
        return None

    def release(self, serving: Snapshot) -> None:
        """Masks the decisions of replaced revisions, which they would otherwise keep in memory."""
        replaced: dict[int, object] = {}
        for _ in self._masked(self._of_others(serving, replaced)):
            pass
        while replaced:
            retire([replaced.popitem()[1]])

    def _of_others(
        self, serving: Snapshot, replaced: dict[int, object]
    ) -> Iterator[tuple[_Ring, _Kept]]:
        for ring, item in self._everything():
            if item.entry and item.entry.snapshot is not serving and not item.is_evicted:
                replaced[id(item.entry.snapshot.bundles)] = item.entry.snapshot
                yield ring, item

    def _everything(self) -> Iterator[tuple[_Ring, _Kept]]:
        for ring in (self._others, self._allowed, *self._differences.values()):
            yield from ring.newest_first()

    def _masked(self, items: Iterable[tuple[_Ring, _Kept]]) -> Iterator[_Kept]:
        """Without those that the log would drop."""
        count = 0
        for ring, item in items:
            if item.entry:
                self._mask(item, item.entry)
                texts = len(item.row["subject"]) + len(item.row["path"]) if item.row else 0
                ring.resize(item, _ROW_BYTES + len(item.line) + texts)
                if (count := count + 1) % _BETWEEN_PAUSES == 0:
                    sleep(0)
            if item.row:
                yield item

    def _mask(self, item: _Kept, entry: CapturedDecision) -> None:
        item.entry, item.policy = None, ref(entry.snapshot.policy)
        try:
            if (line := self.formatter.format(entry)) and (record := read_record(line)):
                item.line, item.row = line, row_of(record)
        except Exception as error:  # its text might quote the record
            if not self._has_failed:
                log.error("the console could not show a decision", error=type(error).__name__)
            self._has_failed = True


@cached()
def _boolean_outcomes(path: str) -> tuple[str, str]:
    return outcome_name(path, False), outcome_name(path, True)


def _digests(snapshot: Snapshot) -> list[str]:
    return [each.digest for each in snapshot.bundles]


def _matches(item: _Kept, query: Query) -> bool:
    assert item.row
    outcomes = ("", item.row["outcome"], FAILED_OPEN * item.row["failed_open"])
    if query.outcome not in outcomes or query.path not in item.row["path"]:
        return False
    if not query.text or query.text.lower() in item.row["subject"].lower():
        return True
    line, wanted = item.line.lower(), (query.text.encode(), encode_json(query.text)[1:-1])
    return any(each.lower() in line for each in wanted)
