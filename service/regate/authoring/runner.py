"""Runs tests. The policy's own engine gives each value, and probes tell the rest."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import perf_counter_ns
from typing import Any

from regate.authoring.discovery import RegoTest
from regate.authoring.results import Case, Result, Verdict
from regate.policy import Policy
from regate.rego.errors import EVAL_CONFLICT_ERROR, TYPE_ERROR, RegoError
from regate.rego.explain.explainer import Explainer
from regate.rego.runtime.context import Options
from regate.rego.tracing.cases import CaseFinder, Cases
from regate.rego.tracing.probes import PROBE_SLOWDOWN, ProbedProgram, observed_context
from regate.rego.tracing.traces import CaseTracePlanner
from regate.rego.values import UNDEFINED, Array, to_key, to_plain

# Each takes a run of its own.
_EXPLAINED_CASES = 20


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
            result.outcome = self._cases(test, value) if test.has_cases else Case(value is True)
        except RegoError as error:
            result.error = error
        is_conflict = result.error and result.error.code == EVAL_CONFLICT_ERROR
        if is_conflict or (result.verdict is Verdict.FAIL and not result.outcome.cases):
            self._explain(result)
        return result

    def _evaluate(self, test: RegoTest, result: Result) -> Any:
        if test.rule.args:
            message = f"function {test.path} used as reference, not called"
            hint = "a test takes no arguments: give this function another prefix"
            raise RegoError(TYPE_ERROR, message, test.rule.head_location, hint)
        options = replace(self._options, on_print=lambda _, text: result.printed.append(text))
        # A value that an earlier test left in the cache would not print again.
        policy = self._policy.with_data(self._policy.store.data)
        started = perf_counter_ns()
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

    def _cases(self, test: RegoTest, value: Any) -> Case:
        outcome, store = _case_of(value), self._policy.store
        cases = Cases(test.rule)
        options = replace(self._options, timeout=self._options.timeout * PROBE_SLOWDOWN)
        self._case_finder.evaluate(test.keys, observed_context(UNDEFINED, store, options, cases))
        started = [(_case_at(outcome, keys), keys) for keys in cases.started]
        failed = [(case, keys) for case, keys in started if not case.held]
        for case, keys in failed[:_EXPLAINED_CASES]:
            with suppress(RegoError, RecursionError):  # the verdict stands without its reasons
                case.explanation = self._case_explainer.explain(
                    test.keys, UNDEFINED, store, self._options, Cases(test.rule, only=keys)
                )
        return outcome

    @cached_property
    def _case_finder(self) -> ProbedProgram:
        return ProbedProgram(self._policy.analysis, CaseFinder)

    @cached_property
    def _case_explainer(self) -> Explainer:
        return Explainer(self._policy.analysis, CaseTracePlanner)


def _case_of(value: Any) -> Case:
    if type(value) is dict:
        return Case(cases={name: _case_of(item) for name, item in value.items()})
    return Case(value is True)


def _case_at(case: Case, keys: Array) -> Case:
    """A case that was started, and is not in the test's value, has failed."""
    for depth, key in enumerate(keys, start=1):
        (name,) = to_plain({to_key(key): None})
        case = case.cases.setdefault(name, Case(held=depth < len(keys)))
    return case
