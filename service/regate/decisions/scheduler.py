"""Chooses where work runs, and holds it to its limits.

Most decisions take microseconds, far less than a hand-over to a thread. So each starts on the
event loop, unless its input is large. One that passes a small budget there, or would block, is
abandoned and starts once more on a thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from time import monotonic
from typing import TypeAlias, TypeVar

from regate.decisions.decision import CallRecorder, Decision
from regate.decisions.limits import Limits
from regate.decisions.turns import Job, Turns
from regate.logs import Logger
from regate.rego.errors import (
    EVAL_CANCEL_ERROR,
    INTERNAL_ERROR,
    OverBudgetError,
    RegoError,
    WouldBlockError,
)
from regate.rego.location import Location
from regate.rego.runtime.context import Options

# Past this, decoding alone can take milliseconds.
INLINE_BYTES = 64 << 10
# Enough for a Pod against some fifty admission templates.
INLINE_SECONDS = 0.005
# Slow evaluations come in bursts. For a while after one passes its budget, the others get less.
_BURST_SECONDS, _BURST_INLINE_SECONDS = 0.05, 0.001
# Most of these only wait for a turn. With many, a short job need not queue behind long ones.
_SLOW_THREADS = 128

Result = TypeVar("Result")
Evaluation: TypeAlias = Callable[[Decision, Options], Result]

log = Logger()


class Scheduler:
    """For the coroutines of one event loop. An evaluation raises only `RegoError` through it."""

    def __init__(self, limits: Limits) -> None:
        self._seconds = limits.seconds
        self._turns = Turns(limits.compute_threads)
        self._slow = ThreadPoolExecutor(max(_SLOW_THREADS, limits.compute_threads), "regate-slow")
        self._waiting = ThreadPoolExecutor(limits.wait_threads, "regate-wait")
        self.options = Options(timeout=limits.seconds, max_items=limits.items, on_print=_log_print)
        # Held back until an inline run is known to count, so that a rerun prints nothing twice.
        self._printed: list[tuple[Location, str]] = []
        self._inline = replace(
            self.options,
            inline_budget=INLINE_SECONDS,
            on_print=lambda location, text: self._printed.append((location, text)),
        )
        self._inline_in_a_burst = replace(self._inline, inline_budget=_BURST_INLINE_SECONDS)
        self._burst_ends = 0.0

    def record_inline_calls(self, recorder: CallRecorder | None) -> None:
        """Inline runs never overlap, so they share one recorder: options are slow to make."""
        self._inline, self._inline_in_a_burst = (
            replace(each, around_nondeterministic=recorder.note if recorder else None)
            for each in (self._inline, self._inline_in_a_burst)
        )

    def run_inline(self, evaluate: Evaluation[Result], decision: Decision, now: float) -> Result:
        """Raises `OverBudgetError` too. Give that to `run_on_thread` as the `reason`."""
        try:
            return evaluate(
                decision, self._inline if now > self._burst_ends else self._inline_in_a_burst
            )
        except OverBudgetError:
            self._printed.clear()
            if (ended := monotonic()) - now > INLINE_SECONDS:
                self._burst_ends = ended + _BURST_SECONDS
            raise
        except Exception as error:
            raise _as_rego_error(error) from None
        finally:
            while self._printed:
                _log_print(*self._printed.pop(0))

    async def run_on_thread(
        self,
        evaluate: Evaluation[Result],
        decision: Decision,
        timeout: float | None,
        reason: type | None,
    ) -> Result:
        """`timeout` is what is left of the caller's deadline. Cancelling this stops the work."""
        seconds = self._seconds if timeout is None else min(timeout, self._seconds)
        deadline = monotonic() + seconds

        def run(job: Job) -> Result:
            return evaluate(
                decision, replace(self.options, timeout=deadline - monotonic(), job=job)
            )

        try:
            # The evaluation watches the clock too, but not while queued or inside a built-in.
            async with asyncio.timeout(seconds):
                return await self._run_job(run, must_wait=reason is WouldBlockError)
        except Exception as error:
            is_late = isinstance(error, RegoError) and error.code == EVAL_CANCEL_ERROR
            if not (is_late or isinstance(error, TimeoutError)):
                raise _as_rego_error(error) from None
        raise RegoError(EVAL_CANCEL_ERROR, f"evaluation passed its time limit of {seconds:.3g} s")

    def run_here(self, evaluate: Evaluation[Result], decision: Decision) -> Result:
        """To its end, on the caller's thread, which may be any. It needs no event loop."""
        try:
            return evaluate(decision, self.options)
        except Exception as error:
            raise _as_rego_error(error) from None

    async def decode(self, read: Callable[[], Result], size: int) -> Result:
        """Calls a function that decodes this many bytes: on a thread, if they are many."""
        return read() if size <= INLINE_BYTES else await self.run_aside(read)

    async def run_aside(self, function: Callable[[], Result]) -> Result:
        """For slow work that is no evaluation. It takes its turn among them."""
        return await self._run_job(lambda _: function(), must_wait=False)

    def close(self) -> None:
        for pool in (self._slow, self._waiting):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _run_job(self, run: Callable[[Job], Result], *, must_wait: bool) -> Result:
        job, pool = Job(self._turns), self._waiting if must_wait else self._slow
        try:
            return await asyncio.wrap_future(pool.submit(job.run, run, computes=not must_wait))
        finally:
            job.abandon()


def _as_rego_error(error: Exception) -> RegoError:
    if isinstance(error, RegoError):
        return error
    log.error("evaluation failed unexpectedly", exc_info=error)
    return RegoError(INTERNAL_ERROR, "evaluation failed; see the server's log")


def _log_print(location: Location, text: str) -> None:
    log.info("print", text=text, location=str(location))
