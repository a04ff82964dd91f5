"""Delta bundles: a `patch.json` that changes the data of the bundle before it."""

from collections.abc import Sequence
from dataclasses import replace

from regate.bundles.bundle import data_path, find_manifest, parse_data_file
from regate.bundles.directory import shown_path
from regate.bundles.documents import parse_json
from regate.bundles.errors import BundleError
from regate.bundles.files import BundleFiles
from regate.bundles.layout import PATCH, is_data, is_manifest
from regate.bundles.tree import DataTree
from regate.compat.json_pointer import storage_keys
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import MAX_DEPTH, encode_json
from regate.rego.values.patching import Draft, PatchError

_OPERATIONS = ("upsert", "replace", "remove")


def is_delta(files: BundleFiles) -> bool:
    return PATCH in files.extras


def apply_deltas(base: BundleFiles, deltas: Sequence[BundleFiles]) -> BundleFiles:
    """The files of a whole bundle with the patched data. Raises `BundleError`."""
    if not deltas:
        return base
    file, roots = shown_path(base.name, PATCH), find_manifest(base).roots
    contents = {path: content for path, content in base.contents.items() if not is_data(path)}
    draft = Draft(_data_of(base))
    for delta in deltas:
        if stray := [path for path in delta.contents if not is_manifest(path)]:
            complaint = f"a bundle with a {PATCH} is a delta, and may hold no policy or data"
            raise BundleError(shown_path(base.name, stray[0]), complaint)
        for number, operation in enumerate(_operations(file, delta.extras[PATCH])):
            try:
                _apply(draft, operation, roots)
            except ValueError as error:
                raise BundleError(file, f"data[{number}]: {error}") from None
        if delta.contents:
            _take_revision(contents, delta, roots)
    return replace(base, contents=contents | {"data.json": encode_json(draft.root)}, extras={})


def _data_of(files: BundleFiles) -> Object:
    tree = DataTree()
    for path in sorted(filter(is_data, files.contents)):
        file = shown_path(files.name, path)
        tree.add(file, data_path(path), parse_data_file(file, files.contents[path]))
    return tree.root


def _operations(file: str, content: bytes) -> list[Value]:
    document = parse_json(file, content)
    if type(document) is not dict or type(document.get("data")) is not list:
        raise BundleError(file, "expected an object with a list of operations in `data`")
    return list(document["data"])


def _take_revision(contents: dict[str, bytes], delta: BundleFiles, roots: Sequence[str]) -> None:
    """The rest of the manifest describes the policies, which a delta leaves as they are."""
    theirs = find_manifest(delta)
    if theirs.roots != ("",) and set(theirs.roots) != set(roots):
        raise BundleError(delta.name, "a delta's roots must be those of the bundle that it changes")
    path = next(filter(is_manifest, contents), ".manifest")
    ours = parse_json(path, contents.get(path, b"{}")) or {}
    changed = {"revision": theirs.revision, "metadata": theirs.metadata}
    contents[path] = encode_json({name.lower(): value for name, value in ours.items()} | changed)


def _apply(draft: Draft, operation: Value, roots: Sequence[str]) -> None:
    fields = operation if type(operation) is dict else {}
    kind, text, value = fields.get("op"), fields.get("path"), fields.get("value")
    if kind not in _OPERATIONS or type(text) is not str:
        raise ValueError(f"expected a `path`, and an `op` of {', '.join(_OPERATIONS)}")
    path = storage_keys(text)
    if len(path) > MAX_DEPTH:
        raise ValueError(f"the path is more than {MAX_DEPTH} levels deep")
    if not any(not root or f"{'/'.join(path)}/".startswith(f"{root}/") for root in roots):
        raise ValueError(f"manifest roots {list(roots)} do not permit a patch at {text!r}")
    if not path and (kind == "remove" or type(value) is not dict):
        raise ValueError("the root of the data must remain an object")
    try:
        if kind == "upsert":
            draft.make_parents(path)
            draft.add(path, value)
        elif kind == "replace":
            draft.replace(path, value)
        else:
            draft.remove(path)
    except PatchError:
        raise ValueError(f"cannot {kind} {text!r}: the document does not exist") from None
