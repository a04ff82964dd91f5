"""Where bundles come from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

from regate.bundles import BundleFiles, fingerprint, read_files


class BundleSource(Protocol):
    def fingerprint(self) -> Hashable:
        """A value that changes when `read` may answer differently. Cheap, and never raises."""

    def read(self) -> BundleFiles:
        """The bundle's files. Raises `BundleError`."""


@dataclass(frozen=True, slots=True)
class LocalSource:
    """A folder or a tarball."""

    path: str
    max_bytes: int
    ignore: Sequence[str] = ()

    def fingerprint(self) -> Hashable:
        return fingerprint(self.path, self.ignore)

    def read(self) -> BundleFiles:
        return read_files(self.path, max_bytes=self.max_bytes, ignore=self.ignore)
