"""A bundle's `.manifest`: its revision, the paths that it owns, and its Rego versions."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from msgspec import Struct, field

from regate.bundles.documents import parse_json
from regate.bundles.errors import BundleError, BundleWarning
from regate.bundles.layout import unquoted
from regate.compat.errors import CompatError
from regate.rego.errors import RegoError, suggestion
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.values import Object

_FIELDS = ("revision", "roots", "rego_version", "file_rego_versions", "metadata", "wasm")


class Manifest(Struct, frozen=True, kw_only=True):
    revision: str = ""
    roots: tuple[str, ...] = ("",)  # "a/b" is `data.a.b`, and "" is all of `data`
    rego_version: RegoVersion | None = None
    file_rego_versions: Mapping[str, RegoVersion] = field(default_factory=dict)  # by glob
    metadata: Object = field(default_factory=dict)
    warnings: tuple[RegoError, ...] = ()

    def version_of(self, path: str) -> RegoVersion | None:
        """A file's Rego version. Its exact path counts first, then the longest glob."""
        versions = self.file_rego_versions
        if f"/{path}" in versions:
            return versions[f"/{path}"]
        # Sorted, since a signature does not cover the order of keys.
        matching = [
            glob for glob in sorted(versions) if any(map(_matcher(glob), (f"/{path}", path)))
        ]
        return versions[max(matching, key=len)] if matching else self.rego_version

    def owns_package(self, package: tuple[str, ...]) -> bool:
        return any(_starts_with(package, tuple(map(unquoted, root_keys(r)))) for r in self.roots)

    def stray_data(self, data: Object) -> Iterator[str]:
        """The paths at which there is data outside the roots."""
        roots = {root_keys(root) for root in self.roots}
        tops = {root[:1] for root in roots}
        pending: list[tuple[tuple[str, ...], Any]] = [((), data)]
        while pending:
            path, value = pending.pop()
            if any(path[:length] in roots for length in range(len(path) + 1)):
                continue
            if type(value) is dict and (not path or path[:1] in tops):
                pending += [((*path, *key.split("/")), item) for key, item in value.items()]
            else:
                yield "/".join(path)


def roots_overlap(first: str, second: str) -> bool:
    return paths_overlap(root_keys(first), root_keys(second))


def paths_overlap(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return _starts_with(first, second) or _starts_with(second, first)


def root_keys(root: str) -> tuple[str, ...]:
    return tuple(root.split("/")) if root else ()


def _starts_with(path: tuple[str, ...], prefix: tuple[str, ...]) -> bool:
    return path[: len(prefix)] == prefix


def parse_manifest(file: str, content: bytes) -> Manifest:
    document = parse_json(file, content)
    if document is None:
        return Manifest()
    if type(document) is not dict:
        raise BundleError(file, "a manifest must be a JSON object")
    # As OPA reads it, the case of a field's name is free, and null stands for the default.
    fields = {name.lower(): value for name, value in document.items() if value is not None}

    def typed(name: str, kind: type, description: str, default: Any) -> Any:
        value = fields.get(name, default)
        if type(value) is not kind:
            raise BundleError(file, f"{name} must be {description}")
        return value

    if fields.get("wasm"):
        complaint = "its entrypoints were compiled to Wasm, which Regate cannot run"
        raise BundleError(file, complaint, hint="build the bundle again, without `-t wasm`")
    version = fields.get("rego_version")
    return Manifest(
        revision=typed("revision", str, "a string", ""),
        roots=_roots(file, typed("roots", list, "a list of strings", [""])),
        rego_version=None if version is None else _version(file, "rego_version", version),
        file_rego_versions={
            _glob(file, pattern): _version(file, f"file_rego_versions[{pattern!r}]", value)
            for pattern, value in typed("file_rego_versions", dict, "an object", {}).items()
        },
        metadata=typed("metadata", dict, "an object", {}),
        warnings=tuple(
            BundleWarning(file, f"the field `{name}` has no effect", hint=suggestion(name, _FIELDS))
            for name in fields
            if name not in _FIELDS and not name.startswith("$")  # as `$schema`, for editors
        ),
    )


def _roots(file: str, listed: list[Any]) -> tuple[str, ...]:
    if any(type(root) is not str for root in listed):
        raise BundleError(file, "roots must be a list of strings")
    roots = tuple(root.strip("/") for root in listed)
    for first, second in pairwise(sorted(roots, key=root_keys)):
        if roots_overlap(first, second):
            raise BundleError(file, f"the roots {first!r} and {second!r} overlap")
    return roots


def _version(file: str, name: str, value: Any) -> RegoVersion:
    if type(value) is not int or value not in (0, 1):
        raise BundleError(file, f"{name} must be 0 or 1")
    return 1 if value else 0


def _glob(file: str, pattern: str) -> str:
    try:
        _matcher(pattern)
    except (CompatError, RegoError):
        raise BundleError(file, f"the pattern {pattern!r} is not a valid glob") from None
    return pattern


def _matcher(pattern: str) -> Callable[[str], bool]:
    from regate.compat.glob import compile_glob  # slow to import, and few manifests have a glob

    return compile_glob(pattern, None)
