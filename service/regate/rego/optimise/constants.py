"""Prepares constant operands ahead of time: patterns, format strings and lists to search."""

from collections.abc import Callable
from contextlib import suppress

from regate.rego.builtins.globs import compile_glob
from regate.rego.builtins.regex_engine import compile_matcher
from regate.rego.builtins.sprintf import compile_format
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.optimise.plans import all_steps
from regate.rego.planning.steps import Apply, Const, Procedure
from regate.rego.values import Value, make_set


def prepare_constants(procedure: Procedure) -> None:
    for step in all_steps([procedure.result]):
        if type(step) is Apply:
            # A bad pattern stays, to fail when and if it is used.
            with suppress(BuiltinError, RegoError):
                step.prepared = Const(prepared) if (prepared := _prepared(step)) else None
            _search_a_set(step)


def _prepared(step: Apply) -> Callable[[Value], Value] | None:
    match step.builtin.name, step.args:
        case "sprintf", (Const(value=str(template)), _):
            return compile_format(template)
        case "regex.match" | "re_match", (Const(value=str(pattern)), _):
            return compile_matcher(pattern)
        case "glob.match", (Const(value=str(pattern)), Const(value=None), _):
            return compile_glob(pattern, None)
        case "glob.match", (Const(value=str(pattern)), Const(value=list(delimiters)), _):
            if all(type(delimiter) is str for delimiter in delimiters):
                return compile_glob(pattern, tuple(delimiters))
    return None


def _search_a_set(step: Apply) -> None:
    match step.builtin.name, step.args:
        case "internal.member_2", (item, Const(value=list(items))):
            step.args = (item, Const(make_set(items)))
