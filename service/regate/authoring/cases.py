"""The cases of a parameterised test. Its value has those that pass, and probes find the rest."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from regate.authoring.discovery import RegoTest
from regate.authoring.results import Case
from regate.policy import Policy
from regate.rego.errors import RegoError
from regate.rego.explain.explainer import Explainer
from regate.rego.runtime.context import Options
from regate.rego.tracing.cases import CaseFinder, Cases
from regate.rego.tracing.probes import PROBE_SLOWDOWN, ProbedProgram, observed_context
from regate.rego.tracing.traces import CaseTracePlanner
from regate.rego.values import UNDEFINED, Array, to_key, to_plain

# Each takes a run of its own.
_EXPLAINED_CASES = 20


class CaseRunner:
    def __init__(self, policy: Policy, options: Options) -> None:
        self._policy = policy
        self._options = options
        self._case_finder = ProbedProgram(policy.analysis, CaseFinder)
        self._case_explainer = Explainer(policy.analysis, CaseTracePlanner)

    def outcome(self, test: RegoTest, value: Any) -> Case:
        outcome, store = _case_of(value), self._policy.store
        cases = Cases(test.head_location)
        options = replace(self._options, timeout=self._options.timeout * PROBE_SLOWDOWN)
        self._case_finder.decision(test.keys)(observed_context(UNDEFINED, store, options, cases))
        started = [(_case_at(outcome, keys), keys) for keys in cases.started]
        failed = [(case, keys) for case, keys in started if not case.held]
        for case, keys in failed[:_EXPLAINED_CASES]:
            with suppress(RegoError, RecursionError):  # the verdict stands without its reasons
                case.explanation = self._case_explainer.explain(
                    test.keys, UNDEFINED, store, self._options, Cases(test.head_location, only=keys)
                )
        return outcome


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
