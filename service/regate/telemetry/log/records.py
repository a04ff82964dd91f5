"""The format of a decision log's records, and how to read one: Regate's or OPA's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import quote, unquote

from regate.rego.values import UNDEFINED, Value, make_set, to_plain
from regate.rego.values.json_codec import MAX_DEPTH, decode_json
from regate.rego.values.json_text import json_text

FORMAT_VERSION = 1
CALLS = "nd_builtin_cache"
RECORD_DEPTH = 2 * MAX_DEPTH

_PLACEHOLDER = re.compile(r"\[masked:\d+\]")
_NEEDS_NO_ESCAPE = re.compile(r"[\w.-]+", re.ASCII)
_TIMESTAMP = re.compile(r"(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)")


class RecordError(ValueError):
    """A line that is not a record that this version can read."""


class NotRecordedError(LookupError):
    """A record has no result for a call of a built-in."""


@dataclass(slots=True)
class Record:
    fields: dict[str, Any]

    @property
    def is_from_regate(self) -> bool:
        return "regate" in self.fields

    @property
    def time_ns(self) -> int:
        """When the decision began. Raises `RecordError`."""
        return parse_timestamp(self.fields.get("timestamp"))

    @property
    def used_live_inventory(self) -> bool:
        return bool(self.fields.get("regate", {}).get("live_inventory"))

    def hidden(self, part: str) -> list[tuple[str, ...]]:
        """The keys that lead to each erased or masked value in "input", "result" or `CALLS`."""
        pointers = (*self.fields.get("erased", ()), *self.fields.get("masked", ()))
        return [keys[1:] for keys in map(masked_keys, pointers) if keys[:1] == (part,)]

    def call_result(self, name: str, operands: Sequence[Value]) -> Value:
        """What a built-in gave, which may be `UNDEFINED`. Raises `NotRecordedError`."""
        results = self.fields.get(CALLS, {}).get(name, {})
        if not self.is_from_regate:
            wanted = json_text(to_plain(list(operands)))
            for text, result in results.items():
                if text == wanted or json_text(decode_json(text)) == wanted:
                    return make_set(result) if name == "net.lookup_ip_addr" else result
            raise NotRecordedError(name)
        key, notes = call_key(name, operands), self.fields["regate"]
        if key in results:
            return make_set(results[key]) if key in notes.get("set_calls", ()) else results[key]
        if key in notes.get("undefined_calls", ()):
            return UNDEFINED
        raise NotRecordedError(name)


def read_record(line: bytes | str) -> Record | None:
    """None for a line that is JSON but no decision, such as one of a server's other messages."""
    try:
        fields = decode_json(line, max_depth=RECORD_DEPTH)
    except ValueError as error:
        raise RecordError(getattr(error, "message", str(error))) from None
    if type(fields) is not dict or "decision_id" not in fields or "labels" not in fields:
        return None
    notes = fields.get("regate", {"version": FORMAT_VERSION})
    if type(notes) is not dict or notes.get("version") != FORMAT_VERSION:
        raise RecordError(f"the record is not of format version {FORMAT_VERSION}")
    for name in ("erased", "masked"):
        pointers = fields.get(name, [])
        if type(pointers) is not list or any(type(each) is not str for each in pointers):
            raise RecordError(f"`{name}` is not a list of paths")
    calls = fields.get(CALLS, {})
    if type(calls) is not dict or any(type(each) is not dict for each in calls.values()):
        fields[CALLS] = {}  # a mask rule put something else there
    return Record(fields)


def call_key(name: str, operands: Sequence[Value]) -> str:
    """What a call's result is filed under. In `operands`, placeholders stand for secrets."""
    text = json_text([name, *map(to_plain, operands)])
    return "sha256:" + sha256(text.encode()).hexdigest()[:32]


def placeholder(number: int) -> str:
    """Stands for one secret throughout one record. Nothing in it derives from the secret."""
    return f"[masked:{number}]"


def has_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def placeholders_in(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def pointer(keys: Sequence[str | int]) -> str:
    """A path for `erased` or `masked`, escaped as OPA escapes them."""
    names = list(map(str, keys))
    if _NEEDS_NO_ESCAPE.fullmatch("".join(names)):
        return "/" + "/".join(names)
    return "".join(f"/{quote(name, safe='$&+=:@', errors='replace')}" for name in names)


@lru_cache(1024)
def masked_keys(text: str) -> tuple[str, ...]:
    return tuple(map(unquote, text.split("/")[1:]))


def format_timestamp(ns: int) -> str:
    return f"{_format_second(ns // 10**9)}.{ns % 10**9:09}Z"


def parse_timestamp(text: object) -> int:
    try:
        if isinstance(text, str) and (parts := _TIMESTAMP.fullmatch(text)):
            return _parse_second(parts[1] + parts[3]) * 10**9 + int((parts[2] or "").ljust(9, "0"))
    except ValueError:
        pass
    raise RecordError("`timestamp` is not an RFC 3339 time")


@lru_cache(16)
def _format_second(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}"


@lru_cache(16)
def _parse_second(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())
