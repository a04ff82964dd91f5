"""Finds the built-ins that a policy uses and that its capabilities do not list."""

from collections.abc import Iterable, Iterator, Set

from regate.rego.analysis.metadata import METADATA_CALLS
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.usage import Usage
from regate.rego.builtins import BUILTINS
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.restrictions.capabilities import COMPILED_AWAY
from regate.rego.syntax.nodes import Call, Expr, FunctionName, Unify
from regate.rego.syntax.tree import Node, walk

_WRITTEN_AS = {
    "eq": "`=` and `:=`",
    "internal.member_2": "`in`",
    "internal.member_3": "`in`",
    "internal.print": "`print`",
    "internal.template_string": "a template string",
}


def unlisted_calls(analysis: Analysis, listed: Set[str]) -> Iterator[RegoError]:
    for module, analysed in analysis.modules.items():
        for written, (rule, usage) in zip(module.rules, analysed.rules, strict=True):
            yield from unlisted_calls_in([written], [rule], usage, listed)


def unlisted_calls_in(
    written: Iterable[Node], analysed: Iterable[Node], usage: Usage, listed: Set[str]
) -> Iterator[RegoError]:
    yield from _errors(usage.builtins.items(), listed)
    if usage.mocked:
        yield from _errors(_mocked(analysed), listed)
    if not COMPILED_AWAY.issubset(listed):
        yield from _errors(_compiled_away(written), listed)


def _errors(uses: Iterable[tuple[str, Location]], listed: Set[str]) -> Iterator[RegoError]:
    """As in OPA, a custom built-in need not be listed."""
    for name, location in uses:
        if name not in listed and (name in BUILTINS or name in COMPILED_AWAY):
            hint = "the capabilities do not list it"
            if name in _WRITTEN_AS:
                hint += f", and it stands for {_WRITTEN_AS[name]}"
            yield RegoError(TYPE_ERROR, f"undefined function {name}", location, hint)


def _compiled_away(written: Iterable[Node]) -> Iterator[tuple[str, Location]]:
    for node in walk(written):
        if type(node) is Expr and type(node.form) is Unify:
            yield "eq", node.location
        elif type(node) is Call and node.name in METADATA_CALLS:
            yield ".".join(node.name), node.location


def _mocked(analysed: Iterable[Node]) -> Iterator[tuple[str, Location]]:
    for node in walk(analysed):
        for modifier in node.withs if type(node) is Expr else ():
            if type(modifier.target) is FunctionName:
                yield ".".join(modifier.target.value), modifier.location
