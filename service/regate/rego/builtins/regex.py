"""The `regex.*` built-ins, in RE2's syntax."""

import re

from regate.compat.caches import cached
from regate.compat.limits import paced
from regate.compat.regex import compile_regex, compile_with_groups
from regate.compat.strings import escape_with_backslashes
from regate.rego.builtins.operands import is_valid_text, machine_int
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Number, Value, quote, string_bytes

_METACHARACTER = re.compile(r"[\\.+*?()|\[\]{}^$]")


@builtin("re_match", deprecated=True)
@builtin("regex.match")
def match(pattern: str, text: str) -> bool:
    return compile_regex(pattern).matcher(text)


@builtin("regex.is_valid")
def is_valid(pattern: Value) -> bool:
    return is_valid_text(compile_regex, pattern)


@builtin("regex.find_n")
def find(pattern: str, text: str, limit: Number) -> list[str]:
    count = machine_int(limit, 3)
    return compile_regex(pattern).find_all(text, count)


@builtin("regex.find_all_string_submatch_n")
def find_groups(pattern: str, text: str, limit: Number) -> list[list[str]]:
    count = machine_int(limit, 3)
    return compile_with_groups(pattern).find_groups(text, count)


@builtin("regex.split")
def split(pattern: str, text: str) -> list[str]:
    return compile_regex(pattern).split(text)


@builtin("regex.replace")
def replace(text: str, pattern: str, template: str) -> str:
    regex = compile_with_groups(pattern) if "$" in template else compile_regex(pattern)
    return regex.replace(text, template)


@builtin("regex.template_match")
def template_match(template: str, text: str, opener: str, closer: str) -> bool:
    for name, delimiter in (("start", opener), ("end", closer)):
        if (size := len(string_bytes(delimiter))) != 1:
            raise BuiltinError(
                f"{name} delimiter has to be exactly one character long but is {size} long"
            )
    return compile_regex(_template_pattern((template, opener, closer))).matcher(text)


@cached()
def _template_pattern(operands: tuple[str, str, str]) -> str:
    template, opener, closer = operands
    parts = []
    depth = resume = 0
    for index, char in enumerate(paced(template)):
        if char == opener:
            depth += 1
            if depth == 1:
                parts.append(quote_meta(template[resume:index]))
                resume = index + 1
        elif char == closer:
            depth -= 1
            if depth < 0:
                break
            if depth == 0:
                compile_regex(f"^{template[resume:index]}$")  # each must be valid alone
                parts.append(f"({template[resume:index]})")
                resume = index + 1
    if depth != 0:
        raise BuiltinError(f"unbalanced braces in {quote(template)}")
    return f"^{''.join(parts)}{quote_meta(template[resume:])}$"


def quote_meta(text: str) -> str:
    return escape_with_backslashes(_METACHARACTER, text)
