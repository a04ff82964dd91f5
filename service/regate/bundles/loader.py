"""Loads a bundle from wherever it is, or the paths of a command line as OPA's commands do.

A path that is not given as a bundle is "loose": any JSON or YAML file in it is data.
"""

import os
import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct

from regate.bundles.bundle import Bundle, merge_bundles, parse_bundle
from regate.bundles.directory import check_size, list_files, read_listed, shown_path
from regate.bundles.documents import parse_data, parse_json_or_yaml, parse_rego
from regate.bundles.errors import BundleError, BundleWarning, naming, too_large
from regate.bundles.files import PathLike, fingerprint, read_files
from regate.bundles.layout import (
    JSON_OR_YAML,
    MAX_BYTES,
    TARBALL_SUFFIX,
    is_json_or_yaml,
    is_module,
    is_url,
    may_hold_resources,
    unquoted,
)
from regate.bundles.manifest import root_keys
from regate.bundles.resources import (
    Resource,
    ResourceFile,
    mentions_admission_policy,
    parse_resource_file,
    unenforced,
)
from regate.bundles.tree import DataTree
from regate.cache import Cache, ModuleReader
from regate.rego.errors import RegoError, raise_all
from regate.rego.runtime.access import lookup_path
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import UNDEFINED, Object, Value

if TYPE_CHECKING:
    from pathlib import Path

    from regate.bundles.signatures import Verification

STDIN = "<stdin>"  # its name in messages

_CHUNK = 1 << 20


class Sources(Struct, frozen=True, kw_only=True, eq=False):
    modules: tuple[Module, ...]
    data: Object
    bundles: tuple[Bundle, ...]  # those that were asked for as bundles
    origins: tuple[str, ...]  # the folders and tarballs that all of it came from
    resource_files: tuple[ResourceFile, ...] = ()
    warnings: tuple[RegoError, ...] = ()  # of what is not loaded
    cache: Cache | None = None  # the one that was given, if it may be used for these

    def __repr__(self) -> str:
        return f"<Sources {self.origins}>"  # data can be secret

    @property
    def resources(self) -> tuple[Resource, ...]:
        return tuple(resource for file in self.resource_files for resource in file.resources)


def shipped_policies() -> "Path":
    """The folder of packs: inside the package once built, and beside `service/` in a checkout."""
    from pathlib import Path  # slow to import

    package = Path(__file__).resolve().parents[1]
    built = package / "policies"
    return built if built.is_dir() else package.parents[1] / "policies"


def read_bundle(
    path: PathLike,
    *,
    rego_version: RegoVersion | None = None,
    previous: Bundle | None = None,
    max_bytes: int = MAX_BYTES,
    ignore: Sequence[str] = (),
    verification: "Verification | None" = None,
    cache: Cache | None = None,
) -> Bundle:
    """From a folder, a tarball or a URL. Without `verification`, a signature is passed over."""
    if is_url(name := os.fspath(path)):
        from regate.bundles.remote.download import fetch_files

        files = fetch_files(name, max_bytes=max_bytes, ignore=ignore)
    else:
        files = read_files(name, max_bytes=max_bytes, ignore=ignore)
    if verification:
        files = verification.check(files)
    cache = _usable(cache, [name], verification)
    return parse_bundle(files, rego_version=rego_version, previous=previous, cache=cache)


def _usable(
    cache: Cache | None, paths: Sequence[str], verification: "Verification | None"
) -> Cache | None:
    """Where a key is to vouch for the policy, no code may come from elsewhere."""
    return cache.apart_from(paths) if cache and not (verification and verification.keys) else None


def load_sources(
    paths: Sequence[str],
    bundles: Sequence[str] = (),
    *,
    rego_version: RegoVersion | None = None,
    ignore: Sequence[str] = (),
    loose_data: bool = True,
    loose_resources: bool = False,
    verification: "Verification | None" = None,
    cache: Cache | None = None,
) -> Sources:
    """Load bundles, and loose files and folders, and raise all their faults together.

    A path may start with the place of its data, as in `a.b:file.json`. With
    `loose_resources`, loose Kubernetes objects are no data if there is admission policy among them.
    """
    places = [*map(local_path, bundles), *(split_place(path)[1] for path in paths)]
    reader = ModuleReader(cache := _usable(cache, places, verification), paths)
    loader = _Loader(rego_version, ignore, loose_data, loose_resources, verification, cache, reader)
    loaded = loader.bundles
    for path in bundles:
        with gathering(loader.errors):
            loaded.append(loader.read_bundle(local_path(path)))
    with gathering(loader.errors):
        loader.modules += merge_bundles(loaded)[0]
        for bundle in loaded:
            loader.tree.add(bundle.name, (), bundle.data)
    for path in paths:
        with gathering(loader.errors):
            loader.add_path(path)
    loader.add_waiting_yaml()
    raise_all(loader.errors)
    reader.save(loader.modules)
    return Sources(
        modules=tuple(loader.modules),
        data=loader.tree.root,
        bundles=tuple(loaded),
        origins=tuple(loader.origins),
        resource_files=tuple(loader.resource_files),
        warnings=tuple(loader.warnings),
        cache=cache,
    )


def loose_fingerprint(paths: Sequence[str], ignore: Sequence[str] = ()) -> Hashable:
    """A value that changes whenever `load_sources` may answer differently. It reads no file."""
    parts: list[Hashable] = []
    for _, path in map(split_place, paths):
        try:
            is_folder = os.path.isdir(path)
            parts += list_files(path, _is_loose, ignore) if is_folder else [fingerprint(path)]
        except BundleError as error:
            parts.append(error.message)
    return tuple(parts)


def split_place(argument: str) -> tuple[list[str], str]:
    """The place under `data` that a command line's path starts with, and the path itself."""
    prefix, colon, path = argument.partition(":")
    if not (prefix and colon) or path.startswith("//"):
        prefix, path = "", argument
    return prefix.split(".") if prefix else [], local_path(path)


def _is_loose(name: str) -> bool:
    return is_module(name) or name.endswith((*JSON_OR_YAML, TARBALL_SUFFIX))


def read_named_file(path: str) -> bytes:
    """A file that the user named, which may be a pipe."""
    with naming(path), open(path, "rb") as file:
        return _read_to_the_end(path, file)


def read_stdin() -> bytes:
    with naming(STDIN):
        return _read_to_the_end(STDIN, standard_input())


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise BundleError(STDIN, "standard input is closed")
    return sys.stdin.buffer


def _read_to_the_end(name: str, file: BinaryIO) -> bytes:
    chunks: list[bytes] = []
    size = 0
    while chunk := file.read(_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_BYTES:
            raise too_large(name, MAX_BYTES)
        if len(chunk) < _CHUNK:  # a terminal would wait for a second end of input
            break
    return b"".join(chunks)


@contextmanager
def gathering(errors: list[RegoError]) -> Iterator[None]:
    """Adds an error to the list and carries on, so that one run reports them all."""
    try:
        yield
    except RegoError as error:
        errors.append(error)


def local_path(path: str) -> str:
    return unquoted(path.removeprefix("file://")) if path.startswith("file://") else path


class _Loader(Struct, dict=True):
    _version: RegoVersion | None
    _ignore: Sequence[str]
    _with_data: bool
    _with_resources: bool
    _verification: "Verification | None"
    _cache: Cache | None
    _reader: ModuleReader

    def __post_init__(self) -> None:
        # YAML is read last: it is data only if no file turns out to hold admission policy.
        self._waiting_yaml: list[tuple[str, bytes, list[str]]] = []
        self._module_files: set[str] = set()
        self.resource_files: list[ResourceFile] = []
        self.bundles: list[Bundle] = []  # those that were asked for as bundles
        self.modules: list[Module] = []
        self.tree = DataTree()
        self.origins: list[str] = []
        self.errors: list[RegoError] = []
        self.warnings: list[RegoError] = []

    def read_bundle(self, path: str) -> Bundle:
        bundle = read_bundle(
            path,
            rego_version=self._version,
            ignore=self._ignore,
            verification=self._verification,
            cache=self._cache,
        )
        self.origins.append(bundle.name)
        self.resource_files += bundle.resource_files
        self.warnings += bundle.warnings
        return bundle

    def add_waiting_yaml(self) -> None:
        is_admission = bool(self.resource_files) or any(
            mentions_admission_policy(content) for _, content, _ in self._waiting_yaml
        )
        for file, content, place in self._waiting_yaml:
            with gathering(self.errors):
                found = parse_resource_file(file, content) if is_admission else None
                if found and not (found.is_foreign and self._with_data):
                    self.resource_files += [found] if found.resources else []
                    self.warnings += found.warnings
                elif self._with_data:
                    self._add_data(file, place, parse_data(file, content, self.warnings.append))

    def _add_data(self, file: str, place: list[str], document: Value) -> None:
        self.tree.add(file, place, document)
        for key in reversed(place):
            document = {key: document}
        for bundle in self.bundles:
            owned = (lookup_path(document, root_keys(root)) for root in bundle.roots)
            if any(value is not UNDEFINED for value in owned):
                complaint = (
                    f"its data is loaded, though OPA drops what the bundle {bundle.name} owns"
                )
                hint = "give the bundle `roots` that leave this data out"
                self.warnings.append(BundleWarning(file, complaint, hint=hint))

    def _is_wanted(self, name: str) -> bool:
        if self._with_data and _is_loose(name):
            return True
        return is_module(name) or (self._with_resources and is_json_or_yaml(name))

    def add_path(self, argument: str) -> None:
        place, path = split_place(argument)
        if os.path.isdir(path):
            self._add_folder(path, place)
        elif path.endswith(TARBALL_SUFFIX) or is_url(path):
            self._add_tarball(path, place)
        else:
            self.origins.append(os.path.dirname(path) or ".")
            self._add_file(path, read_named_file(path), place)

    def _add_folder(self, folder: str, place: list[str]) -> None:
        self.origins.append(folder)
        entries = list_files(folder, self._is_wanted, self._ignore)
        check_size(folder, entries, MAX_BYTES)
        for entry in entries:
            file, below = shown_path(folder, entry.path), [*place, *entry.path.split("/")[:-1]]
            with gathering(self.errors):
                if file.endswith(TARBALL_SUFFIX):
                    self._add_tarball(file, below)
                else:
                    self._add_file(file, read_listed(folder, entry), below)

    def _add_tarball(self, path: str, place: list[str]) -> None:
        bundle = self.read_bundle(path)
        self.modules += bundle.modules
        if self._with_data:
            self.tree.add(bundle.name, place, bundle.data)

    def _add_file(self, file: str, content: bytes, place: list[str]) -> None:
        if self._with_resources and may_hold_resources(file):
            self._waiting_yaml.append((file, content, place))
            return
        if is_json_or_yaml(file):
            self.warnings += unenforced(file, content) if self._with_resources else ()
            if self._with_data:
                self._add_data(file, place, parse_data(file, content, self.warnings.append))
            return
        try:
            module = parse_rego(file, content, self._version, self._reader)
        except RegoError:
            if is_module(file) or not self._add_unnamed_data(file, content, place):
                raise
            return
        if (real_path := os.path.realpath(file)) not in self._module_files:
            self._module_files.add(real_path)
            self.modules.append(module)

    def _add_unnamed_data(self, file: str, content: bytes, place: list[str]) -> bool:
        """Take a file such as `<(command)` as data, unless it looks like a broken policy."""
        document = None
        with suppress(BundleError):
            document = parse_json_or_yaml(file, content, self.warnings.append)
        if type(document) not in (dict, list):
            return False
        if self._with_data:
            self._add_data(file, place, document)
        return True
