"""Questions about syntax trees. Nothing here recurses: `1 + 1 + ...` is a tree of any depth."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, TypeAlias

from regate.rego.syntax import nodes
from regate.rego.values import type_name

Node: TypeAlias = nodes.Form | nodes.Expr | nodes.Rule

_DESCRIPTIONS = {
    nodes.Var: "var",
    nodes.Ref: "ref",
    nodes.Call: "call",
    nodes.ArrayTerm: "array",
    nodes.SetTerm: "set",
    nodes.ObjectTerm: "object",
    nodes.TemplateString: "templatestring",
}


def describe(term: nodes.Term) -> str:
    """What OPA calls this kind of term."""
    if isinstance(term, nodes.Constant):
        return type_name(term.value)
    if isinstance(term, nodes.Comprehension):
        return f"{term.kind}comprehension"
    return _DESCRIPTIONS[type(term)]


def static_path(head: nodes.Term, path: Sequence[nodes.Term] = ()) -> tuple[str, ...] | None:
    """The names in `a.b["c"]`, or None if a part is anything but a name."""
    if type(head) is not nodes.Var:
        return static_path(head.head, head.path) if type(head) is nodes.Ref else None
    names = [head.name]
    for step in path:
        if not (isinstance(step, nodes.Constant) and type(step.value) is str):
            return None
        names.append(step.value)
    return tuple(names)


def is_unconditional(body: nodes.Body) -> bool:
    """Whether the body is left out, or is just `true`."""
    match body:
        case (nodes.Expr(form=nodes.Constant(value=True), negated=False, withs=()),):
            return True
    return not body


def annotations_in(module: nodes.Module) -> list[nodes.Annotation]:
    """The METADATA blocks of the package, and then those of the rules."""
    return [*module.annotations, *(block for rule in module.rules for block in rule.annotations)]


def walk(roots: Iterable[Node], *, comprehensions: bool = True) -> Iterator[Node]:
    """The nodes and all below them, in source order."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        kind = type(node)
        if kind is nodes.Var or kind is nodes.Constant:
            continue
        if comprehensions or not isinstance(node, nodes.Comprehension):
            pending += _CHILDREN[kind](node)[::-1]


def children(node: Node) -> Sequence[Node]:
    return _CHILDREN[type(node)](node)


def _of_expr(expr: nodes.Expr) -> Sequence[Node]:
    parts: list[Node] = [expr.form]
    for modifier in expr.withs:
        parts += (modifier.target, modifier.value)
    return parts


def _of_rule(rule: nodes.Rule) -> Sequence[Node]:
    parts: list[Node] = [*rule.path, *(rule.args or ())]
    for branch in rule.branches:
        parts += (branch.value, *branch.body)
    return parts


def _keyed(node: nodes.Comprehension | nodes.SomeIn | nodes.Every) -> tuple[Node, ...]:
    return (node.key, node.value) if node.key else (node.value,)


_CHILDREN: dict[type, Callable[[Any], Sequence[Node]]] = {
    nodes.Constant: lambda _: (),
    nodes.FunctionName: lambda _: (),
    nodes.Var: lambda _: (),
    nodes.Ref: lambda ref: (ref.head, *ref.path),
    nodes.Call: attrgetter("args"),
    nodes.ArrayTerm: attrgetter("items"),
    nodes.SetTerm: attrgetter("items"),
    nodes.ObjectTerm: lambda term: list(chain.from_iterable(term.entries)),
    nodes.Comprehension: lambda term: _keyed(term) + term.body,
    nodes.Interpolation: lambda term: _keyed(term) + term.body,
    nodes.TemplateString: lambda term: [part for part in term.parts if type(part) is not str],
    nodes.Unify: attrgetter("left", "right"),
    nodes.SomeDecl: attrgetter("names"),
    nodes.SomeIn: lambda form: (*_keyed(form), form.domain),
    nodes.Every: lambda form: (*_keyed(form), form.domain, *form.body),
    nodes.NotBody: attrgetter("body"),
    nodes.Expr: _of_expr,
    nodes.Rule: _of_rule,
}
