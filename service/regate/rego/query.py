"""Ad hoc queries, compiled against a program."""

from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from msgspec import Struct
from msgspec.structs import replace

from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.pipeline import Analysis, analyse_query
from regate.rego.analysis.terms import scan, written_name
from regate.rego.location import NOWHERE, Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import walk
from regate.rego.values import Array, Value


class Solution(NamedTuple):
    bindings: dict[str, Value]
    expressions: list[tuple[Location, Value]]


class QueryText(Struct, frozen=True):
    """A parsed query. With `report_false`, a lone expression that is `false` is a solution."""

    body: nodes.Body
    package: tuple[str, ...] = ()
    imports: Sequence[nodes.Import] = ()
    report_false: bool = False
    key: object = None  # all that it was parsed from


class Row(Struct):
    """What a query gives for each solution: its variables, and then its expressions' values."""

    variables: list[str]
    captures: dict[int, str]  # by the position of the expression
    places: list[Location]  # of all the expressions

    def solution(self, row: Array) -> Solution:
        bindings = dict(zip(map(written_name, self.variables), row, strict=False))
        values = dict(zip(self.captures, row[len(self.variables) :], strict=True))
        return Solution(bindings, [(at, values.get(i, True)) for i, at in enumerate(self.places)])


class Query:
    def __init__(self, analysis: Analysis, text: QueryText) -> None:
        namespace = Namespace(analysis.tree, analysis.builtins, text.package, text.imports)
        self.keeps_false = text.report_false and len(text.body) == 1 and not _iterates(text.body[0])
        captures: dict[int, str] = {}
        body: list[nodes.Expr] = []
        for index, expr in enumerate(text.body):
            form = expr.form
            if not expr.negated and _gives_value(form, namespace):
                value = nodes.Var(captures.setdefault(index, f"#value{index}"), expr.location)
                body.append(replace(expr, form=nodes.Unify(value, form)))
                body += [] if self.keeps_false else [nodes.Expr(value, expr.location)]
            else:
                body.append(expr)
        self.body, self.usage = analyse_query(analysis, tuple(body), text.package, text.imports)
        variables = named_variables(self.body)
        self.row = Row(variables, captures, [expr.location for expr in text.body])
        self.results = [*variables, *captures.values()]
        self.location = text.body[0].location if text.body else NOWHERE


def named_variables(body: nodes.Body) -> list[str]:
    """Those of an analysed query that its solutions report."""
    names = dict.fromkeys(variable.name for variable in scan(body)[0])
    return [name for name in names if written_name(name) not in ("", "_")]


def _gives_value(form: nodes.Form, namespace: Namespace) -> TypeGuard[nodes.Term]:
    if isinstance(form, nodes.Call):
        return len(form.args) == namespace.arity(namespace.function_name(form.name))
    return isinstance(form, nodes.Term)


def _iterates(expr: nodes.Expr) -> bool:
    return any(
        isinstance(step, nodes.Var)
        for node in walk([expr], comprehensions=False)
        if isinstance(node, nodes.Ref)
        for step in node.path
    )
