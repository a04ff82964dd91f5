"""The one way from a front end to a policy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, TypeAlias

import structlog

from regate.decisions.decision import Decision, decision_ids
from regate.decisions.scheduler import Evaluator, Result, Work
from regate.policy import Policy
from regate.rego.errors import OverBudgetError, RegoError
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED, Value
from regate.store.live import LivePolicy
from regate.store.snapshot import Snapshot

# Sees each finished decision on the request's path, so it must be quick and change nothing.
Observer: TypeAlias = Callable[[Decision], None]

log = structlog.get_logger()


class Decider:
    """A failure is never raised: it is the `error` of a decision that has no result.

    `timeout` is what is left of the caller's deadline. Pass `snapshot` to make several
    decisions from one revision.
    """

    def __init__(
        self, live: LivePolicy, evaluator: Evaluator, *, observers: Sequence[Observer] = ()
    ) -> None:
        self.live = live
        self.evaluator = evaluator
        self.is_logged = False  # a decision log sets it, so that clients are told decision IDs
        self.records_builtins = False  # whether decisions get their `builtin_calls`
        self._observers = observers
        self._ids = decision_ids()

    async def decide(
        self,
        path: str,
        input: Value = UNDEFINED,
        *,
        timeout: float | None = None,
        snapshot: Snapshot | None = None,
        strict_builtin_errors: bool = False,
    ) -> Decision:
        decision = Decision(next(self._ids), path, input, snapshot or self.live.snapshot)
        evaluate = decision.snapshot.policy.evaluate

        def work(options: Options) -> Any:
            if strict_builtin_errors:
                options = replace(options, strict_builtin_errors=True)
            return evaluate(path, input, options=options)

        with self._finishing(decision):
            decision.result = await self.evaluator.run(self.recorded(decision, work), timeout)
        return decision

    def decide_inline(
        self, path: str, input: Value = UNDEFINED, *, snapshot: Snapshot | None = None
    ) -> Decision | None:
        """The same with no coroutine, or None if it is slow or must wait: then call `decide`."""
        decision = Decision(next(self._ids), path, input, snapshot or self.live.snapshot)
        evaluate, started = decision.snapshot.policy.evaluate, monotonic()
        try:
            decision.result = self.evaluator.run_inline(
                self.recorded(decision, lambda options: evaluate(path, input, options=options))
            )
        except OverBudgetError:
            return None
        except RegoError as error:
            decision.error = _detached(error)
        return self.finish(decision, started)

    def decide_blocking(
        self,
        path: str,
        input: Value = UNDEFINED,
        *,
        timeout: float | None = None,
        snapshot: Snapshot | None = None,
    ) -> Decision:
        """The same, for a thread that may wait."""
        decision = Decision(next(self._ids), path, input, snapshot or self.live.snapshot)
        evaluate = decision.snapshot.policy.evaluate
        with self._finishing(decision):
            decision.result = self.evaluator.run_blocking(
                self.recorded(decision, lambda options: evaluate(path, input, options=options)),
                timeout,
            )
        return decision

    async def explain(
        self, path: str, input: Value, *, timeout: float | None, snapshot: Snapshot
    ) -> tuple[Decision, Explanation | None]:
        """As `decide`, with the reasons unless it fails. They reveal policy and data."""
        decision, explanation = Decision(next(self._ids), path, input, snapshot), None
        explain = snapshot.policy.explain
        with self._finishing(decision):
            explanation = await self.evaluator.run_slow(
                self.recorded(decision, lambda options: explain(path, input, options=options)),
                timeout,
            )
            decision.result = explanation.result
        return decision, explanation

    async def query(
        self, text: str, input: Value, solve: Callable[[Policy, Options], Any]
    ) -> Decision:
        """An ad hoc query. `solve` runs on a thread, since it has to compile."""
        decision = self.begin("", input)
        decision.query = text
        with self._finishing(decision):
            decision.result = await self.evaluator.run_slow(
                self.recorded(decision, partial(solve, decision.snapshot.policy))
            )
        return decision

    def begin(self, path: str, input: Value) -> Decision:
        """For a decision that is evaluated in some other way, and then given to `finish`."""
        return Decision(next(self._ids), path, input, self.live.snapshot)

    def recorded(self, decision: Decision, work: Work[Result]) -> Work[Result]:
        """The same work, noting its `builtin_calls` if they are wanted."""
        return partial(_record_calls, decision, work) if self.records_builtins else work

    def finish(self, decision: Decision, started: float) -> Decision:
        decision.seconds = monotonic() - started
        for observer in self._observers:
            try:
                observer(decision)
            except Exception:
                log.exception("a decision could not be recorded", decision_id=decision.id)
        return decision

    @contextmanager
    def _finishing(self, decision: Decision) -> Iterator[None]:
        started = monotonic()
        try:
            yield
        except RegoError as error:
            decision.error = _detached(error)
        self.finish(decision, started)


def _record_calls(decision: Decision, work: Work[Result], options: Options) -> Result:
    calls = decision.builtin_calls = []  # afresh, since work that was abandoned is run again

    def note(name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
        calls.append((name, operands, result := call()))
        return result

    return work(replace(options, around_nondeterministic=note))


def _detached(error: RegoError) -> RegoError:
    """A traceback would tie the decision, and all that it built, into a reference cycle."""
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)


def log_decision(decision: Decision) -> None:
    """An observer for debugging. Inputs and results can hold secrets, so it leaves them out."""
    log.debug(
        "decision",
        decision_id=decision.id,
        path=decision.path,
        revision=decision.snapshot.revision,
        defined=decision.result is not UNDEFINED,
        error=decision.error and decision.error.summary(),
        seconds=round(decision.seconds, 6),
    )
