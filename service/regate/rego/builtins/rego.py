"""Rego as data. The compiler supplies `rego.metadata.*` itself."""

from regate.compat.limits import before_reading, check_time
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.syntax import parse_module as parse
from regate.rego.syntax.json_tree import json_tree
from regate.rego.values import Object


@builtin("rego.parse_module")
def parse_module(file: str, text: str) -> Object:
    before_reading(text)
    try:
        return json_tree(parse(file, text, 1, annotations=False))
    except RegoError as error:
        check_time()  # the decision's own error is no fault of the text
        raise BuiltinError("\n".join(each.summary() for each in error.errors)) from None
