"""A configuration file as a tree of entries that know their names and lines."""

import os
import re
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TypeVar

from regate.bundles import BundleError
from regate.bundles.documents import false_space, parse_text
from regate.bundles.loader import read_named_file
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import YamlNode, decode_yaml_documents

Parsed = TypeVar("Parsed")

_VARIABLE = re.compile(r"\$\{([^{}\r\n]+)\}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}


class ConfigError(ValueError):
    """Each line of its message starts with the file and line of a fault."""


class _Document:
    """A variable is swapped for a mark before parsing, and for its value after.

    So it may stand wherever OPA allows one, and yet its value cannot add keys or end a string.
    """

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.faults: list[tuple[int, str]] = []
        self._mark = f"v{secrets.token_hex(8)}"
        self._names: list[str] = []
        self.text = _VARIABLE.sub(self._hide, text)

    def _hide(self, found: re.Match[str]) -> str:
        self._names.append(found[1])
        return f"{self._mark}{len(self._names) - 1}_"

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if (name := self._names[int(found[1])]) not in os.environ:
                raise ValueError(f"the variable {name} is not set")
            return os.environ[name]

        return re.sub(rf"{self._mark}(\d+)_", value, text)


@dataclass(frozen=True, slots=True)
class Entry:
    """Reading one as what it is not raises `ConfigError`."""

    _document: _Document
    _node: YamlNode
    name: str  # such as `services.acme.url`
    line: int

    @property
    def is_list(self) -> bool:
        return type(self._node.value) is list

    @property
    def is_mapping(self) -> bool:
        return type(self._node.value) is dict

    @property
    def is_null(self) -> bool:
        return self._node.value is None

    def fault(self, complaint: str) -> ConfigError:
        """The fault is also noted, to be reported with all the others."""
        message = ": ".join(filter(None, [self.name, complaint]))
        self._document.faults.append((self.line, message))
        return ConfigError(message)

    def parse(self, parser: Callable[[str], Parsed]) -> Parsed:
        if self._node.text is None:
            raise self.fault(f"expected one value, not a {'list' if self.is_list else 'mapping'}")
        try:
            # An empty value often stands for a secret that went missing, not for "off".
            if self.is_null or not (text := self._document.expand(self._node.text)):
                raise ValueError("has no value")
            return parser(text)
        except ValueError as error:
            raise self.fault(str(error)) from None
        except BundleError as error:
            raise self.fault(error.message) from None

    def text(self) -> str:
        return self.parse(str)

    def boolean(self) -> bool:
        return self.parse(_boolean)

    def items(self) -> list["Entry"]:
        """A single value counts as a list of one."""
        if not self.is_list:
            return [self]
        return [
            Entry(self._document, node, f"{self.name}[{index}]", node.line)
            for index, node in enumerate(self._node.items)
        ]

    def children(self) -> dict[str, "Entry"]:
        if self.is_null:
            return {}
        if not self.is_mapping:
            raise self.fault("expected a mapping of keys to values")
        merged: dict[str, Entry] = {}
        children: dict[str, Entry] = {}
        for key_node, node in self._node.entries:
            line = key_node.line
            key = Entry(self._document, key_node, self.name, line).text()
            child = Entry(self._document, node, f"{self.name}.{key}".removeprefix("."), line)
            if key == "<<":
                for each in child.items():
                    merged = each.children() | merged
            elif key in children:
                child.fault(f"is already set on line {children[key].line}")
            else:
                children[key] = child
        return merged | children

    def fields(
        self, known: Collection[str], unsupported: Collection[str] = ()
    ) -> dict[str, "Entry"]:
        """The children that are known. A fault is noted for each of the others."""
        children = self.children()
        for key, child in children.items():
            if key in unsupported:
                child.fault("Regate does not support this setting of OPA's")
            elif key not in known:
                close = get_close_matches(key.lower().replace("-", "_"), known, n=1)
                child.fault(f"unknown key; did you mean {close[0]}?" if close else "unknown key")
        return {key: child for key, child in children.items() if key in known}


@contextmanager
def reading(file: str) -> Iterator[Entry]:
    """The file's top entry. On leaving, every fault that was noted is raised in one error."""
    try:
        document = _Document(file, parse_text(file, read_named_file(file)))
        found = list(decode_yaml_documents(document.text, locate=True))
    except BundleError as error:
        raise ConfigError(error.message) from None
    except DecodeError as error:
        raise ConfigError(f"{file}:{error.line or 1}: {error.message}") from None
    if space := false_space(document.text, found):
        raise ConfigError(f"{file}:{space[1]}: {space[0]}")
    if not found:  # as a failed copy leaves it, without the keys that turn checks on
        raise ConfigError(f"{file}: the file is empty; for no settings, write {{}}")
    if len(found) > 1:
        raise ConfigError(f"{file}:{found[1].line}: expected one YAML document, and found another")
    try:
        yield Entry(document, found[0], "", found[0].line)
    except ConfigError:
        if not document.faults:
            raise
    if faults := sorted(set(document.faults)):
        raise ConfigError("\n".join(f"{file}:{line}: {message}" for line, message in faults))


def _boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise ValueError(f"{text!r} is neither true nor false")
    return value
