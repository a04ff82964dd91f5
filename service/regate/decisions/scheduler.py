"""Runs evaluations within their limits, and keeps slow ones off the event loop.

Most take microseconds, far less than a hand-over to a thread. So each starts inline, and one
that passes a small budget or would block is abandoned and run again on a thread.

There are two pools. Threads that wait cost nothing, so they are many. Each thread that computes
competes with the event loop for the GIL, so those are few.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import TypeAlias, TypeVar

import structlog

from regate.decisions.limits import Limits
from regate.rego.errors import EVAL_CANCEL_ERROR, INTERNAL_ERROR, OverBudgetError, RegoError
from regate.rego.location import Location
from regate.rego.runtime.context import Options

# Enough for a Pod against some fifty admission templates.
INLINE_SECONDS = 0.005
# Slow evaluations come in bursts. For a while after one passes its budget, the others get less.
_WARY_SECONDS, _WARY_INLINE_SECONDS = 0.05, 0.001
# A second try while every thread computes, and the time left to other calls after one that fails.
_BUSY_INLINE_SECONDS, _PAUSE_SECONDS = 0.002, 0.03

Result = TypeVar("Result")
# It may be called twice, so it does nothing but evaluate with the options that it is given.
Work: TypeAlias = Callable[[Options], Result]

log = structlog.get_logger()


class _Pool:
    def __init__(self, name: str, threads: int) -> None:
        self.executor = ThreadPoolExecutor(threads, thread_name_prefix=f"regate-{name}")
        self.free = threads  # negative while evaluations queue

    async def run(self, function: Callable[[], Result]) -> Result:
        future = self.executor.submit(function)
        self.free -= 1
        try:
            return await asyncio.wrap_future(future)
        finally:
            self.free += 1


class Evaluator:
    """`run` is for the coroutines of one event loop, and `run_blocking` for any thread.

    Both raise only `RegoError`. `timeout` is what is left of the caller's own deadline.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._computing = _Pool("compute", limits.compute_threads)
        self._waiting = _Pool("wait", limits.wait_threads)
        # Held back until an inline run is known to count, so that a rerun prints nothing twice.
        self._printed: list[tuple[Location, str]] = []
        self._blocking = Options(
            timeout=limits.seconds, max_items=limits.items, on_print=_log_print
        )
        self._inline = replace(
            self._blocking,
            inline_budget=INLINE_SECONDS,
            on_print=lambda location, text: self._printed.append((location, text)),
        )
        self._inline_when_wary = replace(self._inline, inline_budget=_WARY_INLINE_SECONDS)
        self._wary_until = 0.0
        # With every thread computing, the loop gets only its share of the GIL.
        self._inline_when_busy = replace(
            self._inline, inline_budget=_BUSY_INLINE_SECONDS * (limits.compute_threads + 1)
        )
        self._second_try = asyncio.Lock()

    async def run(self, work: Work[Result], timeout: float | None = None) -> Result:
        started = monotonic()
        try:
            return self.run_inline(work)
        except OverBudgetError:
            is_slow = monotonic() - started > _WARY_INLINE_SECONDS
        pool = self._computing if is_slow else self._waiting
        return await self._run_later(pool, work, timeout, try_again=is_slow)

    async def run_slow(self, work: Work[Result], timeout: float | None = None) -> Result:
        """For work that is known to be too slow for the event loop."""
        return await self._run_later(self._computing, work, timeout, try_again=False)

    def run_inline(self, work: Work[Result], options: Options | None = None) -> Result:
        """Raises `OverBudgetError` too, for work that needs `run`."""
        printed, started = self._printed, monotonic()
        if options is None:
            options = self._inline if started > self._wary_until else self._inline_when_wary
        try:
            return _guarded(work, options)
        except OverBudgetError:
            printed.clear()
            if (now := monotonic()) - started > INLINE_SECONDS:
                self._wary_until = now + _WARY_SECONDS
            raise
        finally:
            if printed:
                for location, text in printed:
                    _log_print(location, text)
                printed.clear()

    def run_blocking(self, work: Work[Result], timeout: float | None = None) -> Result:
        if timeout is None:
            return _guarded(work, self._blocking)
        return _guarded(work, replace(self._blocking, timeout=self._time_limit(timeout)))

    def close(self) -> None:
        for pool in (self._computing, self._waiting):
            pool.executor.shutdown(wait=False, cancel_futures=True)

    def _time_limit(self, timeout: float | None) -> float:
        return self._limits.seconds if timeout is None else min(timeout, self._limits.seconds)

    async def _run_later(
        self, pool: _Pool, work: Work[Result], timeout: float | None, *, try_again: bool
    ) -> Result:
        seconds = self._time_limit(timeout)
        deadline = monotonic() + seconds
        try:
            # The evaluation watches the clock too, but not while queued or inside a built-in.
            async with asyncio.timeout(seconds):
                if try_again and pool.free <= 0:
                    # It may be a quick one, which must not queue behind the slow ones.
                    async with self._second_try:
                        with suppress(OverBudgetError):
                            return self.run_inline(work, self._inline_when_busy)
                        await asyncio.sleep(_PAUSE_SECONDS)
                return await pool.run(lambda: self.run_blocking(work, deadline - monotonic()))
        except TimeoutError:
            pass
        except RegoError as error:
            if error.code != EVAL_CANCEL_ERROR:
                raise
        raise RegoError(EVAL_CANCEL_ERROR, f"evaluation passed its time limit of {seconds:.3g} s")


def _guarded(work: Work[Result], options: Options) -> Result:
    try:
        return work(options)
    except (RegoError, OverBudgetError):
        raise
    except Exception:
        log.exception("evaluation failed unexpectedly")
        raise RegoError(INTERNAL_ERROR, "evaluation failed; see the server's log") from None


def _log_print(location: Location, text: str) -> None:
    log.info("print", text=text, location=str(location))
