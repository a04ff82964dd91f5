"""Built-ins that are one Python operation when their operands have the usual types."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from regate.rego import ir
from regate.rego.codegen.syntax import GE, GT, IN, Syntax
from regate.rego.values.model import TYPE_NAMES

Types = tuple[type, ...] | None
Maker = Callable[..., ast.expr]  # takes the `Syntax`, then the operands


class InlineForm(NamedTuple):
    operand_types: tuple[Types, ...]
    make: Maker

    @property
    def builds_a_set(self) -> bool:
        """Unlike the rest, that takes time and memory in proportion to the operands."""
        return self.operand_types == (_SET, _SET)

    def fill(self, syntax: Syntax, operands: Sequence[ir.Operand]) -> ast.expr:
        return self.make(syntax, *map(syntax.load, operands))


def _comparison(operator: ast.cmpop) -> list[InlineForm]:
    def make(syntax: Syntax, left: ast.expr, right: ast.expr) -> ast.expr:
        return syntax.compare(left, operator, right)

    return [InlineForm((_INT, _INT), make), InlineForm((_STRING, _STRING), make)]


def _binary(operator: type[ast.operator], *kinds: Types) -> list[InlineForm]:
    def make(syntax: Syntax, left: ast.expr, right: ast.expr) -> ast.expr:
        return ast.BinOp(left, operator(), right, **syntax.at)

    return [InlineForm((kind, kind), make) for kind in kinds]


def _method(name: str, *operand_types: Types) -> list[InlineForm]:
    return [
        InlineForm(operand_types, lambda syntax, owner, *args: syntax.method(owner, name, *args))
    ]


def _type_test(name: str) -> list[InlineForm]:
    kinds = frozenset(kind for kind in TYPE_NAMES if TYPE_NAMES[kind] == name)

    def make(syntax: Syntax, value: ast.expr) -> ast.expr:
        return syntax.compare(syntax.call("type", value), IN, syntax.constant(kinds))

    return [InlineForm((tuple(TYPE_NAMES),), make)]


_INT, _STRING, _SET = (int,), (str,), (frozenset,)
_FORMS: dict[str, list[InlineForm]] = {
    "and": _binary(ast.BitAnd, _SET),
    "contains": [InlineForm((_STRING, _STRING), lambda s, text, part: s.compare(part, IN, text))],
    "count": [InlineForm(((list, dict, frozenset, str),), lambda s, sized: s.call("len", sized))],
    "endswith": _method("endswith", _STRING, _STRING),
    "gt": _comparison(GT),
    "gte": _comparison(GE),
    "internal.member_2": [
        InlineForm((_STRING, (list, frozenset)), lambda s, item, of: s.compare(item, IN, of))
    ],
    "lt": _comparison(ast.Lt()),
    "lte": _comparison(ast.LtE()),
    "minus": _binary(ast.Sub, _INT, _SET),
    "object.get": _method("get", (dict,), _STRING, None),
    "or": _binary(ast.BitOr, _SET),
    "plus": _binary(ast.Add, _INT),
    "startswith": _method("startswith", _STRING, _STRING),
    "trim_prefix": _method("removeprefix", _STRING, _STRING),
    "trim_suffix": _method("removesuffix", _STRING, _STRING),
    **{f"is_{name}": _type_test(name) for name in set(TYPE_NAMES.values())},
}
INLINE_BUILTINS = frozenset({*_FORMS, "equal", "neq"})


def inline_form(name: str, operands: Sequence[ir.Operand]) -> InlineForm | None:
    """The first form of the built-in that the operands might fit."""
    for form in _FORMS.get(name, ()):
        if all(map(_might_fit, operands, form.operand_types)):
            return form
    return None


def _might_fit(operand: ir.Operand, wanted: Types) -> bool:
    known = ir.types_of(operand)
    return known is None or wanted is None or not known.isdisjoint(wanted)
