"""A request for a filter, as work for the `Decider`."""

from dataclasses import replace
from typing import Any

from regate.decisions.decision import Decision
from regate.decisions.work import Answer, Work
from regate.filters.filter import Filter
from regate.filters.queries import FilterQuery
from regate.policy import Policy
from regate.rego.runtime.context import Options
from regate.rego.values import Value


class FilterWork(Work[Answer]):
    """`filter` may be set as late as in `read`. After a success, `allowed` holds the filter."""

    filter: FilterQuery = FilterQuery()
    allowed: Filter

    def evaluate(self, decision: Decision, options: Options) -> Any:
        policy = decision.snapshot.policy
        return answer_filter(policy, self.path, self.filter, decision.input, options)

    def conclude(self, decision: Decision, outcome: Any) -> None:
        allowed, decision.result = outcome[:2]
        revision = decision.snapshot.revision
        self.allowed = replace(allowed, decision_id=decision.id, revision=revision)
        self.filter = self.filter.as_applied(allowed)


def answer_filter(
    policy: Policy, path: str, asked: FilterQuery, input: Value, options: Options
) -> tuple[Filter, Any]:
    """The filter, and the result that is recorded for it."""
    allowed = policy.filter(
        path, input, unknowns=asked.unknowns, mask_rule=asked.mask_rule, options=options
    )
    return allowed, asked.result(allowed)
