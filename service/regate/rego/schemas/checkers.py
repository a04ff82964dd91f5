"""Checks of a body that go further than those made when a policy is loaded."""

from regate.rego.analysis.terms import PRINT
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import children
from regate.rego.typecheck.bodies import BodyChecker, Variables
from regate.rego.typecheck.types import (
    ANY,
    Record,
    Type,
    element_type,
    key_type,
    outline,
    select,
    union,
)
from regate.rego.values import rego_text


class PrintChecker(BodyChecker):
    """Also checks the operands of `print`, as OPA's commands do."""

    def _call(self, call: nodes.Call) -> Type:
        if call.name == PRINT:
            for operand in children(call.args[0]):
                if isinstance(operand, nodes.Comprehension):
                    self._comprehension(operand)
        return super()._call(call)


class ThoroughChecker(PrintChecker):
    """For inputs that Regate makes itself. Unlike OPA, it follows `every` and `object.get`."""

    def _check_lightly(self, expr: nodes.Expr) -> None:
        form, inner = expr.form, Variables(self._variables)
        assert isinstance(form, nodes.Every | nodes.NotBody)
        if isinstance(form, nodes.Every):
            domain = inner.type_of(form.domain)
            inner.match(form.value, element_type(domain) or ANY)
            if form.key:
                inner.match(form.key, key_type(domain) or ANY)
        type(self)(self._documents, inner, self._errors).check(form.body)
        self._variables.settle([expr])

    def _call(self, call: nodes.Call) -> Type:
        result = super()._call(call)
        if call.name != ("object", "get") or not isinstance(path := call.args[1], nodes.Constant):
            return result
        kind = self._variables.type_of(call.args[0])
        for key in path.value if type(path.value) is list else [path.value]:
            if not (isinstance(kind, Record) and kind.is_partial):
                return result
            if not (found := select(kind, key)):
                hint = self._why(kind, nodes.Constant(key, path.location))
                self._fail(f"object.get: undefined key {rego_text(key)}", path.location, hint)
                return result
            kind = found
        default = call.args[2]
        fallback = self._variables.type_of(default)
        is_empty = isinstance(default, nodes.Constant) and not default.value
        return kind if is_empty and fallback is outline(kind) else union([kind, fallback])
