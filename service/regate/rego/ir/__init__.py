"""The intermediate representation: the plan of a rule, as plain data.

`rules` plans it, the optimiser rewrites it, the code generator reads it and `printer` shows it.
A body is a list of steps. Each step fails, which ends that line of the body, or continues to the
next: once, or for a `Scan` once for each item. A local is set by exactly one step.

A plan only names the rules, built-ins and runtime operations that it calls, and so does the code
made from it, which can therefore be stored. Only a probe may hold a live object, as a constant.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, TypeAlias, final

from msgspec import Struct, field

from regate.rego.analysis.tree import Path
from regate.rego.location import Location

Types: TypeAlias = frozenset[type] | None  # None for any value


class _Node(Struct, eq=False):
    """It compares by identity. Test its `type`, as `isinstance` is slow to say no."""


@final
class Local(_Node):
    hint: str = "t"
    types: Types = None


@final
class Const(_Node):
    value: Any  # a Rego value, a `Location`, a `Token` or a `BuiltinLink`


class Token:
    """A key in a decision's memo that nothing else has."""


@final
class Root(Struct, frozen=True):
    """`input` (which can be undefined) or the base data, as a context holds them."""

    context: Local
    name: Literal["input", "data"]


@final
class Runtime(Struct, frozen=True):
    """One of `operations.OPERATIONS`."""

    name: str


class Signature(Struct, frozen=True):
    """What the compiler knows of a built-in."""

    name: str
    operand_types: tuple[tuple[type, ...] | None, ...]
    result_types: Types
    takes_context: bool
    nondeterministic: bool


@final
class BuiltinLink(Struct, frozen=True):
    """A built-in in one of four forms.

    These are its bare "function", its call "site" at a location, that site's checked "call", and
    the function "prepared" with all operands but the last.
    """

    name: str
    form: Literal["function", "site", "call", "prepared"]
    given: tuple[Any, ...] = ()  # the location, or those operands


@final
class RuleLink(Struct, frozen=True):
    """The function of a rule. With `keys`, the one that computes only the member at those."""

    path: Path
    keys: int = 0
    view: Literal["value", "values", "entries"] = "value"  # a method of `SetViews`


@final
class DocumentLink(Struct, frozen=True):
    path: Path


@final
class PartLink(_Node):
    """The function of a procedure that was moved out of this one."""

    procedure: "Procedure"


class Variant(Struct, frozen=True):
    """The function of the procedure at this index, with values for its last parameters."""

    of: int
    constants: tuple[Any, ...]


@final
class PartsLink(_Node):
    """The list of the functions of several such procedures."""

    procedures: list["Procedure"]
    variants: dict[int, Variant] = {}  # what stands in for some of them


class Probe(Struct, frozen=True):
    """A place to look at: a path below the input, an argument or a rule's value."""

    origin: "Operand"
    keys: tuple[str | int, ...]


class Question(Struct, frozen=True):
    """What a rule index asks: the value at a probe, or a prefix or segment of the string there."""

    probe: Probe
    prefix_length: int | None = None
    segment: tuple[str, int] | None = None  # the delimiter, and which segment


class Table(Struct, frozen=True):
    questions: tuple[Question, ...]
    # By the answers, as keys: the numbers of the definitions, in order. Each is in one table.
    entries: dict[tuple[Any, ...], tuple[int, ...]]


@final
class SelectorLink(_Node):
    """The function that gives, in order, the numbers of the definitions that might hold."""

    name: str
    params: tuple[Local, ...]  # the first is the context
    count: int
    always: tuple[int, ...]  # those that no table has
    tables: list[Table]


Link: TypeAlias = RuleLink | DocumentLink | PartLink | PartsLink | SelectorLink
Operand: TypeAlias = Local | Const | Root | Runtime | Link
Renaming: TypeAlias = Callable[[Any], Any]  # from an operand to the one that takes its place


class Prefix(_Node):
    """A path into the input, followed on entry. It never fails: the lookups that use it do."""

    names: tuple[str, ...]
    reached: Local = field(default_factory=lambda: Local("prefix"))


class _Step(_Node):
    location: Location
    bodies: ClassVar[Sequence[list["Step"]]] = ()  # those within it

    def operands(self) -> tuple[Operand, ...]:
        """What the step itself reads, without its inner bodies or a built-in's context."""
        return ()

    def targets(self) -> tuple[Local, ...]:
        return ()

    def rename(self, new: Renaming) -> None:
        """Changes what the step itself reads."""


class _Assignment(_Step):
    target: Local

    def targets(self) -> tuple[Local, ...]:
        return (self.target,)


@final
class Lookup(_Assignment):
    """`source[keys[0]][keys[1]]...`. There is one key, or all are constant strings."""

    source: Operand
    keys: tuple[Operand, ...]
    stored: bool = False  # in base data
    prefix: Prefix | None = None  # which the keys begin with

    def operands(self) -> tuple[Operand, ...]:
        return (self.source, *self.keys)

    def rename(self, new: Renaming) -> None:
        self.source, self.keys = new(self.source), tuple(map(new, self.keys))


@final
class Scan(_Step):
    key: Local | None
    value: Local
    source: Operand
    ordered: bool = True
    listed: bool = False  # the source is already the list of values, or of keys and values
    counted: bool = True  # its items are steps towards the next look at the clock

    @property
    def listing(self) -> Runtime:
        """The operation that makes that list."""
        name = "entries_of" if self.key else "values_of"
        return Runtime(name if self.ordered else f"unordered_{name}")

    def operands(self) -> tuple[Operand, ...]:
        return (self.source,)

    def targets(self) -> tuple[Local, ...]:
        return (self.value,) if self.key is None else (self.key, self.value)

    def rename(self, new: Renaming) -> None:
        self.source = new(self.source)


@final
class Equal(_Step):
    left: Operand
    right: Operand
    is_part: bool = False  # it compares parts of the two sides of an expression

    def operands(self) -> tuple[Operand, ...]:
        return (self.left, self.right)

    def rename(self, new: Renaming) -> None:
        self.left, self.right = new(self.left), new(self.right)


@final
class Holds(_Step):
    """Fails if the operand is `false`."""

    operand: Operand

    def operands(self) -> tuple[Operand, ...]:
        return (self.operand,)

    def rename(self, new: Renaming) -> None:
        self.operand = new(self.operand)


@final
class Build(_Assignment):
    """A collection. An object's items are its keys and values in turn."""

    kind: type
    items: tuple[Operand, ...]

    def operands(self) -> tuple[Operand, ...]:
        return self.items

    def rename(self, new: Renaming) -> None:
        self.items = tuple(map(new, self.items))


class _BuiltinCall(_Assignment):
    context: Local
    args: tuple[Operand, ...]

    def operands(self) -> tuple[Operand, ...]:
        return self.args

    def rename(self, new: Renaming) -> None:
        self.context, self.args = new(self.context), tuple(map(new, self.args))


@final
class Apply(_BuiltinCall):
    """Calls a built-in. Fails if it does."""

    builtin: Signature
    site: Operand  # which knows where a failure is reported
    inline: bool = False
    prepared: Operand | None = None  # the built-in as a function of its last operand
    is_condition: bool = False  # it also fails on `false`, and nothing reads the target

    def rename(self, new: Renaming) -> None:
        _BuiltinCall.rename(self, new)
        self.site, self.prepared = new(self.site), self.prepared and new(self.prepared)


@final
class Format(_BuiltinCall):
    """`sprintf`, where it cannot fail."""

    texts: tuple[str, ...]  # before, between and after the verbs
    verbs: tuple[str, ...]


@final
class Invoke(_Assignment):
    """Calls a rule or a runtime operation. If `partial`, it can return undefined, which fails."""

    function: Operand
    args: tuple[Operand, ...]
    partial: bool = True

    def operands(self) -> tuple[Operand, ...]:
        return (self.function, *self.args)

    def rename(self, new: Renaming) -> None:
        self.function, self.args = new(self.function), tuple(map(new, self.args))


@final
class Not(_Step):
    """Fails if the body reaches its end."""

    body: list["Step"]

    @property
    def bodies(self) -> Sequence[list["Step"]]:  # type: ignore[override]
        return (self.body,)


CollectKind: TypeAlias = Literal["array", "set", "object", "groups", "single", "first"]


@final
class Collect(_Assignment):
    """Runs the bodies in turn, each of which ends in an `Emit`, and gathers what they emit.

    "single" is the one value that all must agree on, and "first" stops at the first. Both fail
    if nothing is emitted. "groups" is an index: the list of the values emitted with each key.
    """

    kind: CollectKind
    bodies: list[list["Step"]]  # type: ignore[misc]
    conflict: str = ""  # the message when values disagree


@final
class Emit(_Step):
    value: Operand
    key: Operand | None = None

    def operands(self) -> tuple[Operand, ...]:
        return (self.value,) if self.key is None else (self.key, self.value)

    def rename(self, new: Renaming) -> None:
        self.value, self.key = new(self.value), self.key and new(self.key)


Operation: TypeAlias = Lookup | Equal | Holds | Build | Apply | Format | Invoke
Step: TypeAlias = Operation | Scan | Not | Collect | Emit


class Procedure(_Node):
    """A function that returns what `result` collects. The first parameter is the context."""

    name: str
    params: tuple[Local, ...]
    result: Collect
    memo: Literal["decision", "store"] | None = None  # how long a result is kept
    watches_clock: bool = False  # calls can fan out without any loop to count their steps
    prefixes: list[Prefix] = []
    recalls_equal: bool = False  # a result is kept for equal arguments, not only identical ones
    forgets_undefined: bool = False

    @property
    def context(self) -> Local:
        return self.params[0]


def types_of(operand: Operand) -> Types:
    if type(operand) is Local:
        return operand.types
    return frozenset({type(operand.value)}) if type(operand) is Const else None


def is_always(kind: type, operand: Operand) -> bool:
    types = types_of(operand)
    return types is not None and len(types) == 1 and kind in types


def can_be(kind: type, operand: Operand) -> bool:
    return kind in (types_of(operand) or [kind])


def is_name(key: Operand) -> bool:
    return type(key) is Const and type(key.value) is str
