"""The one way from a front end to a policy."""

from asyncio import CancelledError
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, TypeAlias

from regate.decisions.decision import CallRecorder, Decision, decision_ids
from regate.decisions.scheduler import INLINE_BYTES, Scheduler
from regate.decisions.work import Answer, Work
from regate.logs import Logger
from regate.rego.errors import EVAL_CANCEL_ERROR, OverBudgetError, RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED
from regate.store.live import PolicyStore

# Sees each finished decision on the request's path, so it must be quick and change nothing.
Observer: TypeAlias = Callable[[Decision], None]

# A quicker decision cannot have a result that takes long to send.
_SMALL_RESULT_SECONDS = 0.002

log = Logger()


class Decider:
    """Every decision reaches the observers once, whether it succeeds, fails or is cancelled."""

    def __init__(
        self,
        store: PolicyStore,
        scheduler: Scheduler,
        *,
        observers: Sequence[Observer] = (),
        records_builtins: bool = False,
    ) -> None:
        self.store = store
        self.scheduler = scheduler
        self.observers = observers
        self.records_builtins = records_builtins
        self._ids = decision_ids()

    @property
    def records_builtins(self) -> bool:
        return self._recorder is not None

    @records_builtins.setter
    def records_builtins(self, is_on: bool) -> None:
        self._recorder = CallRecorder() if is_on else None
        self.scheduler.record_inline_calls(self._recorder)

    def submit(self, work: Work[Answer]) -> Answer | Coroutine[Any, Any, Answer]:
        """The work's answer or, if it is slow or must wait, a coroutine that gives it."""
        snapshot = work.snapshot or self.store.snapshot
        decision = Decision(next(self._ids), work.path, UNDEFINED, snapshot, work.origin)
        if work.size > INLINE_BYTES or work.is_slow:
            return self._read_and_decide(work, decision)
        try:
            decision.input = work.read()
        except Exception as error:
            return work.refuse(error)
        started = monotonic()
        try:
            if recorder := self._recorder:
                decision.builtin_calls = recorder.calls = []
            work.conclude(decision, self.scheduler.run_inline(work.evaluate, decision, started))
        except OverBudgetError as stop:
            return self._decide_on_thread(work, decision, started, type(stop))
        except RegoError as error:
            work.fail(decision, _detached(error))
        self._record(work, decision, started)
        if decision.seconds > _SMALL_RESULT_SECONDS and work.has_slow_answer(decision):
            return self.scheduler.run_aside(partial(work.answer, decision))
        return work.answer(decision)

    async def decide(self, work: Work[Answer]) -> Answer:
        """`submit`, for a caller that is a coroutine anyway."""
        answer = self.submit(work)
        return await answer if isinstance(answer, Coroutine) else answer

    def decide_here(self, work: Work[Answer]) -> Answer:
        """For an application's own thread, which can wait. The observers are called on it too."""
        decision = Decision(next(self._ids), work.path, work.read(), self.store.snapshot)
        evaluate = partial(_recording_builtins, work) if self.records_builtins else work.evaluate
        started = monotonic()
        try:
            work.conclude(decision, self.scheduler.run_here(evaluate, decision))
        except RegoError as error:
            work.fail(decision, _detached(error))
        self._record(work, decision, started)
        return work.answer(decision)

    async def _read_and_decide(self, work: Work[Answer], decision: Decision) -> Answer:
        started = monotonic()
        try:
            decision.input = await self.scheduler.decode(work.read, work.size)
        except CancelledError:
            self._record_cancelled(work, decision, started)
            raise
        except Exception as error:
            return work.refuse(error)
        decision.query = work.query
        return await self._decide_on_thread(work, decision, monotonic(), None)

    async def _decide_on_thread(
        self, work: Work[Answer], decision: Decision, started: float, reason: type | None
    ) -> Answer:
        evaluate = partial(_recording_builtins, work) if self.records_builtins else work.evaluate
        try:
            outcome = await self.scheduler.run_on_thread(
                evaluate, decision, work.time_left(), reason
            )
            work.conclude(decision, outcome)
        except CancelledError:
            self._record_cancelled(work, decision, started)
            raise
        except RegoError as error:
            work.fail(decision, _detached(error))
        self._record(work, decision, started)
        if decision.seconds > _SMALL_RESULT_SECONDS and work.has_slow_answer(decision):
            return await self.scheduler.run_aside(partial(work.answer, decision))
        return work.answer(decision)

    def _record_cancelled(self, work: Work[Any], decision: Decision, started: float) -> None:
        decision.error = RegoError(EVAL_CANCEL_ERROR, "the caller left before there was an answer")
        self._record(work, decision, started)

    def _record(self, work: Work[Any], decision: Decision, started: float) -> None:
        decision.seconds, decision.filter = monotonic() - started, work.filter
        for observer in self.observers if work.is_observed else ():
            try:
                observer(decision)
            except Exception:
                log.exception("a decision could not be recorded", decision_id=decision.id)


def _recording_builtins(work: Work[Any], decision: Decision, options: Options) -> Any:
    recorder = CallRecorder()
    decision.builtin_calls = recorder.calls  # afresh, since an abandoned run does not count
    return work.evaluate(decision, replace(options, around_nondeterministic=recorder.note))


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
