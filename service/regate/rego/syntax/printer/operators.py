"""The calls that are written as operators, and where those need parentheses."""

from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import OPERATOR_NAMES
from regate.rego.syntax.terms import MEMBER, MEMBER_WITH_KEY, PRECEDENCE

MARKS: dict[tuple[str, ...], str] = {(OPERATOR_NAMES[mark],): mark for mark in PRECEDENCE}
MARKS |= {MEMBER: "in", MEMBER_WITH_KEY: "in"}
_UNIFIERS = (("eq",), ("assign",))


def operand_count(name: tuple[str, ...]) -> int:
    return 3 if name == MEMBER_WITH_KEY else 2


def mark_of(term: nodes.Form) -> str | None:
    if type(term) is nodes.Call and len(term.args) == operand_count(term.name):
        return MARKS.get(term.name)
    return None


def binds_looser(operand: nodes.Term, mark: str, *, on_right: bool) -> bool:
    """Whether an operand of that operator would come apart without parentheses."""
    if (inner := mark_of(operand)) is None:
        return False
    return PRECEDENCE.get(inner, 0) < PRECEDENCE.get(mark, 0) + on_right


def normal_form(form: nodes.Form, *, negated: bool) -> nodes.Form:
    """`eq(a, b)` as `a = b`, and `plus(a, b, c)` as `c = a + b`."""
    if type(form) is not nodes.Call:
        return form
    if form.name in _UNIFIERS and len(form.args) == 2:
        return nodes.Unify(*form.args, declares=form.name == ("assign",))
    # The `not` of `not c = a + b` would no longer cover the sum.
    if form.name in MARKS and len(form.args) == operand_count(form.name) + 1 and not negated:
        return nodes.Unify(form.args[-1], nodes.Call(form.name, form.args[:-1], form.location))
    return form
