"""Decides real requests a second time, under a candidate policy, and counts the differences.

A request pays for an append to a queue. One thread does the rest, and changes no answer.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from threading import Event
from typing import Any

import structlog

from regate.admission import InventorySource
from regate.admission.review.kinds import ADMISSION_PATHS
from regate.decisions.decision import Decision
from regate.decisions.filtering import answer_filter
from regate.decisions.limits import Limits
from regate.policy import Policy
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import Value, equal
from regate.replay.calls import answer_call
from regate.replay.directions import Direction, direction_of
from regate.replay.errors import UnreliableError
from regate.replay.filters import filter_direction
from regate.replay.outcomes import Failure, past_failure, same_outcome, was_strict
from regate.replay.replayer import QUERIES, answer_query
from regate.replay.reviews import PastCluster, answer_review
from regate.store.live import PolicyStore
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.tasks import start_thread
from regate.telemetry.log.records import NotRecordedError
from regate.telemetry.metrics import Family, Metrics

UNCHANGED, UNRELIABLE, SKIPPED = "unchanged", "unreliable", "skipped"

DECISIONS = Family(
    "regate_shadow_decisions_total",
    "Decisions, by what the shadow candidate would have made of them.",
    "counter",
    ("outcome",),
)
LOADED = Family(
    "regate_shadow_candidate_loaded",
    "1 if the newest shadow candidate is the one in use.",
    "gauge",
    is_shared=True,
)

# Waking the thread for each decision would cost the event loop more than the decision did.
_IDLE_SECONDS = 0.05
_LINES_A_SECOND = 20

log = structlog.get_logger()


class Shadow:
    """A candidate that has no bundles has not loaded yet. `builder` is the one that builds it."""

    def __init__(
        self, candidate: PolicyStore, builder: SnapshotBuilder, limits: Limits, *, queue_size: int
    ) -> None:
        # Is told of each difference, with when the decision ended, on the shadow's thread.
        self.on_difference: Callable[[Decision, int, Snapshot, Direction], None] | None = None
        self._candidate = candidate
        self._limits = limits
        self._queue_size = queue_size
        self._queue = deque[tuple[Decision, int]]()
        self._skipped = 0
        outcomes = (UNCHANGED, *(each.value for each in Direction), UNRELIABLE)
        self._compared = dict.fromkeys(outcomes, 0)
        self._stopped = Event()
        self._second, self._lines = 0, 0
        self._with_writes = lru_cache(1)(partial(_with_writes, builder))

    def observe(self, decision: Decision) -> None:
        if len(self._queue) < self._queue_size and self._candidate.snapshot.bundles:
            self._queue.append((decision, time.time_ns()))
        else:
            self._skipped += 1

    def metrics(self) -> Metrics:
        is_loaded = self._candidate.snapshot.bundles and not self._candidate.status.failure
        return {
            DECISIONS: {(outcome,): count for outcome, count in self._counts().items()},
            LOADED: {(): int(bool(is_loaded))},
        }

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leaving does not wait for the queue: what is in it counts as skipped."""
        start_thread("shadow", self._work, self._stopped)
        try:
            yield
        finally:
            self._stopped.set()
            self._skipped += len(self._queue)
            log.info("shadow totals", **self._counts())

    def _counts(self) -> dict[str, int]:
        return self._compared | {SKIPPED: self._skipped}

    def _work(self) -> None:
        while not self._stopped.wait(_IDLE_SECONDS):
            while self._queue and not self._stopped.is_set():
                self._compared[self._judge(*self._queue.popleft())] += 1
                time.sleep(0)  # the event loop gets the GIL at once, if it is waiting

    def _judge(self, decision: Decision, ended_ns: int) -> str:
        candidate = self._candidate.snapshot
        try:
            before = past_failure(decision.error.summary()) if decision.error else decision.result
            options = Options(
                timeout=self._limits.seconds,
                max_items=self._limits.items,
                strict_builtin_errors=was_strict(before),
                now_ns=ended_ns - int(decision.seconds * 1e9),
                around_nondeterministic=partial(answer_call, partial(_recall, decision)),
            )
            after = self._decide(candidate, decision, options)
            if same_outcome(before, after):
                return UNCHANGED
            judge = filter_direction if decision.filter else partial(direction_of, decision.path)
            direction = judge(before, after).value
        except Exception as error:  # shadowing must outlive any one fault
            is_expected = isinstance(error, UnreliableError)
            reason = str(error) if is_expected else f"a fault in Regate: {type(error).__name__}"
            self._log("shadow could not compare", decision, candidate, reason=reason)
            return UNRELIABLE
        failure = {"error": after.message} if type(after) is Failure else {}
        self._log("shadow difference", decision, candidate, direction=direction, **failure)
        if self.on_difference:
            self.on_difference(decision, ended_ns, candidate, Direction(direction))
        return direction

    def _decide(self, candidate: Snapshot, decision: Decision, options: Options) -> Any:
        path, input = decision.path, decision.input
        try:
            if path in ADMISSION_PATHS:
                inventory = _inventory_for(candidate, decision)
                return answer_review(candidate, path, input, inventory, options)
            policy = self._with_writes(candidate, decision.snapshot)
            if decision.filter:
                return answer_filter(policy, path, decision.filter, input, options)[1]
            if decision.query is not None:
                return answer_query(policy, decision.query, input, options)
            return policy.evaluate(path, input, options=options)
        except RegoError as error:
            # Its message can quote the request.
            return Failure(f"{error.location}: {error.code}" if error.location else error.code)

    def _log(self, event: str, decision: Decision, candidate: Snapshot, **details: str) -> None:
        """Neither the input nor a result, which can hold secrets."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines = second, 0
        self._lines += 1
        # A flood of harmless differences must not crowd out those that matter most.
        share = 2 if details.get("direction") == Direction.ALLOWED.value else 1
        if self._lines > share * _LINES_A_SECOND:
            self._lines -= 1
            return
        log.warning(
            event,
            decision_id=decision.id,
            path=decision.path if decision.query is None else QUERIES,
            revision=decision.snapshot.revision,
            candidate_revision=candidate.revision,
            **details,
        )


def _recall(decision: Decision, name: str, operands: Sequence[Value]) -> Value:
    for called, given, result in decision.builtin_calls or ():
        if called == name and equal(list(given), list(operands)):
            return result
    raise NotRecordedError(name)


def _inventory_for(candidate: Snapshot, decision: Decision) -> InventorySource:
    if decision.inventory is None:
        return candidate.admission.inventory
    # The inventory holds what the live policy asked for.
    new, old = candidate.admission, decision.snapshot.admission
    asks_the_same = set(new.sync) == set(old.sync) and new.seeds == old.seeds
    return PastCluster(decision.inventory, has_needed_kinds=asks_the_same)


def _with_writes(builder: SnapshotBuilder, candidate: Snapshot, serving: Snapshot) -> Policy:
    """What clients wrote over REST would still be there once the candidate went live."""
    written = serving.written()
    return builder.build(candidate.bundles, candidate, written if any(written) else None).policy
