"""Reads Kubernetes objects out of YAML or JSON, each with the place where it was written."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from regate.bundles.documents import read_documents
from regate.bundles.errors import BundleError, BundleWarning
from regate.compat.patterns import lazy_pattern
from regate.rego.errors import RegoError
from regate.rego.values import Object, Value, equal
from regate.rego.values.yaml_codec import YamlNode

FieldPath: TypeAlias = tuple[str | int, ...]

WHERE_DATA_GOES = "a bundle takes data only from files named data.json or data.yaml"

_LOOKS_LIKE_KUBERNETES = lazy_pattern(
    rb"""gatekeeper\.sh|apiVersion|(?m:^[^\w\n]{0,80}(kind|items)["']?:)"""
)
_ADMISSION_POLICY = lazy_pattern(
    rb"(?<!admission\.)gatekeeper\.sh/|PodSecurityConfiguration|regate\.dev/v1"
)
_TOP_LEVEL_FIELDS = frozenset({"metadata", "spec", "plugins", "defaults", "items"})
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
# Deep enough for `spec.targets[0].code[1].source.libs[0]`.
_LOCATED_DEPTH = 8


@dataclass(frozen=True, slots=True, eq=False)
class Resource:
    """An object whose `apiVersion` and `kind` are strings."""

    value: Object = field(repr=False)
    file: str
    line: int = 1
    lines: Mapping[FieldPath, int] = field(default_factory=dict, repr=False)  # of its fields
    flaw: str = ""  # why `value` is not the whole object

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
        return BundleError(self.file, self._about(path, complaint), self.line_of(path), hint)

    def warning(self, path: FieldPath, complaint: str, hint: str | None = None) -> BundleWarning:
        return BundleWarning(self.file, self._about(path, complaint), self.line_of(path), hint)

    def _about(self, path: FieldPath, complaint: str) -> str:
        steps = "".join(f"[{step}]" if type(step) is int else f".{step}" for step in path)
        parts = (f"{self.kind} {self.name}".strip(), steps.removeprefix("."), complaint)
        return ": ".join(filter(None, parts))


@dataclass(frozen=True, slots=True, eq=False)
class ResourceFile:
    """A file's objects, its text for `regate build`, and warnings about its other content."""

    name: str
    content: bytes = field(repr=False)
    resources: tuple[Resource, ...]
    warnings: tuple[RegoError, ...] = ()
    is_foreign: bool = False  # nothing in it has to do with Kubernetes


def parse_resource_file(file: str, content: bytes) -> ResourceFile:
    """A YAML file in a bundle. A Helm template that does not parse is skipped with a warning."""
    try:
        return read_resources(file, content)
    except BundleError:
        if b"{{" not in content or mentions_admission_policy(content):
            raise
    hint = "render it first, or leave it out with --ignore"
    warning = BundleWarning(file, "passed over: it is a template, such as Helm's", hint=hint)
    return ResourceFile(file, content, (), (warning,))


def mentions_admission_policy(content: bytes) -> bool:
    return _mentions(_ADMISSION_POLICY, content)


def unenforced(file: str, content: bytes) -> Iterator[BundleWarning]:
    """Warns of admission policy in a file that is read as data, or not at all."""
    if mentions_admission_policy(content):
        hint = "put admission policy in a YAML file that is not named data.yaml"
        yield BundleWarning(file, "the admission policy in it is not enforced", hint=hint)


def _mentions(pattern: re.Pattern[bytes], content: bytes) -> bool:
    # Without its zero bytes, UTF-16 is searched as well.
    return pattern.search(content.replace(b"\0", b"")) is not None


def parse_resources(file: str, content: bytes, *, only_objects: bool = False) -> list[Resource]:
    return list(read_resources(file, content, only_objects=only_objects).resources)


def read_resources(file: str, content: bytes, *, only_objects: bool = False) -> ResourceFile:
    """The objects in a file, with each list unpacked.

    Other content gets a warning, or an error if it looks like a damaged object or `only_objects`
    is set.
    """
    has_its_name = posixpath.basename(file).lower() in _KUSTOMIZATIONS
    try:
        documents = read_documents(file, content)
    except BundleError:
        if only_objects or has_its_name or _mentions(_LOOKS_LIKE_KUBERNETES, content):
            raise
        return ResourceFile(file, content, (), (_no_object(file, None),), is_foreign=True)
    found: list[Resource | BundleWarning] = []
    has_kustomization = False
    for document in documents:
        if _is_kustomization(document.value, has_its_name):
            found += _unapplied(file, document)
            has_kustomization = True
        else:
            found += _unpack(file, document.value, document, only_objects)
    resources = tuple(each for each in found if isinstance(each, Resource))
    warnings = tuple(each for each in found if isinstance(each, BundleWarning))
    if resources or has_kustomization:
        return ResourceFile(file, content, resources, warnings)
    return ResourceFile(file, content, (), warnings[:1], is_foreign=True)


def _no_object(file: str, line: int | None) -> BundleWarning:
    return BundleWarning(file, "passed over: it is no Kubernetes object", line, WHERE_DATA_GOES)


def _is_kustomization(value: Value, by_name: bool) -> bool:
    """Kustomize needs neither `apiVersion` nor `kind`. Flux has a kind of the same name."""
    if type(value) is not dict:
        return False
    if version := value.get("apiVersion"):
        return str(version).startswith("kustomize.config.k8s.io/")
    return value.get("kind") == "Kustomization" or (by_name and "spec" not in value)


def _unapplied(file: str, kustomization: YamlNode) -> Iterator[BundleWarning]:
    """Warns of what a kustomization would change. Listing files beside it changes nothing."""
    fields = kustomization.value
    keys = [key for key in fields if key not in ("apiVersion", "kind", "metadata", "resources")]
    listed = fields.get("resources")
    outside = [name for name in listed if _is_elsewhere(str(name))] if type(listed) is list else []
    if unapplied := [f"`{key}`" for key in keys] + [f"the resource {name}" for name in outside]:
        complaint = f"a kustomization is not applied, so this leaves out {', '.join(unapplied)}"
        hint = "give Regate the output of `kustomize build`"
        yield BundleWarning(file, complaint, kustomization.line, hint)


def _is_elsewhere(resource: str) -> bool:
    return resource.startswith(("..", "/", "github.com/", "git@")) or "://" in resource


def _unpack(
    file: str, value: Value, node: YamlNode, only_objects: bool
) -> Iterator[Resource | BundleWarning]:
    if type(value) is list:
        nodes = node.items or [YamlNode(item, node.line) for item in value]
        for item, item_node in zip(value, nodes, strict=True):
            yield from _unpack(file, item, item_node, only_objects)
        return
    if missing := _missing_field(value):
        if only_objects or _is_damaged(value):
            raise BundleError(file, f"not a Kubernetes object: it has no `{missing}`", node.line)
        yield _no_object(file, node.line)
        return
    is_policy = "gatekeeper.sh" in value["apiVersion"] or ".config.k8s" in value["apiVersion"]
    is_list = value["kind"].endswith("List") and "items" in value
    lines = _lines(file, node, (), _LOCATED_DEPTH if is_policy and not is_list else 1)
    if not is_list:
        yield Resource(value, file, node.line, lines)
    # If an object has `items`, kubectl creates those and other clients the object, so take both.
    if is_list or type(value.get("items")) is list:
        below = [child for key, child in node.entries if key.value == "items"]
        place = below[-1] if below else YamlNode(None, node.line)
        items = _typed_items(value, is_list)
        yield from (each for each in _unpack(file, items, place, is_list) if type(each) is Resource)


def _typed_items(listing: Object, is_list: bool) -> Value:
    """The API server leaves the kind out of the items of a `PodList`, and kubectl fills it in."""
    items, kind = listing["items"] or [], listing["kind"].removesuffix("List")
    if not kind or type(items) is not list:
        return items
    implied = {"apiVersion": listing["apiVersion"], "kind": kind}
    return [
        implied | item if type(item) is dict and (is_list or "metadata" in item) else item
        for item in items
    ]


def _missing_field(value: Value) -> str | None:
    fields = value if type(value) is dict else {}
    names = ("apiVersion", "kind")
    return next((n for n in names if type(fields.get(n)) is not str or not fields[n]), None)


def _is_damaged(value: Value) -> bool:
    if type(value) is not dict:
        return type(value) is str and "gatekeeper.sh/" in value
    keys = {key.lower() for key in value}
    if keys & {"apiversion", "kind"} and keys & _TOP_LEVEL_FIELDS:
        return True
    if type(items := value.get("items")) is list and not all(map(_missing_field, items)):
        return True
    return "gatekeeper.sh" in str(value.get("apiVersion")) or keys >= {"metadata", "spec"}


def _lines(file: str, node: YamlNode, path: FieldPath, depth: int) -> dict[FieldPath, int]:
    """The line of each field. Refuses a key with two values, as the later would silently win."""
    children: list[tuple[str | int, int, YamlNode]] = []
    if depth:
        children += [(index, item.line, item) for index, item in enumerate(node.items)]
        children += [(key.text, key.line, item) for key, item in node.entries if key.text]
    lines: dict[FieldPath, int] = {}
    values: dict[str | int, Value] = {}
    for step, line, child in children:
        below = (*path, step)
        if step != "<<" and not equal(values.setdefault(step, child.value), child.value):
            hint = None if path else "put a line of `---` between two objects"
            raise BundleError(file, f"`{step}` is already set on line {lines[below]}", line, hint)
        lines[below] = line
        lines |= _lines(file, child, below, depth - 1)
    return lines
