"""Kubernetes' library of semantic versions."""

import re

from regate.admission.cel.registry import method, parser
from regate.admission.cel.values import Opaque

_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_LABEL = rf"(?:{_NUMBER}|[0-9]*[-A-Za-z][-0-9A-Za-z]*)"
_SYNTAX = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?)"
    r"(?:\+[-0-9A-Za-z]+(?:\.[-0-9A-Za-z]+)*)?"
)


class Semver(Opaque):
    """Its text has no build metadata, which counts for nothing."""

    @property
    def numbers(self) -> list[int]:
        return [int(each) for each in self.text.partition("-")[0].split(".")]

    @property
    def precedence(self) -> tuple[object, ...]:
        labels = filter(None, self.text.partition("-")[2].split("."))
        ranks = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in labels]
        return self.numbers, not ranks, ranks


@parser("semver", "isSemver")
def semver(text: str) -> Semver:
    if not (found := _SYNTAX.fullmatch(text)):
        raise ValueError(f"not a semantic version: {text!r}")
    return Semver(found[1])


@parser("semver", "isSemver")
def loose_semver(text: str, normalise: bool) -> Semver:
    """Normalising allows a `v`, leading zeros and missing numbers."""
    if not normalise:
        return semver(text)
    parts = text.removeprefix("v").split(".", 2)
    parts = [re.sub(r"^0+(?=[0-9])", "", each) for each in parts]
    return semver(".".join([*parts, "0", "0"][:3]))


@method("major")
def major(version: Semver) -> int:
    return version.numbers[0]


@method("minor")
def minor(version: Semver) -> int:
    return version.numbers[1]


@method("patch")
def patch(version: Semver) -> int:
    return version.numbers[2]


@method("compareTo")
def compare(left: Semver, right: Semver) -> int:
    return is_greater(left, right) - is_less(left, right)


@method("isGreaterThan")
def is_greater(left: Semver, right: Semver) -> bool:
    return left.precedence > right.precedence


@method("isLessThan")
def is_less(left: Semver, right: Semver) -> bool:
    return left.precedence < right.precedence
