"""Nodes of the syntax tree, as the parser would make them."""

from regate.compat.limits import paced
from regate.rego.location import NOWHERE
from regate.rego.syntax import nodes
from regate.rego.values import Value, sorted_items, sorted_members


def unify(left: nodes.Term, right: nodes.Term) -> nodes.Expr:
    return nodes.Expr(nodes.Unify(left, right), NOWHERE)


def wildcard() -> nodes.Var:
    return nodes.Var("_", NOWHERE)


def literal(value: Value) -> nodes.Term:
    """Only a scalar is a `Constant`."""
    if type(value) is list:
        return collection("array", tuple(map(literal, paced(value))))
    if type(value) is frozenset:
        return collection("set", tuple(map(literal, paced(sorted_members(value)))))
    if type(value) is dict:
        parts = [literal(part) for entry in paced(sorted_items(value)) for part in entry]
        return collection("object", tuple(parts))
    return nodes.Constant(value, NOWHERE)


def collection(kind: str, items: tuple[nodes.Term, ...]) -> nodes.Term:
    if kind == "object":
        return nodes.ObjectTerm(tuple(zip(items[::2], items[1::2], strict=True)), NOWHERE)
    return (nodes.ArrayTerm if kind == "array" else nodes.SetTerm)(items, NOWHERE)


def untyped(term: nodes.Term) -> nodes.Term:
    """The same value, of which the type checker knows nothing."""
    return nodes.Call(("object", "get"), (literal({}), literal(0), term), NOWHERE)
