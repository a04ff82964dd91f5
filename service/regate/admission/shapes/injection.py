"""`--inject`: merges what a mutating webhook will add into a template."""

from collections.abc import Sequence
from typing import TypeAlias

from regate.admission.shapes.paths import EVERY
from regate.admission.shapes.sources import unnamed_items
from regate.bundles import BundleError
from regate.bundles.documents import read_documents
from regate.bundles.loader import read_named_file
from regate.kube.objects import object_at
from regate.rego.values import Object, Value

Injection: TypeAlias = Object

_BY_NAME = ("containers", "initContainers", "volumes", "env")
_REPLACED = ("command", "args")
_HINT = "write the part of a Pod that is added, such as `spec: {initContainers: [...]}`"


def read_injections(file: str) -> list[Injection]:
    documents = read_documents(file, read_named_file(file))
    if not documents:
        raise BundleError(file, "there is nothing to inject", None, _HINT)
    return [_injection(file, each.line, each.value) for each in documents]


def _injection(file: str, line: int, value: Value) -> Injection:
    if type(value) is not dict or value.get("kind", "Pod") != "Pod":
        raise BundleError(file, "not a part of a Pod", line, _HINT)
    parts = {key: part for key, part in value.items() if key not in ("apiVersion", "kind")}
    for key, part in parts.items():
        if key not in ("metadata", "spec") or type(part) is not dict:
            raise BundleError(file, f"`{key}` is not a Pod's `metadata` or `spec`", line, _HINT)
    for path in unnamed_items(object_at(parts, "spec")):
        raise BundleError(file, f"`{path[-1]}` must be a list of objects with names", line)
    return parts


def injected(pod: Object, injections: Sequence[Injection]) -> Object:
    for injection in injections:
        pod = _merged("", pod, injection)
    return pod


def _merged(key: str, own: Value, added: Value) -> Value:
    if type(added) is dict:
        fields = object_at(own)
        return fields | {name: _merged(name, fields.get(name), v) for name, v in added.items()}
    if type(added) is not list or key in _REPLACED:
        return own if added is None else added
    items = own if type(own) is list else []
    if key in _BY_NAME and all(type(each) is dict and "name" in each for each in (*items, *added)):
        return _merged_by_name(items, added)
    return items + [each for each in added if each not in items]


def _merged_by_name(own: list[Object], added: list[Object]) -> list[Object]:
    """A new item goes before the next one that the template already has, or else at the end."""
    items = list(own)
    before: dict[int, list[Object]] = {}
    new: list[Object] = []
    for item in added:
        places = [at for at, each in enumerate(own) if item["name"] in (each["name"], EVERY)]
        for at in places:
            items[at] = _merged("", items[at], item | {"name": own[at]["name"]})
        if places:
            before.setdefault(places[0], []).extend(new)
            new = []
        elif item["name"] != EVERY:
            new.append(item)
    return [each for at, item in enumerate(items) for each in (*before.get(at, ()), item)] + new
