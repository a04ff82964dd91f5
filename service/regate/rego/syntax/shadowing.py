"""Names that hide an import, `input` or `data`. Rego v0 allows them, and v1 does not."""

import re
from collections.abc import Iterator

from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.syntax.nodes import ROOTS, Module, Rule, Term, Unify, Var
from regate.rego.syntax.tree import walk

_ROOT_ASSIGNED = re.compile(r"(?:input|data)[\s)]*(?::=|#)")


def shadowing_errors(module: Module) -> Iterator[RegoError]:
    imported: dict[str, str] = {}
    for each in module.imports:
        if (name := each.name) in imported:
            message = f"import must not shadow import {imported[name]}"
            yield RegoError(COMPILE_ERROR, message, each.location)
        imported[name] = ".".join(each.path)
    may_assign = _ROOT_ASSIGNED.search(module.location.source.text)  # far quicker than a walk
    for node in walk(module.rules) if may_assign else module.rules:
        if type(node) is Unify and node.declares:
            yield from _root_error("variables", node.left)
        elif type(node) is Rule:
            if node.name in ROOTS:
                yield from _root_error("rules", Var(node.name, node.head_location))
            for arg in node.args or ():
                yield from _root_error("args", arg)


def _root_error(what: str, term: Term) -> Iterator[RegoError]:
    if isinstance(term, Var) and term.name in ROOTS:
        message = f"{what} must not shadow {term.name}"
        yield RegoError(COMPILE_ERROR, message, term.location, "use a different name")
