"""String built-ins. Lengths and positions count code points."""

import re
from functools import lru_cache

from regate.compat.limits import MAX_STRING_LENGTH, check_length
from regate.rego.builtins.operands import machine_int, only_strings
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import (
    Array,
    Number,
    Set,
    bytes_string,
    sorted_items,
    string_bytes,
    type_name,
    valid_text,
)

# Python's own idea of white space also takes in U+001C to U+001F.
_GO_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
# So few parts cannot make a string much longer than the limit.
_FEW_PARTS = 4


@builtin("concat")
def concat(separator: str, parts: frozenset[str] | list[str]) -> str:
    try:
        if len(parts) > _FEW_PARTS:
            check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
        joined = separator.join(parts if type(parts) is list else sorted(parts))
    except TypeError:
        only_strings(parts, 2)
        raise
    if len(joined) > MAX_STRING_LENGTH:
        check_length(len(joined))
    return joined


@builtin("contains")
def contains(text: str, part: str) -> bool:
    return part in text


@builtin("startswith")
def starts_with(text: str, prefix: str) -> bool:
    return text.startswith(prefix)


@builtin("endswith")
def ends_with(text: str, suffix: str) -> bool:
    return text.endswith(suffix)


@builtin("strings.any_prefix_match")
def any_prefix_match(
    texts: str | frozenset[str] | list[str], prefixes: str | frozenset[str] | list[str]
) -> bool:
    if isinstance(texts, str):
        return texts.startswith(_string_tuple(prefixes, 2))
    candidates, wanted = _string_tuple(texts, 1), _string_tuple(prefixes, 2)
    return any(text.startswith(wanted) for text in candidates)


@builtin("strings.any_suffix_match")
def any_suffix_match(
    texts: str | frozenset[str] | list[str], suffixes: str | frozenset[str] | list[str]
) -> bool:
    if isinstance(texts, str):
        return texts.endswith(_string_tuple(suffixes, 2))
    candidates, wanted = _string_tuple(texts, 1), _string_tuple(suffixes, 2)
    return any(text.endswith(wanted) for text in candidates)


def _string_tuple(texts: str | Set | Array, position: int) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(only_strings(texts, position))


@builtin("strings.count")
def count_occurrences(text: str, part: str) -> int:
    return text.count(part)


@builtin("indexof")
def index_of(text: str, part: str) -> int:
    if not part:
        raise BuiltinError("empty search character")
    return text.find(part)


@builtin("indexof_n")
def indexes_of(text: str, part: str) -> list[int]:
    indexes = []
    index = index_of(text, part)
    while index >= 0:
        indexes.append(index)
        index = text.find(part, index + 1)
    return indexes


@builtin("substring")
def substring(text: str, offset: Number, length: Number) -> str:
    start, size = machine_int(offset, 2), machine_int(length, 3)
    if start < 0:
        raise BuiltinError("negative offset")
    return text[start:] if size < 0 else text[start : start + size]


@builtin("lower")
def lower(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Go maps one code point to one, whatever its neighbours are.
    return "".join([char.lower()[0] for char in valid_text(text)])


@builtin("upper")
def upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(map(_upper_char, valid_text(text)))


def _upper_char(char: str) -> str:
    """Go leaves `ß` alone. Greek letters with an iota below have their capital as title case."""
    if len(capital := char.upper()) == 1:
        return capital
    return title if len(title := char.title()) == 1 else char


@builtin("split")
def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


@builtin("replace")
def replace(text: str, old: str, new: str) -> str:
    if len(new) > len(old):
        check_length(len(text) + text.count(old) * (len(new) - len(old)))
    if old or text.isascii():
        return text.replace(old, new)
    return replace_all({old: new}, text)


@builtin("strings.replace_n")
def replace_all(replacements: dict[str, str], text: str) -> str:
    table: dict[bytes, bytes] = {}
    for old, new in sorted_items(replacements):
        if type_name(old) != "string":
            raise OperandError(1, "non-string key found in pattern object")
        if type_name(new) != "string":
            raise OperandError(1, "non-string value found in pattern object")
        table[string_bytes(old)] = string_bytes(new)
    if not table:
        return text
    # On bytes, since in Go the empty pattern also matches inside a character.
    raw = string_bytes(text)
    size = len(raw)

    def substitute(found: re.Match[bytes]) -> bytes:
        nonlocal size
        new = table[found[0]]
        size += len(new) - len(found[0])
        check_length(size)
        return new

    return bytes_string(_alternatives(tuple(table)).sub(substitute, raw))


@lru_cache(maxsize=128)
def _alternatives(literals: tuple[bytes, ...]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(map(re.escape, literals)))


@builtin("strings.reverse")
def reverse(text: str) -> str:
    return valid_text(text)[::-1]


@builtin("trim")
def trim(text: str, characters: str) -> str:
    return text.strip(characters)


@builtin("trim_left")
def trim_left(text: str, characters: str) -> str:
    return text.lstrip(characters)


@builtin("trim_right")
def trim_right(text: str, characters: str) -> str:
    return text.rstrip(characters)


@builtin("trim_prefix")
def trim_prefix(text: str, prefix: str) -> str:
    return text.removeprefix(prefix)


@builtin("trim_suffix")
def trim_suffix(text: str, suffix: str) -> str:
    return text.removesuffix(suffix)


@builtin("trim_space")
def trim_space(text: str) -> str:
    return text.strip(_GO_SPACE)
