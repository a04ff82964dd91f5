"""Prepares constant operands ahead of time: patterns, format strings and lists to search."""

from collections.abc import Callable
from contextlib import suppress

from regate.compat.errors import CompatError
from regate.compat.glob import compile_glob
from regate.compat.regex import compile_matcher
from regate.rego.builtins.globs import checked_delimiters
from regate.rego.builtins.sprintf import compile_format
from regate.rego.optimise.plans import all_steps
from regate.rego.planning.steps import Apply, Const, Procedure
from regate.rego.values import Value, make_set


def prepare_constants(procedure: Procedure) -> None:
    for step in all_steps([procedure.result]):
        if type(step) is Apply:
            # A bad pattern stays, to fail when and if it is used.
            with suppress(CompatError):
                step.prepared = Const(prepared) if (prepared := _prepared(step)) else None
            _search_a_set(step)


def _prepared(step: Apply) -> Callable[[Value], Value] | None:
    match step.builtin.name, step.args:
        case "sprintf", (Const(value=str(template)), _):
            return compile_format(template)
        case "regex.match" | "re_match", (Const(value=str(pattern)), _):
            return compile_matcher(pattern)
        case "glob.match", (Const(value=str(pattern)), Const(value=None | list() as delimiters), _):
            return compile_glob(pattern, checked_delimiters(delimiters))
    return None


def _search_a_set(step: Apply) -> None:
    match step.builtin.name, step.args:
        case "internal.member_2", (item, Const(value=list(items))):
            step.args = (item, Const(make_set(items)))
