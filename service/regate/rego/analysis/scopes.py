"""Declarations of local variables, and the errors in them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from regate.rego.analysis.terms import pattern_vars
from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.syntax.nodes import Body, SomeDecl, SomeIn, Unify, Var


class Origin(Enum):
    """How a name entered a scope. The value is the complaint if it is declared again."""

    ARGUMENT = "arg {} redeclared"
    ASSIGNED = "var {} assigned above"
    DECLARED = "var {} declared above"  # by `some x` or `every`
    ITERATED = "var {} declared above "  # by `some x in`
    REFERENCED = "var {} referenced above"


@dataclass
class Declaration:
    variable: Var  # under its unique name
    origin: Origin
    used: bool = False


@dataclass
class Scope:
    """One body. A name that it declares anywhere hides a rule throughout."""

    hidden: set[str]
    declarations: dict[str, Declaration] = field(default_factory=dict)

    @classmethod
    def of(cls, body: Body) -> "Scope":
        return cls({variable.name for variable in _declared_in(body)})

    def unused(self, *, strict: bool) -> Iterator[RegoError]:
        for name, declaration in self.declarations.items():
            if declaration.used:
                continue
            location = declaration.variable.location
            if declaration.origin is Origin.DECLARED:
                yield RegoError(COMPILE_ERROR, f"declared var {name} unused", location)
            elif strict and declaration.origin is Origin.ASSIGNED:
                yield RegoError(COMPILE_ERROR, f"assigned var {name} unused", location)


def _declared_in(body: Body) -> Iterator[Var]:
    for expr in body:
        match expr.form:
            case Unify(left=left, declares=True):
                yield from pattern_vars(left)
            case SomeDecl(names=names):
                yield from names
            case SomeIn(key=key, value=value):
                yield from pattern_vars(key) if key else ()
                yield from pattern_vars(value)
