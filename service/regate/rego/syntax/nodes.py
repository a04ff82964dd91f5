"""The syntax tree. Nodes are never changed once built, and compare by identity."""

from typing import Literal, TypeAlias, final

from msgspec import Struct

from regate.rego.location import Location
from regate.rego.values import Object, Value

RegoVersion: TypeAlias = Literal[0, 1]

ROOTS = frozenset({"input", "data"})  # the names of the root documents
# The paths of the imports that switch keywords on.
REGO_V1, FUTURE_KEYWORDS = ("rego", "v1"), ("future", "keywords")


class _Node(Struct, eq=False):
    """A struct is much quicker than a dataclass to define, to build and to copy.

    Its `isinstance` is slow to say no, so code that meets every node compares `type(node)`.
    """


class Constant(_Node):
    """A value. The parser makes these of scalars; analysis also of constant collections."""

    value: Value
    location: Location


@final
class Var(_Node):
    """A bare name, `input`, `data` and `_` included."""

    name: str
    location: Location


@final
class Ref(_Node):
    """`head.a[b]`, with at least one step. `.a` is the constant "a". The head is never a ref."""

    head: "Term"
    path: tuple["Term", ...]
    location: Location


class ArrayTerm(_Node):
    items: tuple["Term", ...]
    location: Location


class SetTerm(_Node):
    items: tuple["Term", ...]
    location: Location


class ObjectTerm(_Node):
    entries: tuple[tuple["Term", "Term"], ...]
    location: Location


class Call(_Node):
    """`a.b(x)` has the name ("a", "b"). An operator calls its built-in: `+` is ("plus",)."""

    name: tuple[str, ...]
    args: tuple["Term", ...]
    location: Location
    infix: bool = False


class Comprehension(_Node):
    kind: Literal["array", "set", "object"]
    key: "Term | None"
    value: "Term"
    body: "Body"
    location: Location


class FunctionName(Constant):
    """Made by analysis: a function on either side of `with`. The value is as in `Call.name`."""


class Interpolation(Comprehension):
    """Made by analysis: the set of values of an operand of `print` or a template string."""


class TemplateString(_Node):
    """`$"a{b}"`: literal text, and the expressions between braces."""

    parts: tuple["str | Expr", ...]
    location: Location


Term: TypeAlias = (
    Constant | Var | Ref | ArrayTerm | SetTerm | ObjectTerm | Call | Comprehension | TemplateString
)


@final
class Unify(_Node):
    """`left = right`, or `left := right` if `declares`."""

    left: Term
    right: Term
    declares: bool = False


@final
class SomeDecl(_Node):
    """`some x, y`"""

    names: tuple[Var, ...]


@final
class SomeIn(_Node):
    """`some key, value in domain`"""

    key: Term | None
    value: Term
    domain: Term


@final
class Every(_Node):
    key: Var | None
    value: Var
    domain: Term
    body: "Body"


@final
class NotBody(_Node):
    """`not expr` or `not { body }` under `import future.keywords.not`, which covers operands."""

    body: "Body"
    braced: bool


Form: TypeAlias = Term | Unify | SomeDecl | SomeIn | Every | NotBody


class With(_Node):
    target: Term
    value: Term
    location: Location


class Expr(_Node):
    """One line of a body. `negated` is the classic `not`, which does not cover operands."""

    form: Form
    location: Location
    negated: bool = False
    withs: tuple[With, ...] = ()


Body: TypeAlias = tuple[Expr, ...]


class Annotation(_Node):
    """A METADATA block, validated, as `rego.metadata.rule` returns it. `scope` is always set."""

    fields: Object
    location: Location
    compile: Object = {}  # for database filters. OPA does not show it to the policy


class Branch(_Node):
    """A body and what it yields: the rule's value (`true` if omitted), or a member of its set."""

    value: Term
    body: Body  # empty if omitted
    location: Location
    assigns: bool = False  # written with `:=`


class Rule(_Node):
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


class Import(_Node):
    path: tuple[str, ...]  # from its root: ("data", "lib"), ("future", "keywords", "in")
    alias: str | None
    location: Location

    @property
    def name(self) -> str:
        """The one that the module knows it by."""
        return self.alias or self.path[-1]


class Module(_Node):
    package: tuple[str, ...]  # without the leading "data"
    imports: tuple[Import, ...]
    rules: tuple[Rule, ...]
    version: RegoVersion  # the grammar that read it
    location: Location  # the package line
    annotations: tuple[Annotation, ...] = ()  # those above the package line
    comments: tuple[Location, ...] = ()  # each from its `#` to the end of the line

    @property
    def rule_names(self) -> frozenset[str]:
        return frozenset(rule.name for rule in self.rules)
