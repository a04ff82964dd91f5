"""The plan of a rule: what the optimiser rewrites and the code generator reads.

A body is a list of steps. Each step fails, which ends that line of the body, or continues to the
next: once, or for a `Scan` once for each item. A local is set by exactly one step.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from regate.rego.analysis.tree import Path
from regate.rego.builtins import Builtin
from regate.rego.builtins.registry import CallSite
from regate.rego.builtins.sprintf import PlainFormat
from regate.rego.location import Location
from regate.rego.runtime import access


@dataclass(slots=True, eq=False)
class Local:
    hint: str = "t"
    types: frozenset[type] | None = None  # None if it can be any value


@dataclass(slots=True, eq=False)
class Const:
    value: Any  # a Rego value, or any object that a runtime function takes


class Root(NamedTuple):
    """`input` (which can be undefined) or the base data, as a context holds them."""

    context: Local
    name: Literal["input", "data"]


class RuleLink(NamedTuple):
    """The function of a rule. With `keys`, the one that computes only the member at those."""

    path: Path
    keys: int = 0
    view: Literal["value", "values", "entries"] = "value"  # a method of `SetViews`


@dataclass(frozen=True, slots=True)
class DocumentLink:
    path: Path


@dataclass(slots=True, eq=False)
class PartLink:
    """The function of a procedure that was moved out of this one."""

    procedure: "Procedure"


class Variant(NamedTuple):
    """The function of the procedure at this index, with values for its last parameters."""

    of: int
    constants: tuple[Any, ...]


@dataclass(slots=True, eq=False)
class PartsLink:
    """The list of the functions of several such procedures."""

    procedures: list["Procedure"]
    variants: dict[int, Variant] = field(default_factory=dict)  # what stands in for some of them


class Probe(NamedTuple):
    """A place to look at: a path below the input, an argument or a rule's value."""

    origin: "Operand"
    keys: tuple[str | int, ...]


class Question(NamedTuple):
    """What a rule index asks: the value at a probe, or a prefix or segment of the string there."""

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
    params: tuple[Local, ...]  # the first is the context
    count: int
    always: tuple[int, ...]  # those that no table has
    tables: list[Table]


Link: TypeAlias = RuleLink | DocumentLink | PartLink | PartsLink | SelectorLink
Operand: TypeAlias = Local | Const | Root | Link


@dataclass(slots=True, eq=False)
class Prefix:
    """A path into the input, followed on entry. It never fails: the lookups that use it do."""

    names: tuple[str, ...]
    reached: Local = field(default_factory=lambda: Local("prefix"))


@dataclass(slots=True, eq=False)
class Lookup:
    """`source[keys[0]][keys[1]]...`. There is one key, or all are constant strings."""

    location: Location
    target: Local
    source: Operand
    keys: tuple[Operand, ...]
    stored: bool = False  # in base data
    prefix: Prefix | None = None  # which the keys begin with


@dataclass(slots=True, eq=False)
class Scan:
    location: Location
    key: Local | None
    value: Local
    source: Operand
    ordered: bool = True
    listed: bool = False  # the source is already the list of values, or of keys and values
    counted: bool = True  # its items are steps towards the next look at the clock

    @property
    def listing(self) -> Callable[[Any], list[Any]]:
        """The function that makes that list."""
        if self.key:
            return access.entries_of if self.ordered else access.unordered_entries_of
        return access.values_of if self.ordered else access.unordered_values_of


@dataclass(slots=True, eq=False)
class Equal:
    location: Location
    left: Operand
    right: Operand
    is_part: bool = False  # it compares parts of the two sides of an expression


@dataclass(slots=True, eq=False)
class Holds:
    """Fails if the operand is `false`."""

    location: Location
    operand: Operand


@dataclass(slots=True, eq=False)
class Build:
    """A collection. An object's items are its keys and values in turn."""

    location: Location
    target: Local
    kind: type
    items: tuple[Operand, ...]


@dataclass(slots=True, eq=False)
class Apply:
    """Calls a built-in. Fails if it does."""

    location: Location
    target: Local
    builtin: Builtin
    context: Local
    args: tuple[Operand, ...]
    inline: bool = False
    prepared: Operand | None = None  # the built-in as a function of its last operand
    is_condition: bool = False  # it also fails on `false`, and nothing reads the target
    site: Operand = field(init=False)  # the `CallSite`, which knows where a failure is reported

    def __post_init__(self) -> None:
        self.site = Const(CallSite(self.builtin, self.location))


@dataclass(slots=True, eq=False)
class Format:
    """`sprintf`, where it cannot fail."""

    location: Location
    target: Local
    context: Local
    format: PlainFormat
    args: tuple[Operand, ...]


@dataclass(slots=True, eq=False)
class Invoke:
    """Calls a rule or a runtime function. If `partial`, it can return undefined, which fails."""

    location: Location
    target: Local
    function: Operand
    args: tuple[Operand, ...]
    partial: bool = True


@dataclass(slots=True, eq=False)
class Not:
    """Fails if the body reaches its end."""

    location: Location
    body: list["Step"]


CollectKind: TypeAlias = Literal["array", "set", "object", "groups", "single", "first"]


@dataclass(slots=True, eq=False)
class Collect:
    """Runs the bodies in turn, each of which ends in an `Emit`, and gathers what they emit.

    "single" is the one value that all must agree on, and "first" stops at the first. Both fail
    if nothing is emitted. "groups" is an index: the list of the values emitted with each key.
    """

    location: Location
    target: Local
    kind: CollectKind
    bodies: list[list["Step"]]
    conflict: str = ""  # the message when values disagree


@dataclass(slots=True, eq=False)
class Emit:
    location: Location
    value: Operand
    key: Operand | None = None


Operation: TypeAlias = Lookup | Equal | Holds | Build | Apply | Format | Invoke
Step: TypeAlias = Operation | Scan | Not | Collect | Emit


@dataclass(slots=True, eq=False)
class Procedure:
    """A function that returns what `result` collects. The first parameter is the context."""

    name: str
    params: tuple[Local, ...]
    result: Collect
    memo: Literal["decision", "store"] | None = None  # how long a result is kept
    watches_clock: bool = False  # calls can fan out without any loop to count their steps
    prefixes: list[Prefix] = field(default_factory=list)

    @property
    def context(self) -> Local:
        return self.params[0]


def types_of(operand: Operand) -> frozenset[type] | None:
    if isinstance(operand, Const):
        return frozenset({type(operand.value)})
    return operand.types if isinstance(operand, Local) else None


def is_always(kind: type, operand: Operand) -> bool:
    return types_of(operand) == frozenset({kind})


def can_be(kind: type, operand: Operand) -> bool:
    return kind in (types_of(operand) or [kind])
