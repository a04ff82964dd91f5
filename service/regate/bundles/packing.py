"""Lays out loaded sources as a bundle, and saves it."""

import os
import re
from collections.abc import Container, Mapping

from regate.bundles.errors import BundleError
from regate.bundles.layout import is_ignored, is_module
from regate.bundles.loader import Sources
from regate.bundles.saving import replacing
from regate.bundles.tarball import write_tarball
from regate.rego.syntax.nodes import Module
from regate.rego.values import Object
from regate.rego.values.json_codec import encode_json

_GLOB_SYNTAX = re.compile(r"[*?\[{]")


def pack(sources: Sources, *, revision: str | None = None) -> dict[str, bytes]:
    """The files of one bundle that means what the sources mean, to OPA as well."""
    if not (sources.modules or sources.data or sources.bundles or sources.resource_files):
        raise BundleError(", ".join(sources.origins), "nothing to pack")
    # Paths start at the sources' common folder, so that they hold in any checkout.
    base = os.path.commonpath([os.path.abspath(origin) for origin in sources.origins])
    modules: dict[str, Module] = {}
    for module in sources.modules:
        file = module.location.file
        modules[_path_within(file, base, "" if is_module(file) else ".rego", modules)] = module
    return {
        ".manifest": encode_json(_manifest(sources, modules, revision)) + b"\n",
        "data.json": encode_json(sources.data) + b"\n",
        **{path: module.location.source.text.encode() for path, module in modules.items()},
        **{_path_within(each.name, base): each.content for each in sources.resource_files},
    }


def _path_within(file: str, base: str, suffix: str = "", taken: Container[str] = ()) -> str:
    path = os.path.relpath(file, base) + suffix
    if path in taken or is_ignored(path):
        raise BundleError(file, f"a bundle could not load this policy as {path}")
    return path


def _manifest(sources: Sources, modules: Mapping[str, Module], revision: str | None) -> Object:
    only = sources.bundles[0].manifest if len(sources.bundles) == 1 else None
    roots = [root for bundle in sources.bundles for root in bundle.roots]
    if not roots and (not sources.bundles or sources.resource_files):
        roots = [""]
    # OPA does not tell a file's version by reading it, so every version is stated.
    version = max((module.version for module in modules.values()), default=1)
    manifest: Object = {
        "revision": (only.revision if only else "") if revision is None else revision,
        "roots": roots,
        "rego_version": version,
    }
    if exceptions := {
        "/" + _GLOB_SYNTAX.sub(r"[\g<0>]", path): module.version
        for path, module in sorted(modules.items())
        if module.version != version
    }:
        manifest["file_rego_versions"] = exceptions
    if only and only.metadata:
        manifest["metadata"] = only.metadata
    return manifest


def save_tarball(contents: Mapping[str, bytes], path: str) -> None:
    with replacing(path) as file:
        write_tarball(contents, file)
