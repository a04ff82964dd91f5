"""Finds the METADATA blocks among the comments, reads each, and attaches it to what follows.

OPA reads their YAML by other rules than data files: `yes` and `on` stay strings, a date becomes a
timestamp, a repeated key is an error, and a text field takes any scalar as it is spelled.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from msgspec.structs import replace

from regate.rego.errors import PARSE_ERROR, RegoError, raise_all
from regate.rego.location import Location, Source
from regate.rego.syntax.cursor import MismatchError
from regate.rego.syntax.expressions import ExpressionParser
from regate.rego.syntax.lexer import END, is_metadata_title, tokenize
from regate.rego.syntax.nodes import ROOTS, Annotation, Constant, Import, Module, Ref, Rule, Var
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import YamlNode, first_yaml_document
from regate.rego.values.yaml_scalars import json_number, resolve_plain

_TARGETS = {"rule": "rule", "document": "rule", "package": "package", "subpackages": "package"}
_NOUNS = {Module: "package", Import: "import", Rule: "rule"}
_MAX_DEPTH = 100
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt][\d:.]{8,}(?:Z|[-+]\d\d:\d\d)| [\d:.]{8,})?")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:)?([^?]*)(.*)", re.DOTALL)


def annotated(module: Module) -> Module:
    blocks = _blocks(module.comments)
    if not blocks:
        return module
    statements: list[Module | Import | Rule] = [module, *module.imports, *module.rules]
    statements.sort(key=lambda statement: statement.location.start)
    starts = [statement.location.start for statement in statements]
    attached = defaultdict(list)
    errors = []
    for title, *lines in blocks:
        following = bisect_right(starts, title.start)
        statement = statements[following] if following < len(statements) else None
        try:
            fields = _read_metadata(title, lines)
            _settle_scope(fields, _NOUNS[type(statement)] if statement else "", title)
        except RegoError as error:
            errors.append(error)
        else:
            place, for_filters = replace(title, end=lines[-1].end), fields.pop("compile", {})
            attached[statement].append(Annotation(fields, place, for_filters))
    raise_all(errors)
    rules = tuple(
        replace(rule, annotations=tuple(attached[rule])) if rule in attached else rule
        for rule in module.rules
    )
    return replace(module, rules=rules, annotations=tuple(attached[module]))


def _blocks(comments: Sequence[Location]) -> list[list[Location]]:
    """Each `# METADATA` comment, with the comments directly below it. None is indented."""
    blocks: list[list[Location]] = []
    block: list[Location] = []
    for comment in comments:
        if is_metadata_title(comment.text) and comment.col == 1:
            block = [comment]
            blocks.append(block)
        elif block and comment.source.text[block[-1].end : comment.start] in ("\n", "\r\n"):
            block.append(comment)
        else:
            block = []
    return blocks


def _settle_scope(fields: Object, target: str, location: Location) -> None:
    usual = "document" if target == "rule" and "entrypoint" in fields else target
    scope = fields.setdefault("scope", usual)
    if scope not in _TARGETS:
        choices = "'rule', 'document', 'package', or 'subpackages'"
        message = f"invalid annotation scope '{scope}'. Use one of {choices}"
    elif _TARGETS[scope] != target:
        found = f" (have {target})" if target else ""
        message = f"annotation scope '{scope}' must be applied to {_TARGETS[scope]}{found}"
    elif "entrypoint" in fields and scope not in ("document", "package"):
        message = f"annotation entrypoint applied to non-document or package scope '{scope}'"
    else:
        return
    misplaced = target in ("", "import")
    hint = "a METADATA block stands above the package line or a rule" if misplaced else None
    raise RegoError(PARSE_ERROR, message, location, hint)


def _read_metadata(title: Location, lines: Sequence[Location]) -> Object:
    """`title` is the `# METADATA` comment. Empty fields and unknown ones are left out."""
    text = "".join(line.text[1:].removeprefix(" ") + "\n" for line in lines)
    if not text.strip():
        hint = "write its YAML in unindented comments on the very next lines"
        raise RegoError(PARSE_ERROR, "expected METADATA block, found whitespace", title, hint)
    try:
        entries = _entries(first_yaml_document(text, max_depth=_MAX_DEPTH, locate=True))
        fields = {key: _FIELDS[key](node) for key, node in entries.items() if key in _FIELDS}
    except DecodeError as error:
        place = lines[min(error.line or 1, len(lines)) - 1]
        hint = "the comments under `# METADATA` are YAML, up to the first empty line"
        raise RegoError(PARSE_ERROR, error.message, place, hint) from None
    return {key: value for key, value in fields.items() if value}


def _entries(node: YamlNode) -> dict[str, YamlNode]:
    if node.value is None:
        return {}
    if type(node.value) is not dict:
        raise DecodeError("invalid METADATA: expected `key: value` pairs", node.line)
    merged: dict[str, YamlNode] = {}
    entries: dict[str, YamlNode] = {}
    for key, value in node.entries:
        name = _text(key)
        if name in entries:
            raise DecodeError(f'invalid METADATA: mapping key "{name}" already defined', key.line)
        if name == "<<" and key.is_plain:
            for source in value.items if type(value.value) is list else [value]:
                merged = _entries(source) | merged
        else:
            entries[name] = value
    return merged | entries


def _items(node: YamlNode) -> Sequence[YamlNode]:
    if node.value is not None and type(node.value) is not list:
        raise DecodeError("invalid METADATA: expected a list", node.line)
    return node.items


def _text(node: YamlNode) -> str:
    if node.text is None:
        raise DecodeError("invalid METADATA: expected text", node.line)
    return "" if node.value is None else node.text


def _flag(node: YamlNode) -> bool:
    value = resolve_plain(_text(node))
    if value is not None and type(value) is not bool:
        raise DecodeError("invalid METADATA: expected true or false", node.line)
    return bool(value)


def _value(node: YamlNode) -> Value:
    value, text = node.value, node.text
    if text is None:
        return list(map(_value, node.items)) if type(value) is list else _object(node)
    if node.is_plain and _TIMESTAMP.fullmatch(text):
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            return time.isoformat().removesuffix("+00:00") + "Z" * (not time.utcoffset())
    if type(value) is bool and text.lower() not in ("true", "false"):
        return text
    return json_number(value) if type(value) is float else value


def _object(node: YamlNode) -> Object:
    return {key: _value(value) for key, value in _entries(node).items()}


def _strings(node: YamlNode, *names: str) -> Object:
    """Those of a mapping's named fields that hold text."""
    value = _value(node)
    if type(value) is not dict:
        raise DecodeError("invalid value type, must be string or map", node.line)
    texts = {name: value[name].strip() for name in names if type(value.get(name)) is str}
    return {name: text for name, text in texts.items() if text}


def _author(node: YamlNode) -> Object:
    if type(text := _value(node)) is not str:
        if author := _strings(node, "name", "email"):
            return author
        raise DecodeError(
            "invalid author definition: 'name' and/or 'email' values required", node.line
        )
    if not (words := text.split()):
        raise DecodeError("invalid author definition: author is an empty string", node.line)
    email = words.pop()[1:-1] if words[-1][0] == "<" and words[-1][-1] == ">" else ""
    return {key: text for key, text in [("name", " ".join(words)), ("email", email)] if text}


def _related_resource(node: YamlNode) -> Object:
    value = _value(node)
    resource = {"ref": value} if type(value) is str else _strings(node, "ref", "description")
    if not resource.get("ref") or not (parts := _URL.match(resource["ref"])):
        raise DecodeError("invalid related-resource definition: 'ref' value required", node.line)
    scheme, path, query = parts.groups("")
    return resource | {"ref": scheme.lower() + quote(path, safe="/%#:@!$&'()*+,;=[]") + query}


def _schema(node: YamlNode) -> Object:
    name, target = next(iter(_entries(node).items()), ("", node))
    path = _ref_path(name)
    if not path or (len(path) == 1 and name not in ROOTS):
        raise DecodeError("invalid document reference", node.line)
    value = _value(target)
    if type(value) is dict:
        return {"path": path, "definition": value}
    if type(value) is not str:
        raise DecodeError(f'invalid schema declaration for path "{name}"', node.line)
    schema = _ref_path(value)
    if schema[:1] != ["schema"]:
        raise DecodeError("invalid schema reference", node.line)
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


_FIELDS: dict[str, Callable[[YamlNode], Value]] = {
    "scope": _text,
    "title": _text,
    "description": _text,
    "entrypoint": _flag,
    "organizations": lambda node: [_text(item) for item in _items(node) if item.value is not None],
    "related_resources": lambda node: [_related_resource(item) for item in _items(node)],
    "authors": lambda node: [_author(item) for item in _items(node)],
    "schemas": lambda node: [_schema(item) for item in _items(node)],
    "custom": _object,
    "labels": _object,
    "compile": _object,
}
