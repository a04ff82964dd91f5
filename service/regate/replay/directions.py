"""Which way a decision changed.

Rego has no notion of "allowed", so this goes by the conventions of names. A result can grant, as
`allow` does, and it can object, as `deny` does. A caller may heed either alone, so a change counts
as newly allowed if it is that by either.
"""

import re
from enum import Enum
from typing import Any, NamedTuple

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.compat.caches import cached
from regate.rego.values import UNDEFINED
from regate.replay.outcomes import Failure

_WORDS = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_GRANTING = re.compile("allow(ed)?|permit(ted)?|authori[sz]ed?|grant(ed)?|admit(ted)?")
_OBJECTING = re.compile(
    "den(y|ies|ied|ials?)|violations?|reject(ed|ions?)?|block(ed)?|forbid(den)?"
    "|disallow(ed)?|unauthori[sz]ed"
)
_NEGATIONS = frozenset({"no", "not"})
_VERDICT_FIELDS = ("effect", "decision", "result", "verdict", "action", "outcome")
_ANSWERS = ("response", "status")  # where Kubernetes reviews keep `allowed`


class Direction(Enum):
    """In the order in which they deserve attention."""

    ALLOWED = "newly_allowed"
    FAILING = "newly_failing"
    DENIED = "newly_denied"
    CHANGED = "changed"


TITLES = {
    Direction.ALLOWED: "newly allowed",
    Direction.FAILING: "newly failing",
    Direction.DENIED: "newly denied",
    Direction.CHANGED: "otherwise changed",
}


class _Stance(NamedTuple):
    """Each is None if the result does not say."""

    grants: bool | None = None
    objects: bool | None = None


def direction_of(path: str, before: Any, after: Any) -> Direction:
    """For two outcomes that are not the same."""
    if type(after) is Failure:
        return Direction.FAILING
    name = _telling_name(path)
    new = _stance(name, after)
    old = _Stance(False, new.objects is False) if type(before) is Failure else _stance(name, before)
    if _opens(old, new):
        return Direction.ALLOWED
    return Direction.DENIED if _opens(new, old) else Direction.CHANGED


def allows(path: str, result: Any) -> bool | None:
    """None if neither the names nor the result say."""
    name = _telling_name(path)
    if result is UNDEFINED and _sense(name):
        return False
    grants, objects = _stance(name, result)
    if objects or grants is False:
        return False
    return True if grants or objects is False else None


@cached()
def _telling_name(path: str) -> str:
    *above, name = [""] if path in ADMISSION_PATHS else re.split("[/.]", path)
    if _sense(name) is None:  # as in `blocked/ada`
        return next((each for each in reversed(above) if _sense(each) is not None), name)
    return name


def _opens(old: _Stance, new: _Stance) -> bool:
    if new.grants and not old.grants:
        return True
    return bool(old.objects) and not new.objects and new.grants is not False


def _stance(name: str, result: Any) -> _Stance:
    sense = _sense(name)
    if type(result) is dict and (stated := _stance_of_fields(result)) != _Stance():
        return stated
    if type(result) is str and (said := _verdict_in(result)) is not None:
        return _Stance(grants=said)
    if sense is False:
        return _Stance(objects=bool(result))
    if type(result) is bool or (sense and result is not UNDEFINED):
        return _Stance(grants=bool(result))
    return _Stance()


def _stance_of_fields(result: dict[str, Any]) -> _Stance:
    grants, objects = [], []
    for key, value in result.items():
        if key in _ANSWERS and type(value) is dict and "allowed" in value:
            grants.append(bool(value["allowed"]))
        elif _GRANTING.fullmatch(key):
            grants.append(bool(_stance(key, value).grants))
        elif _OBJECTING.fullmatch(key):
            objects.append(bool(value))
        elif type(value) is str and (said := _verdict_in(value)) is not None:
            grants += [said] if key.lower() in _VERDICT_FIELDS else []
    return _Stance(any(grants) if grants else None, any(objects) if objects else None)


def _verdict_in(text: str) -> bool | None:
    """Of a result that is a word, such as `Permit` or `deny`."""
    word = text.lower()
    return True if _GRANTING.fullmatch(word) else False if _OBJECTING.fullmatch(word) else None


@cached()
def _sense(name: str) -> bool | None:
    """True for a name such as `is_allowed`, and False for one such as `deny_root`."""
    words = [word.lower() for word in _WORDS.findall(name)]
    for index, word in enumerate(words):
        if (grants := bool(_GRANTING.fullmatch(word))) or _OBJECTING.fullmatch(word):
            return grants == _NEGATIONS.isdisjoint(words[:index])
    return None
