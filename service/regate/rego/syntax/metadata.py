"""Reads the YAML of a METADATA block into the object that `rego.metadata.rule` returns.

OPA reads these blocks by other rules than data files: `yes` and `on` stay strings, a date
becomes a timestamp, a repeated key is an error, and a text field takes any scalar as spelled.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.location import Location, Source
from regate.rego.syntax.cursor import MismatchError
from regate.rego.syntax.expressions import ROOT_DOCUMENTS, ExpressionParser
from regate.rego.syntax.lexer import END, tokenize
from regate.rego.syntax.nodes import Constant, Ref, Var
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import decode_yaml
from regate.rego.values.yaml_scalars import json_number, resolve_plain

_MAX_DEPTH = 100
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt][\d:.]{8,}(?:Z|[-+]\d\d:\d\d)| [\d:.]{8,})?")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:)?([^?]*)(.*)", re.DOTALL)


class _FieldError(Exception):
    def __init__(self, node: Node, message: str) -> None:
        self.line = node.start_mark.line + 1
        self.message = message


def read_metadata(title: Location, lines: Sequence[Location]) -> Object:
    """`title` is the `# METADATA` comment. Empty fields and unknown ones are left out."""
    text = "".join(line.text[1:].removeprefix(" ") + "\n" for line in lines)
    if not text.strip():
        hint = "write its YAML in unindented comments on the very next lines"
        raise RegoError(PARSE_ERROR, "expected METADATA block, found whitespace", title, hint)
    try:
        decode_yaml(text, max_depth=_MAX_DEPTH)  # refuses what is too deep or too aliased to walk
        entries = _entries(next(yaml.compose_all(text, yaml.CBaseLoader), None))
        fields = {key: _FIELDS[key](node) for key, node in entries.items() if key in _FIELDS}
    except (DecodeError, _FieldError) as error:
        place = lines[min(error.line or 1, len(lines)) - 1]
        hint = "the comments under `# METADATA` are YAML, up to the first empty line"
        raise RegoError(PARSE_ERROR, error.message, place, hint) from None
    except yaml.YAMLError as error:
        raise RegoError(PARSE_ERROR, f"invalid YAML: {error}".split("\n")[0], title) from None
    return {key: value for key, value in fields.items() if value}


def _is_null(node: Node | None) -> bool:
    return node is None or (isinstance(node, ScalarNode) and _scalar(node) is None)


def _scalar(node: ScalarNode) -> Value:
    text: str = node.value
    if node.style:
        return text
    if _TIMESTAMP.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.isoformat().removesuffix("+00:00") + "Z" * (not moment.utcoffset())
    value = resolve_plain(text)
    if type(value) is bool and text.lower() not in ("true", "false"):
        return text
    return json_number(value) if type(value) is float else value


def _entries(node: Node | None) -> dict[str, Node]:
    if node is None or _is_null(node):
        return {}
    if not isinstance(node, MappingNode):
        raise _FieldError(node, "invalid METADATA: expected `key: value` pairs")
    merged: dict[str, Node] = {}
    entries: dict[str, Node] = {}
    for key, value in node.value:
        name = _text(key)
        if name in entries:
            raise _FieldError(key, f'invalid METADATA: mapping key "{name}" already defined')
        if name == "<<" and not key.style:
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                merged = _entries(source) | merged
        else:
            entries[name] = value
    return merged | entries


def _items(node: Node) -> list[Node]:
    if not isinstance(node, SequenceNode) and not _is_null(node):
        raise _FieldError(node, "invalid METADATA: expected a list")
    return node.value if isinstance(node, SequenceNode) else []


def _text(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise _FieldError(node, "invalid METADATA: expected text")
    return "" if _is_null(node) else node.value


def _flag(node: Node) -> bool:
    value = resolve_plain(_text(node))
    if value is not None and type(value) is not bool:
        raise _FieldError(node, "invalid METADATA: expected true or false")
    return bool(value)


def _value(node: Node) -> Value:
    if isinstance(node, ScalarNode):
        return _scalar(node)
    if isinstance(node, SequenceNode):
        return [_value(item) for item in node.value]
    return _object(node)


def _object(node: Node) -> Object:
    return {key: _value(value) for key, value in _entries(node).items()}


def _strings(node: Node, *names: str) -> Object:
    """Those of a mapping's named fields that hold text."""
    value = _value(node)
    if type(value) is not dict:
        raise _FieldError(node, "invalid value type, must be string or map")
    texts = {name: value[name].strip() for name in names if type(value.get(name)) is str}
    return {name: text for name, text in texts.items() if text}


def _author(node: Node) -> Object:
    if type(text := _value(node)) is not str:
        if author := _strings(node, "name", "email"):
            return author
        raise _FieldError(node, "invalid author definition: 'name' and/or 'email' values required")
    if not (words := text.split()):
        raise _FieldError(node, "invalid author definition: author is an empty string")
    email = words.pop()[1:-1] if words[-1][0] == "<" and words[-1][-1] == ">" else ""
    return {key: text for key, text in [("name", " ".join(words)), ("email", email)] if text}


def _related_resource(node: Node) -> Object:
    value = _value(node)
    resource = {"ref": value} if type(value) is str else _strings(node, "ref", "description")
    if not resource.get("ref") or not (parts := _URL.match(resource["ref"])):
        raise _FieldError(node, "invalid related-resource definition: 'ref' value required")
    scheme, path, query = parts.groups("")
    return resource | {"ref": scheme.lower() + quote(path, safe="/%#:@!$&'()*+,;=[]") + query}


def _schema(node: Node) -> Object:
    name, target = next(iter(_entries(node).items()), ("", node))
    path = _ref_path(name)
    if not path or (len(path) == 1 and name not in ROOT_DOCUMENTS):
        raise _FieldError(node, "invalid document reference")
    value = _value(target)
    if type(value) is dict:
        return {"path": path, "definition": value}
    if type(value) is not str:
        raise _FieldError(node, f'invalid schema declaration for path "{name}"')
    schema = _ref_path(value)
    if schema[:1] != ["schema"]:
        raise _FieldError(node, "invalid schema reference")
    return {"path": path, "schema": schema}


def _ref_path(text: str) -> list[str]:
    """The parts of a ref as text. Empty if it is no ref."""
    parser = ExpressionParser(tokenize(Source("", text)))
    try:
        term = parser.term()
        parser.expect(END, "")
    except (MismatchError, RegoError):
        return []
    parts = (term.head, *term.path) if isinstance(term, Ref) else (term,)
    if not isinstance(parts[0], Var):
        return []
    return [
        part.value if isinstance(part, Constant) and type(part.value) is str else part.location.text
        for part in parts
    ]


_FIELDS: dict[str, Callable[[Node], Value]] = {
    "scope": _text,
    "title": _text,
    "description": _text,
    "entrypoint": _flag,
    "organizations": lambda node: [_text(item) for item in _items(node) if not _is_null(item)],
    "related_resources": lambda node: [_related_resource(item) for item in _items(node)],
    "authors": lambda node: [_author(item) for item in _items(node)],
    "schemas": lambda node: [_schema(item) for item in _items(node)],
    "custom": _object,
    "labels": _object,
}
