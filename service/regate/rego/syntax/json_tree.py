"""A Rego v1 module as OPA's JSON syntax tree."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from typing import Any

from regate.compat.limits import check_time
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.terms import MEMBER, MEMBER_WITH_KEY
from regate.rego.syntax.tree import Node, annotations_in, describe, walk
from regate.rego.values import Array, Object, Value, order_key, type_name

# The order in which OPA sorts the members of a set, and the keys of an object.
TYPE_ORDER = [
    *("null", "boolean", "number", "string", "templatestring", "var", "ref", "array", "object"),
    *("set", "arraycomprehension", "objectcomprehension", "setcomprehension", "call"),
]


def json_tree(module: nodes.Module, writer: "TreeWriter | None" = None) -> Object:
    writer = writer or TreeWriter()
    return _present(
        package={"path": path_json(("data", *module.package))},
        imports=[_import(each) for each in module.imports],
        rules=[writer.rule(rule) for rule in module.rules],
        comments=[_comment(each) for each in module.comments],
    )


def annotated_json_tree(module: nodes.Module, writer: "TreeWriter | None" = None) -> Object:
    """With the METADATA blocks."""
    tree = json_tree(module, writer)
    for rule, written in zip(module.rules, tree.get("rules", ()), strict=True):
        written |= _present(annotations=list(map(annotation_json, rule.annotations)))
    return tree | _present(annotations=list(map(annotation_json, annotations_in(module))))


def annotation_json(annotation: nodes.Annotation) -> Object:
    schemas = [
        {name: part if name == "definition" else path_json(part) for name, part in each.items()}
        for each in annotation.fields.get("schemas", ())
    ]
    return annotation.fields | _present(schemas=schemas)


class TreeWriter:
    """Writes rules in source order, because each `_` is numbered in that order."""

    def __init__(self) -> None:
        self._numbers = count()
        self._wildcards: dict[nodes.Var, str] = {}

    def _number_wildcards(self, roots: Iterable[Node]) -> None:
        for node in walk(roots):
            if isinstance(node, nodes.Var) and node.name == "_":
                self._wildcards[node] = f"${next(self._numbers)}"

    def rule(self, rule: nodes.Rule) -> Object:
        bare_args = [arg for arg in rule.args or () if isinstance(arg, nodes.Var)]
        chained = rule.location.start > rule.head_location.end
        written = []
        for index, branch in enumerate(rule.branches):
            if chained:
                self._number_wildcards([*branch.body, *bare_args])
            else:
                head = bare_args if index else [*rule.path, *(rule.args or ())]
                self._number_wildcards([*head, branch.value, *branch.body])
            body = self.body(branch.body) or [{"index": 0, "terms": typed("boolean", True)}]
            written.append(_present(head=self._head(rule, branch), body=body, default=rule.default))
        for earlier, later in pairwise(written):
            earlier["else"] = later
        return written[0]

    def _head(self, rule: nodes.Rule, branch: nodes.Branch) -> Object:
        named, key = not rule.path, branch.value if rule.contains else None
        if len(rule.path) == 1 and not rule.contains and not rule.default:
            # OPA keeps `name` and `key` on `p[x]` for readers of its older trees.
            [step], first = rule.path, rule.branches[0]
            if first.body:
                named = bool(rule.args) or first.value.location != rule.head_location
                key = (
                    step
                    if any(isinstance(node, nodes.Var | nodes.Ref) for node in walk([step]))
                    else None
                )
            else:
                named, key = rule.args is None, step if rule.args is None else None
        return _present(
            name=named and rule.name,
            ref=[typed("var", rule.name), *self._terms(rule.path)],
            args=self._terms(rule.args or ()),
            key=key and not rule.args and self.term(key),
            value=not rule.contains and self.term(branch.value),
            assign=branch.assigns,
        )

    def query(self, body: nodes.Body) -> Array:
        self._number_wildcards(body)
        return self.body(body)

    def body(self, body: nodes.Body) -> Array:
        return [self.expr(expr, index) for index, expr in enumerate(body)]

    def expr(self, expr: nodes.Expr, index: int) -> Object:
        withs = [{"target": self.term(w.target), "value": self.term(w.value)} for w in expr.withs]
        fields = {"terms": self.form(expr.form), "negated": expr.negated, "with": withs}
        return {"index": index, **_present(**fields)}

    def form(self, form: nodes.Form) -> Value:
        match form:
            case nodes.Call():
                return self.call(form.name, form.args)
            case nodes.Unify():
                return self.call(["assign" if form.declares else "eq"], [form.left, form.right])
            case nodes.SomeDecl():
                return {"symbols": [self.var(name) for name in form.names]}
            case nodes.SomeIn():
                operands = [*filter(None, [form.key]), form.value, form.domain]
                call = self.call(MEMBER_WITH_KEY if form.key else MEMBER, operands)
                return {"symbols": [typed("call", call)]}
            case nodes.Every():
                return {
                    "key": form.key and self.var(form.key),
                    "value": self.var(form.value),
                    "domain": self.term(form.domain),
                    "body": self.body(form.body),
                }
            case nodes.NotBody():
                return {"type": "not", "body": self.body(form.body), "explicit_body": form.braced}
        return self.term(form)

    def term(self, term: nodes.Term) -> Object:
        check_time()
        if isinstance(term, nodes.Var):
            var = self.var(term)
            return typed("ref", [var]) if term.name in nodes.ROOTS else var
        return typed(describe(term), self._content(term))

    def _content(self, term: nodes.Term) -> Value:
        match term:
            case nodes.Constant():
                return {} if term.value is None else term.value
            case nodes.Ref():
                head = (
                    self.var(term.head)
                    if isinstance(term.head, nodes.Var)
                    else self.term(term.head)
                )
                return [head, *self._terms(term.path)]
            case nodes.Call():
                return self.call(term.name, term.args)
            case nodes.ArrayTerm():
                return self._terms(term.items)
            case nodes.SetTerm():
                members = {_order(member): member for member in self._terms(term.items)[::-1]}
                return [members[order] for order in sorted(members)]
            case nodes.ObjectTerm():
                return sorted(map(self._terms, term.entries), key=lambda pair: _order(pair[0]))
            case nodes.Comprehension(key=None):
                return {"term": self.term(term.value), "body": self.body(term.body)}
            case nodes.Comprehension(key=key) if key:
                pair = {"key": self.term(key), "value": self.term(term.value)}
                return {**pair, "body": self.body(term.body)}
            case nodes.TemplateString():
                parts = [self._template_part(part) for part in term.parts] or None
                return {"parts": parts, "multi_line": term.location.text[1] == "`"}

    def _template_part(self, part: str | nodes.Expr) -> Object:
        if isinstance(part, str):
            return typed("string", part)
        return self.term(part.form) if isinstance(part.form, nodes.Constant) else self.expr(part, 0)

    def var(self, var: nodes.Var) -> Object:
        return typed("var", self._wildcards.get(var, var.name))

    def _terms(self, terms: Iterable[nodes.Term]) -> Array:
        return [self.term(term) for term in terms]

    def call(self, name: Sequence[str], operands: Iterable[nodes.Term]) -> Array:
        return [typed("ref", path_json(name)), *self._terms(operands)]


def typed(kind: str, value: Value) -> Object:
    return {"type": kind, "value": value}


def _present(**fields: Value) -> Object:
    return {name: value for name, value in fields.items() if value}


def path_json(path: Sequence[Value]) -> Array:
    """A ref of a name and constant keys."""
    return [typed("var", path[0]), *(typed(type_name(key), key) for key in path[1:])]


def _import(statement: nodes.Import) -> Object:
    return _present(path=typed("ref", path_json(statement.path)), alias=statement.alias)


def _comment(comment: Location) -> Object:
    text = b64encode(comment.text[1:].encode()).decode()
    return {"Location": comment.as_json(), "Text": text or None}


def _order(term: Object) -> tuple[Any, ...]:
    kind, value = term["type"], term["value"]
    if kind == "object":
        return (TYPE_ORDER.index(kind), *(_order(part) for pair in value for part in pair))
    if type_name(value) == "array":
        return (TYPE_ORDER.index(kind), *map(_order, value))
    return (TYPE_ORDER.index(kind), order_key(value))
