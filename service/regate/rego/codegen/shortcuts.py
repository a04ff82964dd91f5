"""Built-ins that are one method of a string, if that string is short.

Any other operand takes the usual call, which can be slow and so is followed by a look at the clock.
"""

import ast

from regate.rego import ir
from regate.rego.codegen.syntax import GE, Syntax

_SHORT = 1024


def shortcut(syntax: Syntax, call: ir.Apply) -> tuple[list[ast.expr], ast.expr] | None:
    """The tests, given that the first operand is a string, and the result if they all hold."""
    name = call.builtin.name
    if name not in ("lower", "upper", "split", "trim", "replace"):
        return None
    first, *rest = call.args
    given = [each.value for each in rest if type(each) is ir.Const and ir.is_name(each)]
    if len(given) < len(rest) or not ir.can_be(str, first):
        return None
    if given and not (0 < len(given[0]) <= _SHORT and len(given[-1]) <= len(given[0])):
        return None  # Go differs on the empty string, and a longer replacement makes a text grow
    text = syntax.load(first)
    tests = [syntax.compare(syntax.constant(_SHORT), GE, syntax.call("len", text))]
    if not given:
        tests.append(syntax.method(text, "isascii"))
    method = "strip" if name == "trim" else name
    return tests, syntax.method(text, method, *map(syntax.constant, given))
