"""The `glob.*` built-ins."""

import re
from collections.abc import Callable

from regate.compat.glob import compile_glob
from regate.rego.builtins.operands import only_strings
from regate.rego.builtins.registry import builtin
from regate.rego.errors import OperandError

_METACHARACTER = re.compile(r"[*?\\\[\]{}]")


@builtin("glob.match")
def match(pattern: str, delimiters: list[str] | None, text: str) -> bool:
    return glob_matcher(pattern, delimiters)(text)


def glob_matcher(pattern: str, delimiters: list[str] | None) -> Callable[[str], bool]:
    if delimiters is None:
        return compile_glob(pattern, None)
    for delimiter in only_strings(delimiters, 2):
        if len(delimiter) != 1:
            raise OperandError(2, "must be array of runes but got array containing string")
    return compile_glob(pattern, tuple(delimiters))


@builtin("glob.quote_meta")
def quote_meta(text: str) -> str:
    return _METACHARACTER.sub(r"\\\g<0>", text)
