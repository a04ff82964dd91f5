"""The error of a bundle that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from regate.rego.errors import RegoError

BUNDLE_ERROR = "bundle_error"
BUNDLE_WARNING = "bundle_warning"


class BundleError(RegoError):
    """A fault in a bundle's files or layout. The message starts with the file and line.

    It quotes no source line, because data can be secret and this reaches logs and `Status`.
    """

    code = BUNDLE_ERROR

    def __init__(
        self, file: str, complaint: str, line: int | None = None, hint: str | None = None
    ) -> None:
        place = f"{file}:{line}" if line else file
        super().__init__(self.code, f"{place}: {complaint}", None, hint)
        self.args = (file, complaint, line, hint)
        self.file = file
        self.line = line


class BundleWarning(BundleError):  # noqa: N818
    """Something that was given, and has no effect. It is reported, and never raised."""

    code = BUNDLE_WARNING


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Report a failed system call as a fault of this file."""
    try:
        yield
    except OSError as error:
        raise unreadable(file, error) from None


def unreadable(file: str, error: OSError) -> BundleError:
    fault = BundleError(file, (error.strerror or str(error)).lower())
    fault.is_transient = True
    return fault


def too_many(file: str, max_entries: int) -> BundleError:
    return BundleError(file, f"more than {max_entries:,} files and folders")


def too_large(file: str, max_bytes: int) -> BundleError:
    return BundleError(file, f"larger than the limit of {max_bytes:,} bytes")
