"""The `glob.*` built-ins."""

import re

from regate.compat.glob import glob_of
from regate.compat.strings import escape_with_backslashes
from regate.rego.builtins.operands import only_strings
from regate.rego.builtins.registry import builtin
from regate.rego.errors import OperandError

_METACHARACTER = re.compile(r"[*?\\\[\]{}]")


@builtin("glob.match")
def match(pattern: str, delimiters: list[str] | None, text: str) -> bool:
    return glob_of((pattern, checked_delimiters(delimiters))).matches(text)


def checked_delimiters(delimiters: list[str] | None) -> tuple[str, ...] | None:
    for delimiter in delimiters or ():
        if type(delimiter) is not str or len(delimiter) != 1:
            only_strings(delimiters or [], 2)
            raise OperandError(2, "must be array of runes but got array containing string")
    return None if delimiters is None else tuple(delimiters)


@builtin("glob.quote_meta")
def quote_meta(text: str) -> str:
    return escape_with_backslashes(_METACHARACTER, text)
