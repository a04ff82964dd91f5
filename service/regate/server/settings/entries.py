"""Reads a configuration's nodes as settings, and gathers every fault with its name and place."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import TypeVar

from regate.bundles import BundleError
from regate.server.settings.documents import ConfigError, Node

Parsed = TypeVar("Parsed")

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(slots=True)
class Notes:
    faults: list[tuple[int, str]] = field(default_factory=list)  # each with its line
    warnings: list[str] = field(default_factory=list)

    def raise_faults(self) -> None:
        if self.faults:
            raise ConfigError("\n".join(message for _, message in sorted(set(self.faults))))


@dataclass(frozen=True, slots=True)
class Entry:
    """Reading one as what it is not raises `ConfigError`."""

    notes: Notes
    node: Node
    name: str = ""  # such as `services.acme.url`

    @property
    def is_list(self) -> bool:
        return type(self.node.value) is list

    @property
    def is_mapping(self) -> bool:
        return type(self.node.value) is dict

    @property
    def is_null(self) -> bool:
        return self.node.value is None

    def fault(self, complaint: str) -> ConfigError:
        """The fault is also noted, to be reported with all the others."""
        self.notes.faults.append((self.node.line, self._placed(complaint)))
        return ConfigError(self._placed(complaint))

    def warn(self, complaint: str) -> None:
        self.notes.warnings.append(self._placed(complaint))

    def parse(self, parser: Callable[[str], Parsed]) -> Parsed:
        if self.node.text is None:
            raise self.fault(f"expected one value, not a {'list' if self.is_list else 'mapping'}")
        try:
            if self.node.unset:
                raise ValueError(f"the variable {self.node.unset} is not set")
            # An empty value often stands for a secret that went missing, not for "off".
            if self.is_null or not self.node.text:
                raise ValueError("has no value")
            return parser(self.node.text)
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
            Entry(self.notes, each, f"{self.name}[{i}]") for i, each in enumerate(self.node.value)
        ]

    def children(self) -> dict[str, "Entry"]:
        if not (self.is_mapping or self.is_null):
            raise self.fault("expected a mapping of keys to values")
        return {
            key: Entry(self.notes, each, f"{self.name}.{key}".removeprefix("."))
            for key, each in (self.node.value or {}).items()
        }

    def fields(
        self,
        known: Collection[str],
        unsupported: Collection[str] = (),
        tuning: Collection[str] = (),
    ) -> "Fields":
        """The known children. One that only tunes OPA gets a warning, and any other a fault."""
        children = self.children()
        for key, child in children.items():
            if key in tuning:
                child.warn("has no effect: it tunes a part of OPA that Regate does not have")
            elif key in unsupported:
                child.fault("Regate does not support this setting of OPA's")
            elif key not in known:
                child.fault(unknown_key(key, [*known, *tuning]))
        return Fields(self, {key: child for key, child in children.items() if key in known})

    def _placed(self, complaint: str) -> str:
        return ": ".join(filter(None, [self.node.place, self.name, complaint]))


class Fields(dict[str, Entry]):
    def __init__(self, parent: Entry, children: Mapping[str, Entry]) -> None:
        super().__init__(children)
        self.parent = parent

    def required(self, key: str) -> Entry:
        if key not in self:
            raise self.parent.fault(f"`{key}` is missing")
        return self[key]

    def optional(self, key: str, parse: Callable[[str], Parsed]) -> Parsed | None:
        return self[key].parse(parse) if key in self else None

    def is_on(self, key: str) -> bool:
        return key in self and self[key].boolean()

    def below(
        self,
        key: str,
        known: Collection[str],
        unsupported: Collection[str] = (),
        tuning: Collection[str] = (),
    ) -> "Fields":
        """The fields of a child, which are none if it is missing."""
        if key not in self:
            return Fields(self.parent, {})
        return self[key].fields(known, unsupported, tuning)


def unknown_key(key: str, known: Collection[str]) -> str:
    close = get_close_matches(key.lower().replace("-", "_"), known, n=1)
    return f"unknown key; did you mean {close[0]}?" if close else "unknown key"


def _boolean(text: str) -> bool:
    if (value := _BOOLEANS.get(text.strip().lower())) is None:
        raise ValueError(f"{text!r} is neither true nor false")
    return value
