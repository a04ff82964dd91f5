"""Questions about syntax trees. Nothing here recurses: `1 + 1 + ...` is a tree of any depth."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from regate.rego.syntax.nodes import (
    ArrayTerm,
    Call,
    Comprehension,
    Constant,
    Every,
    Expr,
    Form,
    NotBody,
    ObjectTerm,
    Ref,
    Rule,
    SetTerm,
    SomeDecl,
    SomeIn,
    TemplateString,
    Term,
    Unify,
    Var,
)
from regate.rego.values import type_name

Node: TypeAlias = Form | Expr | Rule

_DESCRIPTIONS = {
    Var: "var",
    Ref: "ref",
    Call: "call",
    ArrayTerm: "array",
    SetTerm: "set",
    ObjectTerm: "object",
    TemplateString: "templatestring",
}


def describe(term: Term) -> str:
    """What OPA calls this kind of term."""
    if isinstance(term, Constant):
        return type_name(term.value)
    if isinstance(term, Comprehension):
        return f"{term.kind}comprehension"
    return _DESCRIPTIONS[type(term)]


def static_path(head: Term, path: Sequence[Term] = ()) -> tuple[str, ...] | None:
    """The names in `a.b["c"]`, or None if a part is anything but a name."""
    if isinstance(head, Ref):
        return static_path(head.head, head.path)
    names = [step.value for step in path if isinstance(step, Constant) and type(step.value) is str]
    return (head.name, *names) if isinstance(head, Var) and len(names) == len(path) else None


def walk(roots: Iterable[Node], *, comprehensions: bool = True) -> Iterator[Node]:
    """The nodes and all below them, in source order."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if comprehensions or not isinstance(node, Comprehension):
            pending += reversed(children(node))


def children(node: Node) -> Sequence[Node]:
    match node:
        case Constant() | Var():
            return ()
        case Ref():
            return (node.head, *node.path)
        case Call():
            return node.args
        case Expr():
            return (node.form, *(part for each in node.withs for part in (each.target, each.value)))
        case Unify():
            return (node.left, node.right)
        case ArrayTerm() | SetTerm():
            return node.items
        case ObjectTerm():
            return [part for entry in node.entries for part in entry]
        case Comprehension():
            return (*filter(None, [node.key]), node.value, *node.body)
        case TemplateString():
            return [part for part in node.parts if isinstance(part, Expr)]
        case SomeDecl():
            return node.names
        case SomeIn():
            return (*filter(None, [node.key]), node.value, node.domain)
        case Every():
            return (*filter(None, [node.key]), node.value, node.domain, *node.body)
        case NotBody():
            return node.body
        case Rule():
            parts: list[Node] = [*node.path, *(node.args or ())]
            for branch in node.branches:
                parts += (branch.value, *branch.body)
            return parts
