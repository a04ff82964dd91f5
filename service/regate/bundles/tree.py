"""Merges data documents into one tree."""

from collections.abc import Sequence

from regate.bundles.errors import BundleError
from regate.rego.runtime.access import lookup_path
from regate.rego.values import UNDEFINED, Object, Value, type_name


class DataTree:
    """Objects merge, and any other two values at one path conflict, even equal ones.

    The documents are never changed: a revision that is still serving may share them.
    """

    def __init__(self) -> None:
        self.root: Object = {}
        self._copies = {id(self.root)}  # the objects made here, which may be changed
        self._added: list[tuple[str, Object]] = []

    def add(self, file: str, path: Sequence[str], document: Value) -> None:
        for key in reversed(path):
            document = {key: document}
        if type(document) is not dict:
            raise BundleError(
                file,
                f"data at the top level must be an object, not {type_name(document)}",
                hint="in a folder, a file of any type gives the document of that folder's name",
            )
        self._added.append((file, document))
        pending: list[tuple[tuple[str, ...], Object, Object]] = [((), self.root, document)]
        while pending:
            here, target, source = pending.pop()
            for key, value in source.items():
                if key not in target:
                    target[key] = value
                elif type(value) is dict and type(target[key]) is dict:
                    if id(target[key]) not in self._copies:
                        target[key] = dict(target[key])
                        self._copies.add(id(target[key]))
                    pending.append(((*here, key), target[key], value))
                else:
                    name, other = ".".join(("data", *here, key)), self.file_of((*here, key))
                    raise BundleError(file, f"merge error: {name} is also set by {other}")

    def file_of(self, path: Sequence[str]) -> str | None:
        """The first file that put something at this path."""
        holders = (file for file, each in self._added if lookup_path(each, path) is not UNDEFINED)
        return next(holders, None)
