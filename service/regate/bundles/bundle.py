"""Parses a bundle's files into modules and data, and joins several bundles."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from regate.bundles.directory import shown_path
from regate.bundles.documents import Warn, parse_json, parse_json_or_yaml, parse_rego
from regate.bundles.errors import BUNDLE_ERROR, BundleError, BundleWarning
from regate.bundles.files import BundleFiles
from regate.bundles.layout import is_data, is_manifest, is_module, is_signature, may_hold_resources
from regate.bundles.manifest import Manifest, parse_manifest, roots_overlap
from regate.bundles.resources import Resource, ResourceFile, parse_resource_file, unenforced
from regate.bundles.tree import DataTree
from regate.cache import Cache, ModuleReader
from regate.rego.errors import RegoError, raise_all
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Object, Value

Origin: TypeAlias = tuple[str, bytes, RegoVersion | None]  # shown name, hash, version asked for


class ParsedFile(NamedTuple):
    origin: Origin
    value: Any  # a module, a data document, or a file of Kubernetes objects
    warnings: Sequence[RegoError] = ()


class Bundle(Struct, frozen=True, kw_only=True, eq=False):
    name: str
    digest: str
    manifest: Manifest
    modules: tuple[Module, ...]
    data: Object
    parsed: Mapping[str, ParsedFile]  # by path within the bundle
    resource_files: tuple[ResourceFile, ...] = ()
    warnings: tuple[RegoError, ...] = ()  # of what is not loaded
    etag: str = ""

    def __repr__(self) -> str:
        return f"<Bundle {self.name}>"  # data can be secret

    @property
    def resources(self) -> tuple[Resource, ...]:
        """The Kubernetes objects in its YAML files."""
        return tuple(resource for file in self.resource_files for resource in file.resources)

    @property
    def revision(self) -> str:
        return self.manifest.revision or self.digest

    @property
    def roots(self) -> tuple[str, ...]:
        """Kubernetes objects own no part of `data`, so a bundle of them alone fits beside any."""
        only_resources = self.resource_files and not (self.modules or self.data)
        return () if only_resources and self.manifest.roots == ("",) else self.manifest.roots

    @property
    def metadata(self) -> Object:
        return self.manifest.metadata


def parse_bundle(
    files: BundleFiles,
    *,
    rego_version: RegoVersion | None = None,
    previous: Bundle | None = None,
    cache: Cache | None = None,
) -> Bundle:
    """Parse every file, and raise all faults together.

    The manifest's Rego versions come before `rego_version`. A file that is unchanged since
    `previous` gives the very same object. The result holds no data file's raw bytes.
    """
    manifest = find_manifest(files)
    parsed: dict[str, ParsedFile] = {}
    modules: list[Module] = []
    resource_files: list[ResourceFile] = []
    tree, reader = DataTree(), ModuleReader(cache, [files.name])
    errors: list[RegoError] = []
    for path, content in sorted(files.contents.items()):
        if not (is_module(path) or is_data(path) or may_hold_resources(path)):
            continue
        file = shown_path(files.name, path)
        version = manifest.version_of(path) if is_module(path) else None
        origin = (file, files.hashes[path], rego_version if version is None else version)
        known = previous.parsed.get(path) if previous else None
        try:
            if not (known and known.origin == origin):
                known = _parse_file(path, content, origin, reader)
            parsed[path] = known
            if is_module(path):
                modules.append(known.value)
            elif is_data(path):
                tree.add(file, data_path(path), known.value)
            elif known.value.resources:
                resource_files.append(known.value)
        except RegoError as error:
            errors.append(error)
    raise_all([*errors, *_outside_roots(files.name, manifest, modules, tree)])
    reader.save(modules)
    # A bundle of data that is empty for now says so by naming its roots.
    is_empty_data = manifest.roots != ("",) and any(map(is_data, parsed))
    if not (modules or tree.root or resource_files or is_empty_data):
        hint = (
            "a bundle holds .rego files, Kubernetes YAML, "
            "and data in files named data.json or data.yaml"
        )
        raise BundleError(files.name, "nothing to load", hint=hint)
    return Bundle(
        name=files.name,
        digest=files.digest,
        etag=files.etag,
        manifest=manifest,
        modules=tuple(modules),
        data=tree.root,
        parsed=parsed,
        resource_files=tuple(resource_files),
        warnings=(
            *manifest.warnings,
            *_unloaded(files),
            *(warning for each in parsed.values() for warning in each.warnings),
        ),
    )


def _parse_file(path: str, content: bytes, origin: Origin, reader: ModuleReader) -> ParsedFile:
    file, _, version = origin
    if is_module(path):
        return ParsedFile(origin, parse_rego(file, content, version, reader))
    if may_hold_resources(path):
        found = parse_resource_file(file, content)
        return ParsedFile(origin, found, found.warnings)
    warnings: list[RegoError] = []
    value = parse_data_file(file, content, warnings.append)
    if type(value) is dict and (value.get("apiVersion") or "items" in value):
        warnings += unenforced(file, content)
    return ParsedFile(origin, value, warnings)


def parse_data_file(file: str, content: bytes, warn: Warn | None = None) -> Value:
    """In a bundle, unlike a loose file, `data.yaml` is read as JSON if it is that."""
    if file.endswith(".json"):
        return parse_json(file, content)
    return parse_json_or_yaml(file, content, warn)


def _unloaded(files: BundleFiles) -> Iterator[RegoError]:
    for path in filter(is_signature, files.extras):
        hint = "`regate serve` and `regate build` check it, given --verification-key"
        yield BundleWarning(shown_path(files.name, path), "the signature is not checked", hint=hint)
    yield from files.warnings


def find_manifest(files: BundleFiles) -> Manifest:
    """OPA honours a manifest at any depth, as in a tarball of the bundle's parent folder."""
    paths = sorted(filter(is_manifest, files.contents))
    if len(paths) > 1:
        raise BundleError(
            files.name,
            f"more than one manifest: {', '.join(paths)}",
            hint="give each bundle's folder as a path of its own",
        )
    if not paths:
        return Manifest()
    return parse_manifest(shown_path(files.name, paths[0]), files.contents[paths[0]])


def data_path(path: str) -> list[str]:
    # OPA drops leading dots, so `.config/data.json` is `data.config`.
    folder = path.rpartition("/")[0].lstrip("./")
    return folder.split("/") if folder else []


def _outside_roots(
    name: str, manifest: Manifest, modules: Sequence[Module], tree: DataTree
) -> Iterator[RegoError]:
    refusal = f"manifest roots {list(manifest.roots)} do not permit"
    for module in modules:
        if not manifest.owns_package(module.package):
            message = f"{refusal} package {'.'.join(module.package)}"
            yield RegoError(BUNDLE_ERROR, message, module.location)
    if (stray := min(manifest.stray_data(tree.root), default=None)) is not None:
        file = tree.file_of(stray.split("/")) or name
        hint = "a data file's folder is its path under `data`"
        yield BundleError(file, f"{refusal} data at path '/{stray}'", hint=hint)


def merge_bundles(bundles: Sequence[Bundle]) -> tuple[tuple[Module, ...], Object]:
    """The modules and data of bundles that own separate parts of `data`."""
    raise_all(
        BundleError(
            second.name,
            f"its root {theirs!r} overlaps the root {ours!r} of {first.name}",
            hint="give each bundle its own `roots` in .manifest; without them it owns everything",
        )
        for first, second in combinations(bundles, 2)
        for ours, theirs in product(first.roots, second.roots)
        if roots_overlap(ours, theirs)
    )
    tree = DataTree()
    for bundle in bundles:
        tree.add(bundle.name, (), bundle.data)
    return tuple(module for bundle in bundles for module in bundle.modules), tree.root
