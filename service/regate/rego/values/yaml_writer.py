"""Values as YAML text, with the quoting, folding and key order of OPA's `yaml.marshal`."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cmp_to_key
from itertools import chain

import yaml

from regate.compat.limits import before_reading, check_time
from regate.compat.numbers import shortest_text
from regate.compat.strings import valid_text
from regate.rego.values.json_text import json_text, string_keyed
from regate.rego.values.model import Value, sorted_keys, sorted_members, type_name
from regate.rego.values.yaml_scalars import resolve_plain

# Strings here, but not to every reader, so they are quoted.
_SEXAGESIMAL = re.compile(r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?")
_TIMESTAMP = re.compile(
    r"\d{4}-(0?[1-9]|1[0-2])-(0?[1-9]|[12]\d|3[01])"
    r"([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?",
    re.ASCII,
)
_DIGITS = re.compile(r"\d*")


def write_yaml(value: Value) -> str:
    start = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    events = chain(start, _events(value), [yaml.DocumentEndEvent(), yaml.StreamEndEvent()])
    text: str = yaml.emit(events, Dumper=yaml.CBaseDumper, allow_unicode=True)
    # libyaml marks the end of a document whose last string keeps its blank lines. Go does not.
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _events(value: Value) -> Iterator[yaml.Event]:
    check_time()
    kind = type_name(value)
    if kind == "object":
        entries = string_keyed(value)
        yield yaml.MappingStartEvent(None, None, True)
        for key in sorted(sorted_keys(entries), key=cmp_to_key(_compare_keys)):
            yield _string(key)
            yield from _events(entries[key])
        yield yaml.MappingEndEvent()
    elif kind in ("array", "set"):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value if kind == "array" else sorted_members(value):
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    elif kind == "string":
        yield _string(value)
    else:
        yield _scalar(_respell(json_text(value)))


def _scalar(text: str, style: str | None = None) -> yaml.Event:
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)


def _string(text: str) -> yaml.Event:
    before_reading(text)
    text = valid_text(text)
    if "\n" in text:
        return _scalar(text, "|")
    is_ambiguous = (
        type(resolve_plain(text)) is not str
        or _SEXAGESIMAL.fullmatch(text)
        or _TIMESTAMP.fullmatch(text)
    )
    return _scalar(text, '"' if is_ambiguous else None)


def _respell(text: str) -> str:
    """OPA writes JSON and reads it back as YAML, which turns `1.50` into `1.5`."""
    value = resolve_plain(text)
    if type(value) is float and math.isfinite(value):
        return shortest_text(Decimal(repr(value)))
    return str(value) if type(value) is int else text


def _compare_keys(left: str, right: str) -> int:
    """Go's natural order: `a2` comes before `a10`, and letters after everything else."""
    check_time()
    for index, (first, second) in enumerate(zip(left, right, strict=False)):
        if first == second:
            continue
        if first.isalpha() or second.isalpha():
            return -1 if (first.isalpha(), first) < (second.isalpha(), second) else 1
        return -1 if _digit_rank(left, index) < _digit_rank(right, index) else 1
    return len(left) - len(right)


def _digit_rank(key: str, index: int) -> tuple[Decimal, int, str]:
    run = "".join(_DIGITS.findall(key, index)[:1])
    before = key[len(key[:index].rstrip("0123456789")) : index]
    return (Decimal(before + run or 0), len(run), key[index])
