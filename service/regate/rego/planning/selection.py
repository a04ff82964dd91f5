"""The plan of a rule index: tables of the definitions that can hold, by what they ask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from regate.rego.planning.steps import Local, Operand


class Probe(NamedTuple):
    """A place to look at: a path below the input, an argument or a rule's value."""

    origin: "Operand"
    keys: tuple[str | int, ...]


class Question(NamedTuple):
    """The value at a probe or, of a string there, its start or one of its segments."""

    probe: Probe
    prefix_length: int | None = None
    segment: tuple[str, int] | None = None  # the delimiter, and which segment


class Table(NamedTuple):
    questions: tuple[Question, ...]
    # By the answers, as keys: the numbers of the definitions, in order. Each is in one table.
    entries: dict[tuple[Any, ...], tuple[int, ...]]


@dataclass(slots=True, eq=False)
class SelectorLink:
    """The function that gives, in order, the numbers of the definitions that might hold."""

    name: str
    params: "tuple[Local, ...]"  # the first is the context
    count: int
    always: tuple[int, ...]  # those that no table has
    tables: list[Table]
