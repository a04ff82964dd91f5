"""Runs tests. The policy's own engine gives each value, and probes tell the rest."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

from regate.authoring.discovery import RegoTest
from regate.authoring.results import Case, Result, Verdict
from regate.policy import Policy
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError, uncalled_function
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED

if TYPE_CHECKING:
    from regate.authoring.cases import CaseRunner
    from regate.rego.tracing.events import Mode


class Runner:
    def __init__(self, policy: Policy, options: Options) -> None:
        self._policy = policy
        self._options = options

    def run(self, test: RegoTest) -> Result:
        result = Result(test)
        if test.is_todo:
            return result
        try:
            value = self._evaluate(test, result)
            result.outcome = (
                self._cases.outcome(test, value) if test.has_cases else Case(value is True)
            )
        except RegoError as error:
            result.error = error
        is_conflict = result.error and result.error.code == EVAL_CONFLICT_ERROR
        if is_conflict or (result.verdict is Verdict.FAIL and not result.outcome.cases):
            self._explain(result)
        return result

    def trace(self, result: Result, mode: "Mode") -> None:
        """The verdict stands if there is no trace to be had."""
        from regate.rego.tracing.probes import PROBE_SLOWDOWN

        if result.verdict in (Verdict.PASS, Verdict.FAIL):
            options = replace(self._options, timeout=self._options.timeout * PROBE_SLOWDOWN)
            with suppress(RegoError):
                _, result.trace = self._afresh().evaluate_traced(
                    result.test.path, UNDEFINED, mode, options=options
                )

    def benchmark(self, result: Result) -> None:
        from regate.authoring.benchmark import EVALUATION_TIMER, benchmark

        if result.verdict is Verdict.PASS:
            policy, path = self._afresh(), result.test.path

            def evaluate() -> None:
                policy.store.memo.clear()
                policy.evaluate(path, options=self._options)

            try:
                result.benchmark = found = benchmark(evaluate)
            except RegoError as error:
                result.error = error
            else:
                found.extra = {f"{EVALUATION_TIMER}/op": found.mean}

    def _afresh(self) -> Policy:
        """A value that an earlier test left in the cache would not print again."""
        return self._policy.with_data(self._policy.store.data)

    def _evaluate(self, test: RegoTest, result: Result) -> Any:
        if test.is_function:
            hint = "a test takes no arguments: give this function another prefix"
            raise uncalled_function(test.path, test.head_location, hint)
        options = replace(self._options, on_print=lambda _, text: result.printed.append(text))
        policy, started = self._afresh(), perf_counter_ns()
        try:
            return policy.evaluate(test.path, options=options)
        finally:
            result.nanoseconds = perf_counter_ns() - started

    def _explain(self, result: Result) -> None:
        try:
            result.outcome.explanation = self._policy.explain(
                result.test.path, options=self._options
            )
        except RegoError as error:
            if result.error and result.error.code == error.code:
                result.error = error  # which names the values in conflict

    @cached_property
    def _cases(self) -> "CaseRunner":
        from regate.authoring.cases import CaseRunner  # most tests need no probes

        return CaseRunner(self._policy, self._options)
