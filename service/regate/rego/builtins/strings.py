"""String built-ins. Lengths and positions count code points."""

from collections.abc import Callable
from heapq import heappop, heapreplace
from itertools import takewhile

from regate.compat.limits import (
    FEW_ITEMS,
    LONG_TEXT,
    MANY_ITEMS,
    before_long_work,
    check_length,
    check_time,
    paced,
)
from regate.rego.builtins.operands import machine_int, only_strings
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import (
    Array,
    Number,
    Set,
    bytes_string,
    sorted_items,
    sorted_keys,
    string_bytes,
    type_name,
    valid_text,
)
from regate.rego.values.model import sorted_in_steps

# Python's own idea of white space also takes in U+001C to U+001F.
_GO_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
# So few parts cannot make a string much longer than the limit.
_FEW_PARTS = 4
# `str.strip` searches all of the characters for each one that it removes.
_QUICK_TRIM = 1_000_000


@builtin("concat")
def concat(separator: str, parts: frozenset[str] | list[str]) -> str:
    try:
        if len(parts) > _FEW_PARTS:
            check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
        joined = separator.join(parts if isinstance(parts, list) else sorted_keys(parts))
    except TypeError:
        only_strings(parts, 2)
        raise
    if len(joined) > LONG_TEXT:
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
    return _any_match(str.startswith, texts, prefixes)


@builtin("strings.any_suffix_match")
def any_suffix_match(
    texts: str | frozenset[str] | list[str], suffixes: str | frozenset[str] | list[str]
) -> bool:
    if isinstance(texts, str):
        return texts.endswith(_string_tuple(suffixes, 2))
    return _any_match(str.endswith, texts, suffixes)


def _any_match(test: Callable[..., bool], texts: Set | Array, affixes: str | Set | Array) -> bool:
    candidates, wanted = only_strings(texts, 1), _string_tuple(affixes, 2)
    for text in paced(candidates):
        if len(wanted) > FEW_ITEMS:
            check_time()
        if test(text, wanted):
            return True
    return False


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
        if len(text) > MANY_ITEMS:
            check_time()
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
    return "".join([char.lower()[0] for char in paced(valid_text(text))])


@builtin("upper")
def upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(map(_upper_char, paced(valid_text(text))))


def _upper_char(char: str) -> str:
    """Go leaves `ß` alone. Greek letters with an iota below have their capital as title case."""
    if len(capital := char.upper()) == 1:
        return capital
    return title if len(title := char.title()) == 1 else char


@builtin("split")
def split(text: str, separator: str) -> list[str]:
    if len(text) <= LONG_TEXT:
        return text.split(separator) if separator else list(text)
    if not separator:
        return list(paced(text))
    parts = [text]
    while separator in parts[-1]:
        before_long_work()
        parts += parts.pop().split(separator, LONG_TEXT)
    return parts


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
    for old, new in paced(sorted_items(replacements)):
        if type_name(old) != "string":
            raise OperandError(1, "non-string key found in pattern object")
        if type_name(new) != "string":
            raise OperandError(1, "non-string value found in pattern object")
        table[string_bytes(old)] = string_bytes(new)
    # On bytes, since in Go the empty pattern also matches inside a character.
    raw, result, resume = string_bytes(text), bytearray(), 0
    # Where each pattern occurs next. Of several in one place, the first in sorted order counts.
    upcoming = [(-1, old) for old in sorted_in_steps(table)]
    while upcoming:
        at, old = upcoming[0]
        if at >= resume:
            result += raw[resume:at] + table[old]
            resume = at + len(old)
        if len(raw) + len(result) > MANY_ITEMS:
            check_length(len(result))
            check_time()
        if (at := raw.find(old, max(resume, at + 1))) >= 0:
            heapreplace(upcoming, (at, old))
        else:
            heappop(upcoming)
    return bytes_string(bytes(result) + raw[resume:])


@builtin("strings.reverse")
def reverse(text: str) -> str:
    return valid_text(text)[::-1]


@builtin("trim")
def trim(text: str, characters: str) -> str:
    if len(text) * len(characters) > _QUICK_TRIM:
        return trim_left(trim_right(text, characters), characters)
    return text.strip(characters)


@builtin("trim_left")
def trim_left(text: str, characters: str) -> str:
    if len(text) * len(characters) > _QUICK_TRIM:
        return text[_count_leading(text, characters) :]
    return text.lstrip(characters)


@builtin("trim_right")
def trim_right(text: str, characters: str) -> str:
    if len(text) * len(characters) > _QUICK_TRIM:
        return text[: len(text) - _count_leading(text[::-1], characters)]
    return text.rstrip(characters)


def _count_leading(text: str, characters: str) -> int:
    listed = set(paced(characters))
    return sum(1 for _ in takewhile(listed.__contains__, paced(text)))


@builtin("trim_prefix")
def trim_prefix(text: str, prefix: str) -> str:
    return text.removeprefix(prefix)


@builtin("trim_suffix")
def trim_suffix(text: str, suffix: str) -> str:
    return text.removesuffix(suffix)


@builtin("trim_space")
def trim_space(text: str) -> str:
    return text.strip(_GO_SPACE)
