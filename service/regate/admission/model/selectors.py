"""Label selectors, and Gatekeeper's names with a `*` at either end."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from regate.admission.model.fields import Fields
from regate.rego.values import Object

NameGlob = Annotated[str, msgspec.Meta(pattern=r"^\*?[^*]*\*?$")]
NamespaceGlob = Annotated[str, msgspec.Meta(pattern=r"^\*?[-:a-z0-9]*\*?$")]
_LabelKey = Annotated[str, msgspec.Meta(pattern=r"^([-.a-z0-9]+/)?[-_.A-Za-z0-9]+$")]
_LabelValue = Annotated[str, msgspec.Meta(pattern=r"^[-_.A-Za-z0-9]*$")]


class Requirement(Fields, frozen=True):
    key: _LabelKey
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[_LabelValue, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"`{self.operator}` takes {'no ' if self.values else ''}values")

    def holds(self, labels: Object) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class Selector(Fields, frozen=True):
    match_labels: dict[_LabelKey, _LabelValue] = msgspec.field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def selects(self, labels: Object) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.holds(labels) for requirement in self.match_expressions
        )


class Globs:
    __slots__ = ("_exact", "_infixes", "_prefixes", "_suffixes")

    def __init__(self, patterns: Iterable[str]) -> None:
        stems: dict[tuple[bool, bool], list[str]] = {}
        for pattern in patterns:
            stars = (pattern.startswith("*"), pattern.endswith("*"))
            stems.setdefault(stars, []).append(pattern.strip("*"))
        self._exact = frozenset(stems.get((False, False), ()))
        self._prefixes = tuple(stems.get((False, True), ()))
        self._suffixes = tuple(stems.get((True, False), ()))
        self._infixes = tuple(stems.get((True, True), ()))

    def match(self, name: str) -> bool:
        return name in self._exact or name.endswith(self._suffixes) or self.match_start(name)

    def match_start(self, start: str) -> bool:
        """Whether every name with this prefix matches. It is asked of a `generateName`."""
        if start.startswith(self._prefixes):
            return True
        return bool(self._infixes) and any(infix in start for infix in self._infixes)
