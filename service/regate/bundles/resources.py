"""Reads Kubernetes objects out of YAML, each with the place where it was written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from regate.bundles.errors import BundleError
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.rego.values.yaml_codec import decode_yaml_documents

FieldPath: TypeAlias = tuple[str | int, ...]

_LOOKS_LIKE_KUBERNETES = re.compile(rb"""gatekeeper\.sh|apiVersion|(?m:^[^\w\n]{0,80}kind["']?:)""")
_ADMISSION_POLICY = re.compile(rb"gatekeeper\.sh/|PodSecurityConfiguration")
# Deep enough for `spec.targets[0].code[1].source.libs[0]`.
_LOCATED_DEPTH = 8


@dataclass(frozen=True, slots=True, eq=False)
class Resource:
    """An object whose `apiVersion` and `kind` are strings."""

    value: Object = field(repr=False)
    file: str
    line: int = 1
    lines: Mapping[FieldPath, int] = field(default_factory=dict, repr=False)  # of its fields

    @property
    def group(self) -> str:
        return str(self.value["apiVersion"].rpartition("/")[0])

    @property
    def kind(self) -> str:
        return str(self.value["kind"])

    @property
    def name(self) -> str:
        metadata = self.value.get("metadata")
        name = metadata.get("name") if type(metadata) is dict else None
        return name if type(name) is str else ""

    def line_of(self, path: FieldPath) -> int:
        """The line of a field, or of the nearest one around it."""
        around = (path[:length] for length in range(len(path), 0, -1))
        return next((self.lines[each] for each in around if each in self.lines), self.line)

    def fault(self, path: FieldPath, complaint: str, hint: str | None = None) -> BundleError:
        steps = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in path)
        parts = (f"{self.kind} {self.name}".strip(), steps.removeprefix("."), complaint)
        return BundleError(self.file, ": ".join(filter(None, parts)), self.line_of(path), hint)


@dataclass(frozen=True, slots=True, eq=False)
class ResourceFile:
    """A file's objects, with its text for packing."""

    name: str
    content: bytes = field(repr=False)
    resources: tuple[Resource, ...]


def parse_resource_file(file: str, content: bytes) -> ResourceFile | None:
    resources = tuple(parse_resources(file, content))
    return ResourceFile(file, content, resources) if resources else None


def mentions_admission_policy(content: bytes) -> bool:
    return _mentions(_ADMISSION_POLICY, content)


def _mentions(pattern: re.Pattern[bytes], content: bytes) -> bool:
    # Without its zero bytes, UTF-16 is searched as well.
    return pattern.search(content.replace(b"\0", b"")) is not None


def parse_resources(file: str, content: bytes, *, only_objects: bool = False) -> list[Resource]:
    """The objects in a file of YAML or JSON, with each `List` unpacked.

    Other content is passed over, unless it looks like a damaged object or `only_objects` is set.
    """
    if not (only_objects or _mentions(_LOOKS_LIKE_KUBERNETES, content)):
        return []
    return [
        resource
        for value, node in _documents(file, content)
        for resource in _unpack(file, value, node, only_objects)
    ]


def _documents(file: str, content: bytes) -> list[tuple[Value, Any]]:
    """Each document's value, and the YAML node that knows its lines."""
    import yaml

    try:
        documents = decode_yaml_documents(content)
        composed = yaml.compose_all(content, yaml.CBaseLoader)
        nodes = {node.start_mark.line + 1: node for node in composed}
    except DecodeError as error:
        try:
            return [(decode_json(content), None)]  # not all JSON is valid YAML
        except DecodeError:
            raise BundleError(file, error.message, error.line) from None
    except yaml.YAMLError:  # the composer refuses an anchor that is defined again
        nodes = {}
    return [(document.value, nodes.get(document.line)) for document in documents]


def _unpack(file: str, value: Value, node: Any, only_objects: bool) -> Iterator[Resource]:
    line = node.start_mark.line + 1 if node else 1
    if type(value) is list:
        nodes = node.value if node else [None] * len(value)
        for item, item_node in zip(value, nodes, strict=True):
            yield from _unpack(file, item, item_node, only_objects)
    elif missing := _missing_field(value):
        if only_objects or _is_damaged(value):
            raise BundleError(file, f"not a Kubernetes object: it has no `{missing}`", line)
    elif value["kind"].endswith("List") and "items" in value:
        _lines(file, node, (), 1)
        below = (child for step, _, child in _children(node) if step == "items")
        items = _typed_items(value)
        yield from _unpack(file, items, next(below, None) if items else None, True)
    else:
        is_policy = "gatekeeper.sh" in value["apiVersion"] or ".config.k8s" in value["apiVersion"]
        depth = _LOCATED_DEPTH if is_policy else 1
        yield Resource(value, file, line, _lines(file, node, (), depth))


def _typed_items(listing: Object) -> Value:
    """The API server leaves the kind out of the items of a `PodList`."""
    items, kind = listing["items"] or [], listing["kind"].removesuffix("List")
    if not kind or type(items) is not list:
        return items
    implied = {"apiVersion": listing["apiVersion"], "kind": kind}
    return [implied | item if type(item) is dict else item for item in items]


def _missing_field(value: Value) -> str | None:
    fields = value if type(value) is dict else {}
    names = ("apiVersion", "kind")
    return next((n for n in names if type(fields.get(n)) is not str or not fields[n]), None)


def _is_damaged(value: Value) -> bool:
    if type(value) is not dict:
        return type(value) is str and "gatekeeper.sh/" in value
    keys = {key.lower() for key in value}
    if keys & {"apiversion", "kind"} and keys & {"metadata", "spec", "plugins", "defaults"}:
        return True
    return "gatekeeper.sh" in str(value.get("apiVersion")) or keys >= {"metadata", "spec"}


def _children(node: Any) -> list[tuple[str | int, Any, Any]]:
    """The step to each child, the node that starts it, and the child."""
    if node is None or node.id == "scalar":
        return []
    if node.id == "sequence":
        return [(index, item, item) for index, item in enumerate(node.value)]
    return [(key.value, key, item) for key, item in node.value if key.id == "scalar"]


def _lines(file: str, node: Any, path: FieldPath, depth: int) -> dict[FieldPath, int]:
    """Also refuses a repeated key, since the later one would silently replace the earlier."""
    lines: dict[FieldPath, int] = {}
    for step, start, child in _children(node) if depth else ():
        below, line = (*path, step), start.start_mark.line + 1
        if below in lines and step != "<<":
            hint = None if path else "put a line of `---` between two objects"
            raise BundleError(file, f"`{step}` is already set on line {lines[below]}", line, hint)
        lines[below] = line
        lines |= _lines(file, child, below, depth - 1)
    return lines
