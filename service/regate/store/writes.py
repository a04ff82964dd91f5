"""Data and policies that clients have written, beside the bundles and never within their roots.

A write is a plain value, so every worker that applies the same writes holds the same overlay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, TypeAlias

from regate.bundles import Bundle
from regate.bundles.manifest import paths_overlap, root_keys
from regate.rego.builtins.json_patch import patch
from regate.rego.errors import BuiltinError
from regate.rego.runtime.access import lookup_stored, lookup_stored_path
from regate.rego.syntax import parse_module
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import UNDEFINED, Object, Value

DataPath: TypeAlias = tuple[str, ...]

_DEEPEST_PATH = 128


@dataclass(frozen=True, slots=True)
class PutData:
    path: DataPath
    value: Value
    only_if_absent: bool = False


@dataclass(frozen=True, slots=True)
class DataPatch:
    op: Literal["add", "remove", "replace"]
    path: DataPath
    value: Value = None


@dataclass(frozen=True, slots=True)
class PatchData:
    patches: tuple[DataPatch, ...]  # all of them apply, or none


@dataclass(frozen=True, slots=True)
class PutPolicy:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class DeletePolicy:
    id: str


Write: TypeAlias = PutData | PatchData | PutPolicy | DeletePolicy


class Refusal(Enum):
    INVALID = auto()
    NOT_FOUND = auto()
    CONFLICT = auto()  # the path leads through something that is no object
    ALREADY_THERE = auto()
    FORBIDDEN = auto()


class WriteError(Exception):
    def __init__(self, refusal: Refusal, message: str) -> None:
        super().__init__(refusal, message)
        self.refusal = refusal
        self.message = message


@dataclass(frozen=True, slots=True)
class Overlay:
    data: Object = field(default_factory=dict)
    modules: Mapping[str, Module] = field(default_factory=dict)  # by id

    def after(
        self, write: Write, bundles: Sequence[Bundle], rego_version: RegoVersion | None
    ) -> "Overlay":
        """Raises `WriteError`, or `RegoError` for a policy that does not parse."""
        if isinstance(write, PutPolicy | DeletePolicy):
            return replace(self, modules=self._modules_after(write, bundles, rego_version))
        data = self.data
        for change in write.patches if isinstance(write, PatchData) else [write]:
            _refuse_if_owned(change.path, bundles)
            data = _patched(
                data, change if isinstance(change, DataPatch) else _as_add(data, change)
            )
        return replace(self, data=data)

    def outside(self, bundles: Sequence[Bundle]) -> "Overlay":
        """Without what these bundles own. As in OPA, a new bundle takes over its roots."""
        data = self.data
        for root in (root_keys(root) for bundle in bundles for root in bundle.roots):
            data = _without(data, root) if root else {}
        modules = {id: m for id, m in self.modules.items() if not _owner(m.package, bundles)}
        return Overlay(data, modules)

    def _modules_after(
        self,
        write: PutPolicy | DeletePolicy,
        bundles: Sequence[Bundle],
        version: RegoVersion | None,
    ) -> Mapping[str, Module]:
        for bundle in bundles:
            if any(module.location.file.lstrip("/") == write.id for module in bundle.modules):
                raise WriteError(Refusal.INVALID, f"{write.id} is part of the bundle {bundle.name}")
        if isinstance(write, PutPolicy):
            module = parse_module(write.id, write.text, version)
            _refuse_if_owned(module.package, bundles)
            return {**self.modules, write.id: module}
        if write.id not in self.modules:
            raise WriteError(Refusal.NOT_FOUND, f"there is no policy with the id {write.id!r}")
        return {id: module for id, module in self.modules.items() if id != write.id}


def _owner(path: DataPath, bundles: Sequence[Bundle]) -> Bundle | None:
    """The bundle with a root at, above or below the path."""
    for bundle in bundles:
        if any(paths_overlap(root_keys(root), path) for root in bundle.roots):
            return bundle
    return None


def _refuse_if_owned(path: DataPath, bundles: Sequence[Bundle]) -> None:
    if len(path) > _DEEPEST_PATH:
        raise WriteError(Refusal.INVALID, f"a path has at most {_DEEPEST_PATH} segments")
    if bundle := _owner(path, bundles):
        message = f'path {"/".join(path)} is owned by bundle "{bundle.name}"'
        raise WriteError(Refusal.INVALID, message)


def _as_add(data: Object, put: PutData) -> DataPatch:
    """A PUT makes the objects that are missing on the way."""
    node, value = data, put.value
    for depth, key in enumerate(put.path):
        if (child := lookup_stored(node, key)) is not UNDEFINED:
            node = child
            continue
        if type(node) is not dict:
            raise WriteError(Refusal.CONFLICT, f"/{'/'.join(put.path[:depth])} is not an object")
        for missing in reversed(put.path[depth + 1 :]):
            value = {missing: value}
        return DataPatch("add", put.path[: depth + 1], value)
    if put.only_if_absent:
        raise WriteError(Refusal.ALREADY_THERE, "the document exists")
    return DataPatch("add", put.path, value)


def _patched(data: Object, change: DataPatch) -> Object:
    if not change.path and (change.op == "remove" or type(change.value) is not dict):
        raise WriteError(Refusal.INVALID, "the root of the data must remain an object")
    try:
        patched = patch(data, [{"op": change.op, "path": list(change.path), "value": change.value}])
    except BuiltinError:
        patched = UNDEFINED
    if not isinstance(patched, dict):
        raise WriteError(Refusal.NOT_FOUND, f"/{'/'.join(change.path)}: document does not exist")
    return patched


def _without(data: Object, path: DataPath) -> Object:
    if lookup_stored_path(data, path) is UNDEFINED:
        return data
    return _patched(data, DataPatch("remove", path))
