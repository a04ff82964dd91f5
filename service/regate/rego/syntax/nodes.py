"""The syntax tree. Nodes are never changed once built, and compare by identity."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from regate.rego.location import Location
from regate.rego.values import Object, Value

RegoVersion: TypeAlias = Literal[0, 1]

ROOTS = frozenset({"input", "data"})  # the names of the root documents


@dataclass(slots=True, eq=False)
class Constant:
    """A value. The parser makes these of scalars; analysis also of constant collections."""

    value: Value
    location: Location


@dataclass(slots=True, eq=False)
class Var:
    """A bare name, `input`, `data` and `_` included."""

    name: str
    location: Location


@dataclass(slots=True, eq=False)
class Ref:
    """`head.a[b]`, with at least one step. `.a` is the constant "a". The head is never a ref."""

    head: "Term"
    path: tuple["Term", ...]
    location: Location


@dataclass(slots=True, eq=False)
class ArrayTerm:
    items: tuple["Term", ...]
    location: Location


@dataclass(slots=True, eq=False)
class SetTerm:
    items: tuple["Term", ...]
    location: Location


@dataclass(slots=True, eq=False)
class ObjectTerm:
    entries: tuple[tuple["Term", "Term"], ...]
    location: Location


@dataclass(slots=True, eq=False)
class Call:
    """`a.b(x)` has the name ("a", "b"). An operator calls its built-in: `+` is ("plus",)."""

    name: tuple[str, ...]
    args: tuple["Term", ...]
    location: Location
    infix: bool = False


@dataclass(slots=True, eq=False)
class Comprehension:
    kind: Literal["array", "set", "object"]
    key: "Term | None"
    value: "Term"
    body: "Body"
    location: Location


@dataclass(slots=True, eq=False)
class TemplateString:
    """`$"a{b}"`: literal text, and the expressions between braces."""

    parts: tuple["str | Expr", ...]
    location: Location


Term: TypeAlias = (
    Constant | Var | Ref | ArrayTerm | SetTerm | ObjectTerm | Call | Comprehension | TemplateString
)


@dataclass(slots=True, eq=False)
class Unify:
    """`left = right`, or `left := right` if `declares`."""

    left: Term
    right: Term
    declares: bool = False


@dataclass(slots=True, eq=False)
class SomeDecl:
    """`some x, y`"""

    names: tuple[Var, ...]


@dataclass(slots=True, eq=False)
class SomeIn:
    """`some key, value in domain`"""

    key: Term | None
    value: Term
    domain: Term


@dataclass(slots=True, eq=False)
class Every:
    key: Var | None
    value: Var
    domain: Term
    body: "Body"


@dataclass(slots=True, eq=False)
class NotBody:
    """`not expr` or `not { body }` under `import future.keywords.not`, which covers operands."""

    body: "Body"
    braced: bool


Form: TypeAlias = Term | Unify | SomeDecl | SomeIn | Every | NotBody


@dataclass(slots=True, eq=False)
class With:
    target: Term
    value: Term
    location: Location


@dataclass(slots=True, eq=False)
class Expr:
    """One line of a body. `negated` is the classic `not`, which does not cover operands."""

    form: Form
    location: Location
    negated: bool = False
    withs: tuple[With, ...] = ()


Body: TypeAlias = tuple[Expr, ...]


@dataclass(slots=True, eq=False)
class Annotation:
    """A METADATA block, validated, as `rego.metadata.rule` returns it. `scope` is always set."""

    fields: Object
    location: Location


@dataclass(slots=True, eq=False)
class Branch:
    """A body and what it yields: the rule's value (`true` if omitted), or a member of its set."""

    value: Term
    body: Body  # empty if omitted
    location: Location
    assigns: bool = False  # written with `:=`


@dataclass(slots=True, eq=False)
class Rule:
    """One definition. `p.q[x] contains y` has the name "p" and the path ("q", x).

    v0's `p[x] { ... }` is read as `p contains x`, and each of its chained bodies as a rule.
    """

    name: str
    path: tuple[Term, ...]
    args: tuple[Term, ...] | None  # None unless written with parentheses
    branches: tuple[Branch, ...]  # the rule, then each `else`
    location: Location  # the whole definition
    head_location: Location
    contains: bool = False
    default: bool = False
    assigns: bool = False  # written with `:=`
    annotations: tuple[Annotation, ...] = ()


@dataclass(slots=True, eq=False)
class Import:
    path: tuple[str, ...]  # from its root: ("data", "lib"), ("future", "keywords", "in")
    alias: str | None
    location: Location


@dataclass(slots=True, eq=False)
class Module:
    package: tuple[str, ...]  # without the leading "data"
    imports: tuple[Import, ...]
    rules: tuple[Rule, ...]
    version: RegoVersion  # the grammar that read it
    location: Location  # the package line
    annotations: tuple[Annotation, ...] = ()  # those above the package line
    comments: tuple[Location, ...] = ()  # each from its `#` to the end of the line
