"""Gatekeeper's `Config` and `SyncSet`, and the annotation that says what a template reads."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec

from regate.admission.model.fields import Fields, read_fields, read_spec
from regate.admission.model.selectors import NamespaceGlob
from regate.bundles.resources import Resource
from regate.kube.objects import GroupVersionKind, metadata_text, object_at
from regate.rego.errors import RegoError
from regate.rego.values.json_codec import DecodeError, decode_json

Process = Literal["webhook", "mutation-webhook", "audit", "sync"]
# Alternative kinds for the same objects. The cluster must serve at least one of them.
SyncRequirement: TypeAlias = tuple[GroupVersionKind, ...]

GATEKEEPER_NAMESPACE = "gatekeeper-system"

_SYNC_ANNOTATION = "metadata.gatekeeper.sh/requires-sync-data"
_Names = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


class _Kind(Fields, frozen=True):
    version: str
    kind: str
    group: str = ""


class _Sync(Fields, frozen=True):
    sync_only: tuple[_Kind, ...] = ()


class _Exclusion(Fields, frozen=True):
    excluded_namespaces: tuple[NamespaceGlob, ...] = ()
    processes: tuple[Literal[Process, "*"], ...] = ()


class _ConfigSpec(Fields, frozen=True):
    sync: _Sync = _Sync()
    match: tuple[_Exclusion, ...] = ()
    validation: Any = None  # Gatekeeper's own tracing
    readiness: Any = None


class _SyncSetSpec(Fields, frozen=True):
    gvks: tuple[_Kind, ...] = ()


class _Equivalents(Fields, frozen=True):
    groups: _Names
    versions: _Names
    kinds: _Names


@dataclass(frozen=True, slots=True)
class Config:
    sync: tuple[SyncRequirement, ...]
    excluded: tuple[tuple[Process, str], ...] = ()  # each with a glob of namespaces


def read_config(resource: Resource) -> Config:
    if resource.kind == "SyncSet":
        return Config(_required(read_spec(resource, _SyncSetSpec).gvks))
    spec = read_spec(resource, _ConfigSpec)
    excluded = tuple(
        (process, pattern)
        for each in spec.match
        for process, pattern in product(get_args(Process), each.excluded_namespaces)
        if process in each.processes or "*" in each.processes
    )
    return Config(_required(spec.sync.sync_only), excluded)


def stray_config(resource: Resource, gatekeeper_namespace: str) -> RegoError | None:
    """Gatekeeper obeys one `Config` only. Otherwise any tenant could exempt any namespace."""
    namespace = metadata_text(resource.value, "namespace") or gatekeeper_namespace
    if resource.kind != "Config" or (resource.name, namespace) == ("config", gatekeeper_namespace):
        return None
    complaint = f"it has no effect: only the one named config in {gatekeeper_namespace} counts"
    hint = f"if Gatekeeper runs in {namespace}, pass --gatekeeper-namespace {namespace}"
    return resource.warning((), complaint, hint if resource.name == "config" else None)


def _required(kinds: tuple[_Kind, ...]) -> tuple[SyncRequirement, ...]:
    return tuple((GroupVersionKind(each.group, each.version, each.kind),) for each in kinds)


def sync_requirements(template: Resource) -> tuple[SyncRequirement, ...]:
    path = ("metadata", "annotations", _SYNC_ANNOTATION)
    text = object_at(template.value, *path[:-1]).get(_SYNC_ANNOTATION) or "[]"
    try:
        # By convention the JSON stands between a pair of quotes.
        listed = decode_json(str(text).strip().strip('"'))
    except DecodeError as error:
        raise template.fault(path, error.message) from None
    return tuple(
        tuple(
            GroupVersionKind(*parts)
            for each in alternatives
            for parts in product(each.groups, each.versions, each.kinds)
        )
        for alternatives in read_fields(template, path, listed, list[list[_Equivalents]])
    )
