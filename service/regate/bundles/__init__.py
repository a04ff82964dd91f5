"""Bundles in OPA's layout: `read_files` gets the bytes, and `parse_bundle` gives them meaning."""

from regate.bundles.bundle import Bundle, merge_bundles, parse_bundle
from regate.bundles.errors import BundleError
from regate.bundles.files import BundleFiles, fingerprint, read_files
from regate.bundles.layout import MAX_BYTES
from regate.bundles.loader import Sources, load_sources, read_bundle, shipped_policies
from regate.bundles.manifest import Manifest

__all__ = [
    "MAX_BYTES",
    "Bundle",
    "BundleError",
    "BundleFiles",
    "Manifest",
    "Sources",
    "fingerprint",
    "load_sources",
    "merge_bundles",
    "parse_bundle",
    "read_bundle",
    "read_files",
    "shipped_policies",
]
