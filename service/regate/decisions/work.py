"""What a front end hands to the `Decider`: one request, with the ways to read and to answer it."""

from time import monotonic
from typing import Any, Generic, TypeVar

from regate.decisions.decision import Decision, Origin
from regate.filters.queries import FilterQuery
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import Value
from regate.store.snapshot import Snapshot

Answer = TypeVar("Answer")


class Work(Generic[Answer]):
    """`read`, `evaluate` and a slow `answer` may run on any thread, and the rest on the loop."""

    path: str  # as the decision is recorded
    query: str | None = None  # of an ad hoc query, once it is read
    filter: FilterQuery | None = None  # of a request for a database filter, once it is read
    size = 0  # the bytes that `read` has to decode
    snapshot: Snapshot | None = None  # to make several decisions from one revision
    origin: Origin | None = None
    deadline: float | None = None  # the caller's, by the monotonic clock
    is_observed = True  # false for a question of the server's own, such as who may call
    is_slow = False  # known to be too slow for the event loop, whatever its size

    def time_left(self) -> float | None:
        """Until the caller's deadline, if there is one."""
        return self.deadline and self.deadline - monotonic()

    def read(self) -> Value:
        """The input. If this raises, there is no decision, and `refuse` is given the error."""
        raise NotImplementedError

    def evaluate(self, decision: Decision, options: Options) -> Any:
        """It may be abandoned and called a second time, so it must change nothing."""
        return decision.snapshot.policy.evaluate(decision.path, decision.input, options=options)

    def conclude(self, decision: Decision, outcome: Any) -> None:
        """Note in the decision what `evaluate` returned."""
        decision.result = outcome

    def fail(self, decision: Decision, error: RegoError) -> None:
        decision.error = error

    def has_slow_answer(self, decision: Decision) -> bool:
        """Asked only of a decision that took long enough to have made a large result."""
        return False

    def answer(self, decision: Decision) -> Answer:
        """Called once the decision has been recorded."""
        raise NotImplementedError

    def refuse(self, error: Exception) -> Answer:
        raise error
