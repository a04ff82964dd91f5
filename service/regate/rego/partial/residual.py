"""What partial evaluation leaves: formulas over the unknown documents, as plain data.

A *term* has one Rego value, or is undefined. It is undefined if any term directly in it is.
A *formula* is true or false, never undefined, so `Not` is the negation of ordinary logic. An atom
(`Defined`, `Holds`, `Equal`) is false if one of its terms is undefined.
A *generator* gives any number of values, in order.

Rules, functions, `else`, `default` and `with` are gone: each has become `And`, `Or` and `Not`.
Nodes are never changed, and one node can have several parents.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, final

from regate.compat.limits import FEW_ITEMS
from regate.rego.errors import EVAL_LIMIT_ERROR, RegoError
from regate.rego.location import NOWHERE, Location
from regate.rego.values import COLLECTION_TYPES, Value, order_key
from regate.rego.values.model import TYPE_NAMES

MAX_SIZE = 200_000  # nodes and items of constants, counting a shared one at each of its places


@dataclass(slots=True, eq=False)
class _Node:
    # Nodes with equal identities mean the same. It leaves out locations.
    identity: Hashable = field(init=False, repr=False)
    size: int = field(init=False, repr=False)

    def _made_of(self, label: Hashable, parts: Iterable["_Node"]) -> None:
        identity, size = [label], 1
        for part in parts:
            identity.append(part.identity)
            size += part.size
        if size > MAX_SIZE:
            raise too_large()
        self.identity, self.size = tuple(identity), size


class TooLargeError(RegoError):
    pass


def too_large() -> TooLargeError:
    message = f"the residual passed its limit of {MAX_SIZE:,} terms and conditions"
    hint = "make less unknown, or loop over fewer known values"
    return TooLargeError(EVAL_LIMIT_ERROR, message, hint=hint)


@final
@dataclass(slots=True, eq=False)
class Constant(_Node):
    value: Value  # a Rego value, as `values.model` holds them

    def __post_init__(self) -> None:
        value = self.value
        self.identity = (str, value) if type(value) is str else value_identity(value)
        self.size = 1 + len(value) if type(value) in COLLECTION_TYPES else 1
        if self.size > FEW_ITEMS and type(value) is not frozenset:
            items = value if type(value) is list else value.values()
            if not {str, int}.issuperset(map(type, items)):
                order_key(value)  # raises if an application's input holds a foreign object


def value_identity(value: Value) -> Hashable:
    """It tells 1 from 1.0, as an index does. That of a large collection lasts only as it does."""
    kind: Any = type(value)
    if kind is not list and kind is not dict and kind in TYPE_NAMES:
        return kind, value
    if (kind is list or kind is dict) and len(value) > FEW_ITEMS:
        return kind, id(value)
    return kind, order_key(value)


@final
@dataclass(slots=True, eq=False)
class Variable(_Node):
    """`INPUT`, `DATA`, or what a loop binds. Compare with `is`: two can have one name."""

    name: str

    def __post_init__(self) -> None:
        self.identity, self.size = object(), 1


INPUT, DATA = Variable("input"), Variable("data")


@final
@dataclass(slots=True, eq=False)
class Ref(_Node):
    """`head[path[0]][path[1]]...`, with at least one step. The head is never a ref."""

    head: "Term"
    path: tuple["Term", ...]
    location: Location

    def __post_init__(self) -> None:
        self._made_of("ref", (self.head, *self.path))


@final
@dataclass(slots=True, eq=False)
class Call(_Node):
    """A built-in, undefined if it fails. `!=` is "neq", and `in` is "internal.member_2".

    "walk" gives the array of all its pairs.
    """

    name: str
    args: tuple["Term", ...]
    location: Location
    types: frozenset[str] | None = None  # those that its value can have, by name. None for any

    def __post_init__(self) -> None:
        self._made_of(("call", self.name), self.args)


@final
@dataclass(slots=True, eq=False)
class Collection(_Node):
    """A literal that is not constant. An object's items are its keys and values in turn."""

    kind: Literal["array", "set", "object"]
    items: tuple["Term", ...]
    location: Location

    def __post_init__(self) -> None:
        self._made_of(("collection", self.kind), self.items)


@final
@dataclass(slots=True, eq=False)
class Comprehension(_Node):
    """The collection of all that the generators give. It is never undefined."""

    kind: Literal["array", "set", "object"]
    generators: tuple["Generator", ...]
    location: Location

    def __post_init__(self) -> None:
        self._made_of(("comprehension", self.kind), self.generators)


@final
@dataclass(slots=True, eq=False)
class Definition:
    """A rule or function whose inlining was disabled. Its value is any that the generators give."""

    path: tuple[Value, ...]  # under `data`
    params: tuple[Variable, ...]
    generators: tuple["Generator", ...]


@final
@dataclass(slots=True, eq=False)
class Use(_Node):
    """The value of a `Definition`. There is none unless the caller has disabled inlining."""

    definition: Definition
    args: tuple["Term", ...]
    location: Location

    def __post_init__(self) -> None:
        self._made_of(self.definition, self.args)


Term: TypeAlias = Constant | Variable | Ref | Call | Collection | Comprehension | Use


@final
@dataclass(slots=True, eq=False)
class Defined(_Node):
    term: Term
    location: Location

    def __post_init__(self) -> None:
        self._made_of("defined", (self.term,))


@final
@dataclass(slots=True, eq=False)
class Holds(_Node):
    """The term is defined, and is not `false`. Note that `null`, 0 and "" all hold."""

    term: Term
    location: Location

    def __post_init__(self) -> None:
        self._made_of("holds", (self.term,))


@final
@dataclass(slots=True, eq=False)
class Equal(_Node):
    """Both sides are defined, and equal. If one is a constant, it is the right one."""

    left: Term
    right: Term
    location: Location
    as_index: bool = False  # the right is an integer used as an index, which 1.0 is not
    is_swapped: bool = False  # the policy has the constant on the left

    def __post_init__(self) -> None:
        self._made_of("index" if self.as_index else "equal", (self.left, self.right))


@final
@dataclass(slots=True, eq=False)
class And(_Node):
    parts: tuple["Formula", ...]

    def __post_init__(self) -> None:
        self._made_of("and", self.parts)


@final
@dataclass(slots=True, eq=False)
class Or(_Node):
    parts: tuple["Formula", ...]

    def __post_init__(self) -> None:
        self._made_of("or", self.parts)


TRUE, FALSE = And(()), Or(())  # the only empty ones, and never a part of `And`, `Or` or `Not`


@final
@dataclass(slots=True, eq=False)
class Not(_Node):
    part: "Formula"
    location: Location = NOWHERE

    def __post_init__(self) -> None:
        self._made_of("not", (self.part,))


@final
@dataclass(slots=True, eq=False)
class Exists(_Node):
    """The domain has an entry for which the body is true. A scalar has no entries."""

    key: Variable
    value: Variable
    domain: Term
    body: "Formula"
    location: Location

    def __post_init__(self) -> None:
        self._made_of("exists", (self.key, self.value, self.domain, self.body))


@final
@dataclass(slots=True, eq=False)
class ForAll(_Node):
    """As `every`: the domain is a collection, and the body is true for each entry of it."""

    key: Variable
    value: Variable
    domain: Term
    body: "Formula"
    location: Location

    def __post_init__(self) -> None:
        self._made_of("for all", (self.key, self.value, self.domain, self.body))


Formula: TypeAlias = Defined | Holds | Equal | And | Or | Not | Exists | ForAll


@final
@dataclass(slots=True, eq=False)
class Yield(_Node):
    """Gives a value, with its key in an object. Both are defined where it is reached."""

    value: Term
    key: Term | None = None

    def __post_init__(self) -> None:
        self._made_of("yield", (self.value,) if self.key is None else (self.value, self.key))


@final
@dataclass(slots=True, eq=False)
class When(_Node):
    condition: Formula
    then: tuple["Generator", ...]

    def __post_init__(self) -> None:
        self._made_of("when", (self.condition, *self.then))


@final
@dataclass(slots=True, eq=False)
class Each(_Node):
    """Runs `then` for each entry of the domain, in the order of the keys."""

    key: Variable
    value: Variable
    domain: Term
    then: tuple["Generator", ...]
    location: Location

    def __post_init__(self) -> None:
        self._made_of("each", (self.key, self.value, self.domain, *self.then))


Generator: TypeAlias = Yield | When | Each
Node: TypeAlias = Term | Formula | Generator


@final
@dataclass(slots=True, eq=False)
class Conflict:
    """Where the condition is true, evaluation ends in an `eval_conflict_error`."""

    condition: Formula
    message: str
    location: Location


@final
@dataclass(slots=True, eq=False)
class Residual:
    """`holds` and `solutions` mean nothing where there is a conflict. To allow, use `condition`."""

    condition: Formula  # evaluation ends without an error, and the query has a solution
    holds: Formula  # the query has a solution
    conflicts: tuple[Conflict, ...]
    variables: tuple[str, ...]  # those of the query
    solutions: tuple[Generator, ...]  # each an array of the variables' values. Some may repeat
    definitions: tuple[Definition, ...]  # all that a `Use` can name, each after those that it uses
