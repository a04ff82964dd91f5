"""Which files belong to a bundle, judged by name alone."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

MAX_BYTES = 1 << 30
MAX_ENTRIES = 100_000
SIGNATURES = ".signatures.json"
PATCH = "patch.json"

_DATA_FILES = frozenset({"data.json", "data.yaml", "data.yml"})
_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
# The internals of a mounted ConfigMap, Emacs's locks, and macOS's resource forks.
_CLUTTER_PREFIXES = ("..", ".#", "._")


def is_module(path: str) -> bool:
    return path.endswith(".rego")


def is_data(path: str) -> bool:
    return path.rpartition("/")[2] in _DATA_FILES


def is_manifest(path: str) -> bool:
    return path.endswith(".manifest")


def is_signature(path: str) -> bool:
    return path.endswith(SIGNATURES)


def is_url(bundle: str) -> bool:
    return bundle.lower().startswith(("http://", "https://", "oci://"))


def may_hold_resources(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml")) and not is_data(path)


def is_bundle_file(path: str) -> bool:
    return is_module(path) or is_data(path) or is_manifest(path) or may_hold_resources(path)


def is_loaded(path: str, ignore: Sequence[str]) -> bool:
    return is_bundle_file(path) and not any(is_skipped(part, ignore) for part in path.split("/"))


def is_skipped(name: str, ignore: Sequence[str]) -> bool:
    """Whether to leave out a file, or a folder with all that it holds."""
    return (
        name in _VERSION_CONTROL
        or name.startswith(_CLUTTER_PREFIXES)
        or any(fnmatchcase(name, pattern) for pattern in ignore)
    )
