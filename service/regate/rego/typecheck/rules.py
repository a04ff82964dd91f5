"""Checks each rule after those that it uses, and records its type for those that use it."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from regate.rego.analysis.tree import Kind, Path, RuleNode
from regate.rego.errors import RegoError, raise_all
from regate.rego.syntax.nodes import Body, Branch, Constant, Rule
from regate.rego.typecheck.bodies import BodyChecker, Variables
from regate.rego.typecheck.documents import DocumentTypes, Signature
from regate.rego.typecheck.types import ANY, Type, object_of, set_of, union


class _Head(Struct):
    args: tuple[Type, ...]
    value: Type  # of the function's result, or else of the whole document


def check_types(
    order: Iterable[RuleNode],
    documents: DocumentTypes,
    known: Mapping[Path, Type | Signature],
    *,
    variables_of: Callable[[Branch], Variables] = lambda _: Variables(),
    checker: type[BodyChecker] = BodyChecker,
) -> None:
    """Declares each node's type in `documents`, and raises every type error at once.

    `order` has each analysed node after all that it uses. `variables_of` gives what is known at
    the start of a body.
    """
    errors: list[RegoError] = []
    for node in order:
        if node.path in known and not node.children:
            documents.declare(node.path, known[node.path])
            continue
        known_errors = len(errors)
        heads = []
        for rule in node.rules:
            for branch in rule.branches:
                variables = variables_of(branch)
                checker(documents, variables, errors).check(branch.body)
                heads.append(_head(rule, branch, variables))
        # A faulty rule stays `any`, and so does one that merges with rules below it.
        if len(errors) > known_errors or node.children:
            continue
        value = union(head.value for head in heads)
        if node.kind is Kind.FUNCTION:
            args = tuple(map(union, zip(*(head.args for head in heads), strict=True)))
            documents.declare(node.path, Signature(args, value))
        else:
            documents.declare(node.path, value)
    raise_all(errors)


def check_query_types(body: Body, documents: DocumentTypes) -> None:
    errors: list[RegoError] = []
    BodyChecker(documents, Variables(), errors).check(body)
    raise_all(errors)


def _head(rule: Rule, branch: Branch, variables: Variables) -> _Head:
    value = variables.type_of(branch.value)
    if rule.contains:
        value = set_of(value)
    for key in reversed(rule.path):
        value = object_of(variables.type_of(key), value)
    if rule.path and isinstance(rule.path[0], Constant):
        value = ANY
    return _Head(tuple(map(variables.type_of, rule.args or ())), value)
