"""Writing a file whole or not at all, since a server may be watching it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from regate.bundles.errors import naming


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of this one, with its mode. A link to it stays a link."""
    with naming(path):
        if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/stdout
            with open(path, "wb") as stream:
                yield stream
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".regate-{secrets.token_hex(8)}.tmp")
        try:
            with open(draft, "xb") as file:
                with suppress(FileNotFoundError):
                    old = os.stat(target)
                    os.fchmod(file.fileno(), old.st_mode & 0o777)
                    with suppress(PermissionError):  # only root may give a file away
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
