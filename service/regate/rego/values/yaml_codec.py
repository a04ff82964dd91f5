"""Reading and writing YAML as OPA does. Values are built from the parser's events, not by
PyYAML's loader, which recurses without limit and has other ideas about scalars."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from regate.rego.values.json_codec import MAX_DEPTH, DecodeError, LimitError, too_deep
from regate.rego.values.model import Array, Object, Value
from regate.rego.values.yaml_scalars import (
    TAG_PREFIX,
    json_number,
    key_text,
    resolve_plain,
    resolve_tagged,
)

# Aliases may repeat this many values, and ten more for each one that is written out.
_FREE_REPEATS = 400_000
_REPEATS_PER_VALUE = 10
# A long string weighs as several values.
_CHARACTERS_PER_VALUE = 100


@dataclass(frozen=True, slots=True)
class YamlDocument:
    value: Value
    line: int  # where its content starts, from 1


def decode_yaml(text: str | bytes, *, max_depth: int = MAX_DEPTH) -> Value:
    """The first document, or None if it is empty. What follows it is not read."""
    return next((document.value for document in _documents(text, max_depth)), None)


def decode_yaml_documents(text: str | bytes, *, max_depth: int = MAX_DEPTH) -> list[YamlDocument]:
    """Every document that is not empty."""
    return [document for document in _documents(text, max_depth) if document.value is not None]


def encode_yaml(value: Value) -> str:
    from regate.rego.values.yaml_writer import write_yaml

    return write_yaml(value)


def _documents(text: str | bytes, max_depth: int) -> Iterator[YamlDocument]:
    import yaml

    try:
        yield from _Reader(yaml.parse(text, yaml.CBaseLoader), max_depth).documents()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml's own limit, as it looks ahead
            raise _error(too_deep(max_depth), error.problem_mark, LimitError) from None
        context = f" ({error.context})" if error.context else ""
        raise _error(f"invalid YAML: {error.problem}{context}", error.problem_mark) from None
    except yaml.reader.ReaderError as error:
        raw = text.encode() if isinstance(text, str) else text
        line = raw.count(b"\n", 0, error.position) + 1
        raise DecodeError(f"invalid YAML: {error.reason}", line) from None
    except UnicodeError:
        raise DecodeError("invalid YAML: the text is not valid UTF-8") from None


def _error(message: str, mark: Any, kind: type[DecodeError] = DecodeError) -> DecodeError:
    return kind(message, mark.line + 1, mark.column + 1) if mark else kind(message)


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Value
    size: int
    height: int


class _Reader:
    def __init__(self, events: Iterator[Any], max_depth: int) -> None:
        self._events = events
        self._max_depth = max_depth
        self._anchors: dict[str, _Anchored | None] = {}  # None while it is being read
        self._size = 0  # values so far, with aliases expanded
        self._repeated = 0
        self._deepest = 0

    def documents(self) -> Iterator[YamlDocument]:
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                self._anchors.clear()
                first = next(self._events)
                value = _finish(self._node(first, 0), first)
                next(self._events)
                yield YamlDocument(value, first.start_mark.line + 1)

    def _node(self, event: Any, depth: int) -> Value:
        kind = type(event).__name__
        if kind == "AliasEvent":
            return self._alias(event, depth)
        size_before, deepest_before = self._size, self._deepest
        if event.anchor:
            self._anchors[event.anchor] = None
            self._deepest = depth
        self._size += 1
        if kind == "ScalarEvent":
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            value = _scalar(event)
        else:
            self._reach(depth + 1, event)
            read = self._mapping if kind == "MappingStartEvent" else self._sequence
            value = read(depth + 1)
        if event.anchor:
            height = self._deepest - depth
            if self._anchors[event.anchor] is None:  # else a node inside has taken the name
                self._anchors[event.anchor] = _Anchored(value, self._size - size_before, height)
            self._deepest = max(self._deepest, deepest_before)
        return value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > self._max_depth:
            raise _error(too_deep(self._max_depth), event.start_mark, LimitError)
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any, depth: int) -> Value:
        if event.anchor not in self._anchors:
            raise _error(f"unknown anchor '{event.anchor}' referenced", event.start_mark)
        anchored = self._anchors[event.anchor]
        if anchored is None:
            raise _error(f"anchor '{event.anchor}' value contains itself", event.start_mark)
        self._reach(depth + anchored.height, event)
        self._size += anchored.size
        self._repeated += anchored.size
        if self._repeated > _FREE_REPEATS + _REPEATS_PER_VALUE * (self._size - self._repeated):
            raise _error("document contains excessive aliasing", event.start_mark, LimitError)
        return anchored.value

    def _sequence(self, depth: int) -> Array:
        items = []
        while type(event := next(self._events)).__name__ != "SequenceEndEvent":
            items.append(_finish(self._node(event, depth), event))
        return items

    def _mapping(self, depth: int) -> Object:
        entries: Object = {}
        while type(key_event := next(self._events)).__name__ != "MappingEndEvent":
            key = self._node(key_event, depth)
            event = next(self._events)
            value = _finish(self._node(event, depth), event)
            try:
                if key == "<<" and _is_merge(key_event):
                    _merge(entries, value)
                else:
                    entries[key if type(key) is str else key_text(key)] = value
            except ValueError as error:
                raise _error(str(error), key_event.start_mark) from None
        return entries


def _scalar(event: Any) -> Value:
    if event.tag is None:
        return event.value if event.style else resolve_plain(event.value)
    try:
        return resolve_tagged(event.value, event.tag)
    except ValueError as error:
        raise _error(str(error), event.start_mark) from None


def _finish(value: Value, event: Any) -> Value:
    """A node as a value. As a key, a float is spelled another way."""
    try:
        return json_number(value) if type(value) is float else value
    except ValueError as error:
        raise _error(str(error), event.start_mark) from None


def _is_merge(event: Any) -> bool:
    is_scalar = type(event).__name__ == "ScalarEvent"
    return is_scalar and (event.implicit[0] or event.tag == f"{TAG_PREFIX}merge")


def _merge(entries: Object, merged: Value) -> None:
    """Unlike the YAML standard, Go lets merged keys replace those written above the `<<`."""
    for source in reversed(merged) if type(merged) is list else [merged]:
        if type(source) is not dict:
            raise ValueError("map merge requires map or sequence of maps as the value")
        entries.update(source)
