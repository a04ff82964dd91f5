"""The `regex.*` built-ins, in RE2's syntax."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

from regate.compat.limits import check_length
from regate.compat.regex import Regex, Spans, compile_matcher, compile_regex
from regate.rego.builtins.operands import is_valid_text, machine_int
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Number, Value, bytes_string, quote, string_bytes

_REFERENCE = re.compile(r"\$(?:(\$)|\{(\w+)\}|(\w+))")
_GROUP_NUMBER = re.compile(r"0|[1-9][0-9]{0,7}")
_METACHARACTER = re.compile(r"[\\.+*?()|\[\]{}^$]")


@builtin("re_match", deprecated=True)
@builtin("regex.match")
def match(pattern: str, text: str) -> bool:
    return compile_matcher(pattern)(text)


@builtin("regex.is_valid")
def is_valid(pattern: Value) -> bool:
    return is_valid_text(compile_regex, pattern)


@builtin("regex.find_n")
def find(pattern: str, text: str, limit: Number) -> list[str]:
    raw, count = string_bytes(text), machine_int(limit, 3)
    found = _first(compile_regex(pattern).find_all(raw), count)
    return [bytes_string(raw[slice(*spans[0])]) for spans in found]


@builtin("regex.find_all_string_submatch_n")
def find_groups(pattern: str, text: str, limit: Number) -> list[list[str]]:
    raw, count = string_bytes(text), machine_int(limit, 3)
    found = _first(compile_regex(pattern, True).find_all(raw), count)
    return [[bytes_string(raw[start:end]) for start, end in spans] for spans in found]


def _first(matches: Iterator[Spans], count: int) -> Iterator[Spans]:
    return matches if count < 0 else islice(matches, count)


@builtin("regex.split")
def split(pattern: str, text: str) -> list[str]:
    return compile_splitter(pattern)(text)


@lru_cache(maxsize=256)
def compile_splitter(pattern: str) -> Callable[[str], list[str]]:
    regex = compile_regex(pattern)

    def split_text(text: str) -> list[str]:
        if pattern and not text:
            return [""]
        raw = string_bytes(text)
        parts = []
        resume = start = 0
        for spans in regex.find_all(raw):
            start, end = spans[0]
            if end > 0:
                parts.append(raw[resume:start])
            resume = end
        if start != len(raw):
            parts.append(raw[resume:])
        return list(map(bytes_string, parts))

    return split_text


@builtin("regex.replace")
def replace(text: str, pattern: str, template: str) -> str:
    return compile_replacer(pattern, template)(text)


@lru_cache(maxsize=256)
def compile_replacer(pattern: str, template: str) -> Callable[[str], str]:
    regex = compile_regex(pattern, "$" in template)
    pieces = _parse_template(template, regex)

    def replace_in(text: str) -> str:
        raw = string_bytes(text)
        result = bytearray()
        resume = 0
        for spans in regex.find_all(raw):
            result += raw[resume : spans[0][0]]
            for piece in pieces:
                result += piece if isinstance(piece, bytes) else _captured(raw, spans, piece)
                check_length(len(result))
            resume = spans[0][1]
        return bytes_string(bytes(result) + raw[resume:])

    return replace_in


def _parse_template(template: str, regex: Regex) -> list[bytes | list[int]]:
    """Literal text, and for each `$1` or `${name}` the groups that it can mean."""
    pieces: list[bytes | list[int]] = []
    resume = 0
    for found in _REFERENCE.finditer(template):
        pieces.append(string_bytes(template[resume : found.start()]))
        resume = found.end()
        name = found[2] or found[3]
        if found[1]:
            pieces.append(b"$")
        elif _GROUP_NUMBER.fullmatch(name):
            pieces.append([int(name)] if int(name) <= regex.group_count else [])
        else:
            pieces.append([group for each, group in regex.group_names if each == name.encode()])
    return [piece for piece in (*pieces, string_bytes(template[resume:])) if piece]


def _captured(raw: bytes, spans: Spans, groups: list[int]) -> bytes:
    return next((raw[slice(*spans[group])] for group in groups if spans[group][0] >= 0), b"")


@builtin("regex.template_match")
def template_match(template: str, text: str, opener: str, closer: str) -> bool:
    for name, delimiter in (("start", opener), ("end", closer)):
        if (size := len(string_bytes(delimiter))) != 1:
            raise BuiltinError(
                f"{name} delimiter has to be exactly one character long but is {size} long"
            )
    return _compile_template(template, opener, closer)(text)


@lru_cache(maxsize=256)
def _compile_template(template: str, opener: str, closer: str) -> Callable[[str], bool]:
    parts = []
    depth = resume = 0
    for index, char in enumerate(template):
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
    return compile_matcher(f"^{''.join(parts)}{quote_meta(template[resume:])}$")


def quote_meta(text: str) -> str:
    return _METACHARACTER.sub(r"\\\g<0>", text)
