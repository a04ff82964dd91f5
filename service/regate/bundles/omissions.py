"""Warnings of the files that a bundle's author may expect to load in another way."""

import os
from collections.abc import Iterable, Iterator, Sequence

from regate.bundles.directory import FileInfo, shown_path
from regate.bundles.errors import BundleWarning
from regate.bundles.layout import is_data, is_ignored, is_left_out, is_module

_WHY_LEFT_OUT = {
    "json": (
        "a bundle's data is in files named data.json or data.yaml, and its Kubernetes objects "
        "are in YAML",
        "rename or convert it, or leave it out with --ignore",
    ),
    "rego": ("a policy's name ends in .rego, in lower case", "rename it"),
    "gz": ("a bundle within a bundle is not loaded", "give it as a bundle of its own"),
    "wasm": ("Regate cannot run Wasm", "build the bundle without `-t wasm`"),
}


def left_out(name: str, paths: Iterable[str], ignore: Sequence[str]) -> Iterator[BundleWarning]:
    for path in paths:
        if is_left_out(path) and not is_ignored(path, ignore):
            reason, hint = _WHY_LEFT_OUT[path.rpartition(".")[2].lower()]
            yield BundleWarning(shown_path(name, path), f"passed over: {reason}", hint=hint)


def linked_from_outside(folder: str, entries: Iterable[FileInfo]) -> Iterator[BundleWarning]:
    inside = os.path.join(os.path.realpath(folder), "")
    for entry in entries:
        if (is_module(entry.path) or is_data(entry.path)) and not entry.real_path.startswith(
            inside
        ):
            complaint = "it is loaded through a link out of the bundle, which OPA would leave out"
            hint = "copy it into the bundle, or leave it out with --ignore"
            yield BundleWarning(shown_path(folder, entry.path), complaint, hint=hint)
