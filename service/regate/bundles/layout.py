"""Which files belong to a bundle, judged by name alone."""

import re
from collections.abc import Sequence

from regate.compat.filepath import matches_pattern

MAX_BYTES = 1 << 30
MAX_ENTRIES = 100_000
SIGNATURES = ".signatures.json"
PATCH = "patch.json"
TARBALL_SUFFIX = ".tar.gz"
JSON_OR_YAML = (".json", ".yaml", ".yml")

_DATA_FILES = frozenset({"data.json", "data.yaml", "data.yml"})
_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
_VOLUME_INTERNALS = re.compile(r"\.\.(data|data_tmp|\d.*)")  # of a mounted ConfigMap
_CLUTTER_PREFIXES = (".#", "._")  # Emacs's locks, and macOS's resource forks


def is_module(path: str) -> bool:
    return path.endswith(".rego")


def is_data(path: str) -> bool:
    return path.rpartition("/")[2] in _DATA_FILES


def is_json_or_yaml(path: str) -> bool:
    return path.lower().endswith(JSON_OR_YAML)


def is_manifest(path: str) -> bool:
    return path.endswith(".manifest")


def is_signature(path: str) -> bool:
    return path.endswith(SIGNATURES)


def is_url(bundle: str) -> bool:
    return bundle.lower().startswith(("http://", "https://", "oci://"))


def unquoted(text: str) -> str:
    """Without its percent-escapes."""
    if "%" not in text:
        return text
    from urllib.parse import unquote  # slow to import

    return unquote(text)


def may_hold_resources(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml")) and not is_data(path)


def is_bundle_file(path: str) -> bool:
    return is_module(path) or is_data(path) or is_manifest(path) or may_hold_resources(path)


def is_loaded(path: str, ignore: Sequence[str]) -> bool:
    return is_bundle_file(path) and not is_ignored(path, ignore)


def is_left_out(path: str) -> bool:
    """Whether a bundle passes over a file that its author may well expect it to load."""
    may_matter = path.lower().endswith((".json", ".rego", TARBALL_SUFFIX, ".wasm"))
    return may_matter and not (is_bundle_file(path) or is_signature(path))


def is_ignored(path: str, ignore: Sequence[str] = ()) -> bool:
    *folders, name = path.split("/")
    return is_skipped(name, ignore) or any(is_skipped(f, ignore, is_folder=True) for f in folders)


def is_skipped(name: str, ignore: Sequence[str], *, is_folder: bool = False) -> bool:
    """Whether to leave out a file, or a folder with all that it holds."""
    return (
        name in _VERSION_CONTROL
        or (not is_folder and name.startswith(_CLUTTER_PREFIXES))
        or _VOLUME_INTERNALS.fullmatch(name) is not None
        or any(matches_pattern(pattern, name) for pattern in ignore)
    )
