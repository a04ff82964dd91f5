"""The record of one decision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol
from uuid import uuid4

from regate.admission import Inventory, Verdict
from regate.filters.queries import FilterQuery
from regate.rego.errors import RegoError
from regate.rego.values import UNDEFINED, Value
from regate.store.snapshot import Snapshot


class Origin(Protocol):
    """The HTTP request that asked for a decision."""

    client: str
    number: int  # in the log of requests, or 0

    def header(self, name: str) -> str | None: ...

    def header_values(self, name: str) -> list[str]: ...


@dataclass(slots=True)
class Decision:
    id: str
    path: str
    input: Value  # or UNDEFINED
    snapshot: Snapshot
    origin: Origin | None = None
    result: Any = UNDEFINED  # plain JSON; always UNDEFINED beside an error
    error: RegoError | None = None
    seconds: float = 0.0
    query: str | None = None  # the text of an ad hoc query, whose `path` is empty
    filter: FilterQuery | None = None  # what else was asked, if the result is a database filter
    # Only for admission, where `path` is one of `ADMISSION_PATHS`, `input` is the AdmissionReview,
    # and `result` is the one that answers it. `verdict.ignored` lists what failed open.
    verdict: Verdict | None = None
    inventory: Inventory | None = None  # of a cluster, as the review began, if there is a cluster
    trace: tuple[str, str] | None = None  # the IDs of its trace and its span
    # If they are recorded: the name, operands and result of each non-deterministic built-in call.
    builtin_calls: list[tuple[str, Sequence[Value], Value]] | None = None


class CallRecorder:
    """`note` is an `Options.around_nondeterministic` that fills `calls`."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, Sequence[Value], Value]] = []

    def note(self, name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
        self.calls.append((name, operands, result := call()))
        return result


def decision_ids() -> Iterator[str]:
    """UUIDs, as OPA's are. A counter in the last group is ten times cheaper than a random one."""
    return map(f"{str(uuid4())[:-12]}%012x".__mod__, count())
