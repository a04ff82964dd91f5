"""Reading and writing YAML as OPA does. Values are built from the parser's events, not by
PyYAML's loader, which recurses without limit and has other ideas about scalars."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from regate.compat.limits import FEW_ITEMS, before_reading, check_time
from regate.compat.patterns import lazy_pattern
from regate.compat.strings import bytes_string
from regate.rego.values.invisible import FALSE_SPACE, character_name
from regate.rego.values.json_codec import MAX_DEPTH, DecodeError, LimitError, too_deep
from regate.rego.values.model import Array, Object, Value
from regate.rego.values.yaml_dialect import (
    TEXT_COLON,
    YamlError,
    has_comma_after_tag,
    opa_may_read,
    repaired,
)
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
# A long string counts as several values.
_CHARACTERS_PER_VALUE = 100
_CHARACTERS_TO_REREAD = 1_000_000  # in all, as each repair reads the text again
_TAB_AS_INDENTATION = lazy_pattern(r"[ -]*\t")
UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class UnsupportedYamlError(DecodeError):
    """A document that Regate cannot read, and that OPA may have a value for."""


class YamlNode(Struct, frozen=True):
    """A value, and how it was written. Only a reader that is asked to `locate` fills in parts."""

    value: Value
    line: int  # where it starts, from 1
    text: str | None = None  # of a scalar
    is_plain: bool = False  # a scalar with no quotes, which is no block either
    items: Sequence["YamlNode"] = ()  # of a sequence
    entries: Sequence[tuple["YamlNode", "YamlNode"]] = ()  # of a mapping, with repeats and `<<`


def decode_yaml(text: str | bytes, *, max_depth: int = MAX_DEPTH) -> Value:
    """The first document, or None if it is empty. What follows it is not read."""
    return first_yaml_document(text, max_depth=max_depth).value


def first_yaml_document(
    text: str | bytes, *, max_depth: int = MAX_DEPTH, locate: bool = False
) -> YamlNode:
    return next(_documents(text, max_depth, locate), YamlNode(None, 1))


def decode_yaml_documents(
    text: str | bytes, *, max_depth: int = MAX_DEPTH, locate: bool = False
) -> Iterator[YamlNode]:
    """Every document that is not empty, each read when it is asked for."""
    return (each for each in _documents(text, max_depth, locate) if each.value is not None)


def encode_yaml(value: Value) -> str:
    from regate.rego.values.yaml_writer import write_yaml

    return write_yaml(value)


def _documents(source: str | bytes, max_depth: int, locate: bool) -> Iterator[YamlNode]:
    """Where only OPA can read the text, it is repaired and read again from its start."""
    before_reading(source)
    text = source if isinstance(source, str) else _as_text(source)
    if has_comma_after_tag(text):
        raise UnsupportedYamlError("a comma follows a tag, and OPA reads it as part of the tag")
    yielded = 0
    for _ in range(2 + _CHARACTERS_TO_REREAD // (len(text) + 1)):
        try:
            for document in islice(_read(source, max_depth, locate), yielded, None):
                yielded += 1
                yield document
            return
        except YamlError as error:
            if rewritten := repaired(text, error):
                source = text = rewritten
            elif opa_may_read(text, error):
                raise UnsupportedYamlError(*error.args) from None
            else:
                raise
    raise LimitError("too many places such as `[a:]` and `\\'`")


def _as_text(raw: bytes) -> str:
    return raw.decode("utf-16", "replace") if raw.startswith(UTF_16_MARKS) else bytes_string(raw)


def _read(text: str | bytes, max_depth: int, locate: bool) -> Iterator[YamlNode]:
    import yaml

    reader = _LocatingReader if locate else _Reader
    raw = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    try:
        yield from reader(yaml.parse(text, yaml.CBaseLoader), max_depth).documents()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # libyaml's own limit, as it looks ahead
            raise _limit_error(too_deep(max_depth), error.problem_mark) from None
        context = f" ({error.context})" if error.context else ""
        message = f"invalid YAML: {error.problem}{context}{_invisible_cause(raw, error)}"
        raise _error(message, error.problem_mark) from None
    except yaml.reader.ReaderError as error:
        reason = "the text is not valid UTF-8" if "UTF-8" in error.reason else error.reason
        line = raw.count(b"\n", 0, error.position) + 1
        raise YamlError(f"invalid YAML: {reason}", line) from None
    except UnicodeError:
        raise YamlError("invalid YAML: the text is not valid UTF-8") from None


def _invisible_cause(raw: bytes, error: Any) -> str:
    """The parser often stumbles a line or two below the character that is to blame."""
    last = error.problem_mark.line if error.problem_mark else -1
    lines = raw.splitlines()[: last + 1]
    for number in range(len(lines), max(len(lines) - 3, 0), -1):
        line = lines[number - 1].decode("utf-8-sig" if number == 1 else "utf-8", "replace")
        if found := FALSE_SPACE.search(line):
            return f"; line {number} has {character_name(found[0])}"
        if _TAB_AS_INDENTATION.match(line):
            return f"; line {number} is indented with a tab, where YAML takes only spaces"
    return ""


def _error(message: str, mark: Any) -> YamlError:
    error = YamlError(message, mark.line + 1, mark.column + 1)
    error.offset = mark.index
    return error


def _limit_error(message: str, mark: Any) -> LimitError:
    return LimitError(message, mark.line + 1, mark.column + 1)


class _Anchored(Struct, frozen=True):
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

    def documents(self) -> Iterator[YamlNode]:
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                self._anchors.clear()
                first = next(self._events)
                value = _finish(self._node(first, 0), first)
                next(self._events)
                yield self._document(value, first)

    def _document(self, value: Value, first: Any) -> YamlNode:
        return YamlNode(value, first.start_mark.line + 1)

    def _node(self, event: Any, depth: int) -> Value:
        kind = type(event).__name__
        if kind == "AliasEvent":
            return self._alias(event, depth)
        if self._size > FEW_ITEMS:
            check_time()
        size_before, deepest_before = self._size, self._deepest
        if event.anchor:
            self._anchors[event.anchor] = None
            self._deepest = depth
        self._size += 1
        if kind == "ScalarEvent":
            event.value = event.value.replace(TEXT_COLON, ":")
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
            raise _limit_error(too_deep(self._max_depth), event.start_mark)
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
            raise _limit_error("document contains excessive aliasing", event.start_mark)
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


class _LocatingReader(_Reader):
    def __init__(self, events: Iterator[Any], max_depth: int) -> None:
        super().__init__(events, max_depth)
        self._parts: list[YamlNode] = []  # of the collection that is being read
        self._named: dict[str, YamlNode] = {}

    def _document(self, value: Value, first: Any) -> YamlNode:
        return replace(self._parts.pop(), value=value)

    def _node(self, event: Any, depth: int) -> Value:
        siblings, self._parts = self._parts, []
        value, parts = super()._node(event, depth), self._parts
        line = event.start_mark.line + 1
        match type(event).__name__:
            case "AliasEvent":
                node = replace(self._named[event.anchor], line=line)
            case "ScalarEvent":
                node = YamlNode(value, line, event.value, is_plain=not event.style)
            case "SequenceStartEvent":
                node = YamlNode(value, line, items=parts)
            case _:
                node = YamlNode(
                    value, line, entries=list(zip(parts[::2], parts[1::2], strict=True))
                )
        if event.anchor:
            self._named[event.anchor] = node
        siblings.append(node)
        self._parts = siblings
        return value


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
