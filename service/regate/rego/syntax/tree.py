"""Questions about syntax trees. Nothing here recurses: `1 + 1 + ...` is a tree of any depth."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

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
    if isinstance(head, nodes.Ref):
        return static_path(head.head, head.path)
    names = [
        step.value for step in path if isinstance(step, nodes.Constant) and type(step.value) is str
    ]
    return (head.name, *names) if isinstance(head, nodes.Var) and len(names) == len(path) else None


def walk(roots: Iterable[Node], *, comprehensions: bool = True) -> Iterator[Node]:
    """The nodes and all below them, in source order."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if comprehensions or not isinstance(node, nodes.Comprehension):
            pending += reversed(children(node))


def children(node: Node) -> Sequence[Node]:
    match node:
        case nodes.Constant() | nodes.Var():
            return ()
        case nodes.Ref():
            return (node.head, *node.path)
        case nodes.Call():
            return node.args
        case nodes.Expr():
            return (node.form, *(part for each in node.withs for part in (each.target, each.value)))
        case nodes.Unify():
            return (node.left, node.right)
        case nodes.ArrayTerm() | nodes.SetTerm():
            return node.items
        case nodes.ObjectTerm():
            return [part for entry in node.entries for part in entry]
        case nodes.Comprehension():
            return (*filter(None, [node.key]), node.value, *node.body)
        case nodes.TemplateString():
            return [part for part in node.parts if isinstance(part, nodes.Expr)]
        case nodes.SomeDecl():
            return node.names
        case nodes.SomeIn():
            return (*filter(None, [node.key]), node.value, node.domain)
        case nodes.Every():
            return (*filter(None, [node.key]), node.value, node.domain, *node.body)
        case nodes.NotBody():
            return node.body
        case nodes.Rule():
            parts: list[Node] = [*node.path, *(node.args or ())]
            for branch in node.branches:
                parts += (branch.value, *branch.body)
            return parts
