"""What clients may write: data and policies beside the bundles, and never within their roots.

A write is a plain value, so every worker that applies the same writes holds the same policy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, TypeAlias

from regate.bundles import Bundle
from regate.bundles.manifest import paths_overlap, root_keys
from regate.rego.runtime.access import lookup_path
from regate.rego.syntax import parse_module
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import UNDEFINED, Object, Value
from regate.rego.values.patching import Draft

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


def policy_id_of(module: Module) -> str:
    """What REST clients know it by."""
    return module.location.file.lstrip("/")


def modules_after(
    modules: Mapping[str, Module],
    write: PutPolicy | DeletePolicy,
    bundles: Sequence[Bundle],
    version: RegoVersion | None,
) -> Mapping[str, Module]:
    """Raises `WriteError`, or `RegoError` for a policy that does not parse."""
    for bundle in bundles:
        if any(policy_id_of(module) == write.id for module in bundle.modules):
            raise WriteError(Refusal.INVALID, f"{write.id} is part of the bundle {bundle.name}")
    if isinstance(write, PutPolicy):
        module = parse_module(write.id, write.text, version)
        refuse_if_owned(module.package, bundles)
        return {**modules, write.id: module}
    if write.id not in modules:
        raise WriteError(Refusal.NOT_FOUND, f"there is no policy with the id {write.id!r}")
    return {id: module for id, module in modules.items() if id != write.id}


def modules_outside(modules: Mapping[str, Module], bundles: Sequence[Bundle]) -> dict[str, Module]:
    return {id: module for id, module in modules.items() if not _owner(module.package, bundles)}


def data_outside(data: Object, bundles: Sequence[Bundle]) -> Object:
    """Without the roots of the bundles, and the objects that hold nothing but those."""
    draft = Draft(data)
    for path in (root_keys(root) for bundle in bundles for root in bundle.roots):
        if not path:
            return {}
        while path and lookup_path(draft.root, path) is not UNDEFINED:
            draft.remove(path)
            path = () if draft.get(path[:-1]) else path[:-1]
    outside: Object = draft.root
    return outside


def _owner(path: DataPath, bundles: Sequence[Bundle]) -> Bundle | None:
    """The bundle with a root at, above or below the path."""
    for bundle in bundles:
        if any(paths_overlap(root_keys(root), path) for root in bundle.roots):
            return bundle
    return None


def refuse_if_owned(path: DataPath, bundles: Sequence[Bundle]) -> None:
    if len(path) > _DEEPEST_PATH:
        raise WriteError(Refusal.INVALID, f"a path has at most {_DEEPEST_PATH} segments")
    if bundle := _owner(path, bundles):
        message = f'path {"/".join(path)} is owned by bundle "{bundle.name}"'
        raise WriteError(Refusal.INVALID, message)
