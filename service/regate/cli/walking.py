"""The files that a command line's paths stand for, as `opa fmt` and `opa exec` find them."""

import os
from collections.abc import Iterable, Iterator

from regate.bundles.errors import naming
from regate.bundles.loader import local_path
from regate.cli.output import show_message


def files_in(paths: Iterable[str], suffixes: tuple[str, ...]) -> Iterator[str]:
    """In OPA's order, hidden folders included. Raises `BundleError`."""
    for path in map(local_path, paths):
        with naming(path):
            os.lstat(path)
        if os.path.isdir(path):
            yield from _below(path, suffixes)
        elif path.endswith(suffixes):
            yield path
        else:
            show_message(f"warning: {path} is left out: it is not {' or '.join(suffixes)}")


def _below(folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    with naming(folder), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _below(entry.path, suffixes)
        elif entry.is_dir():
            show_message(f"warning: {entry.path} is left out: it is a link to a folder")
        elif entry.name.endswith(suffixes):
            yield os.path.normpath(entry.path)
