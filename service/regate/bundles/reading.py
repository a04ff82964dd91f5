"""Reads and parses one bundle, wherever it is."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from regate.bundles.bundle import Bundle, parse_bundle
from regate.bundles.files import PathLike, read_files
from regate.bundles.layout import MAX_BYTES, is_url
from regate.rego.syntax.nodes import RegoVersion

if TYPE_CHECKING:
    from regate.bundles.signatures import Verification


def read_bundle(
    path: PathLike,
    *,
    rego_version: RegoVersion | None = None,
    previous: Bundle | None = None,
    max_bytes: int = MAX_BYTES,
    ignore: Sequence[str] = (),
    verification: "Verification | None" = None,
) -> Bundle:
    """From a folder, a tarball or a URL. Without `verification`, a signature is passed over."""
    if is_url(name := os.fspath(path)):
        from regate.bundles.remote.download import fetch_files

        files = fetch_files(name, max_bytes=max_bytes, ignore=ignore)
    else:
        files = read_files(name, max_bytes=max_bytes, ignore=ignore)
    if verification:
        files = verification.check(files)
    return parse_bundle(files, rego_version=rego_version, previous=previous)
