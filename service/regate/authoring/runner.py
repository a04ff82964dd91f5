"""Runs tests. The policy's own engine gives each value, and probes tell the rest."""

from dataclasses import replace
from functools import cached_property
from time import perf_counter_ns
from typing import Any

from regate.authoring.discovery import RegoTest
from regate.authoring.results import Case, Result
from regate.policy import Policy
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.runtime.context import Options
from regate.rego.tracing.cases import CasePlanner, Cases
from regate.rego.tracing.probes import ProbedProgram, observed_context
from regate.rego.values import UNDEFINED, Array, to_key, to_plain


class Runner:
    def __init__(self, policy: Policy, options: Options) -> None:
        self._policy = policy
        self._options = options

    def run(self, test: RegoTest) -> Result:
        result = Result(test)
        if test.is_todo:
            return result
        options = replace(self._options, on_print=lambda _, text: result.printed.append(text))
        started = perf_counter_ns()
        try:
            result.outcome = self._outcome(test, options)
        except RegoError as error:
            result.error = error
        result.nanoseconds = perf_counter_ns() - started
        return result

    def _outcome(self, test: RegoTest, options: Options) -> Case:
        if test.rule.args:
            message = f"function {test.path} used as reference, not called"
            hint = "a test takes no arguments: give this function another prefix"
            raise RegoError(TYPE_ERROR, message, test.rule.head_location, hint)
        # A value that an earlier test left in the cache would not print again.
        policy = self._policy.with_data(self._policy.store.data)
        value = policy.evaluate(test.path, options=options)
        if not test.has_cases:
            return Case(value is True)
        outcome = _case_of(value)
        for keys in self._started_cases(test):
            _fail_if_absent(outcome, keys)
        return outcome

    @cached_property
    def _case_program(self) -> ProbedProgram:
        return ProbedProgram(self._policy.analysis, CasePlanner)

    def _started_cases(self, test: RegoTest) -> list[Array]:
        cases = Cases(test.rule)
        context = observed_context(UNDEFINED, self._policy.store, self._options, cases)
        self._case_program.evaluate(test.keys, context)
        return [[*test.fixed_keys, *keys] for keys in cases.started]


def _case_of(value: Any) -> Case:
    if type(value) is dict:
        return Case(cases={name: _case_of(item) for name, item in value.items()})
    return Case(value is True)


def _fail_if_absent(group: Case, keys: Array) -> None:
    for depth, key in enumerate(keys, start=1):
        (name,) = to_plain({to_key(key): None})
        group = group.cases.setdefault(name, Case(held=depth < len(keys)))
