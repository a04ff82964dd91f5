"""How a candidate policy would judge a cluster's objects differently. A cluster is the log here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from regate.admission.offline.identity import Identity
from regate.admission.offline.reviewing import Finding, Reviewed
from regate.replay.directions import Direction

_ORDER = (*Direction, None)


@dataclass(frozen=True, slots=True)
class ObjectChange:
    subject: Reviewed
    direction: Direction | None  # None if all that is known is that neither policy could check it
    removed: Sequence[Finding]
    added: Sequence[Finding]
    unchecked: Sequence[Finding]  # the checks that could not be made under either policy


def changes_among(pairs: Iterable[tuple[Reviewed, Reviewed]]) -> list[ObjectChange]:
    """From each object's findings before and after. The gravest direction comes first."""
    changes = (_change(before, after) for before, after in pairs)
    return sorted(filter(None, changes), key=lambda change: _ORDER.index(change.direction))


def _change(before: Reviewed, after: Reviewed) -> ObjectChange | None:
    (removed, _), (added, kept) = _split(before, after), _split(after, before)
    unchecked = [each for each in kept if each.violation.failure]
    if not (removed or added):
        return ObjectChange(after, None, (), (), unchecked) if unchecked else None
    if _is_denied(before) and not _is_denied(after):
        direction = Direction.ALLOWED
    elif any(each.violation.failure for each in added):
        direction = Direction.FAILING
    elif _is_denied(after) and not _is_denied(before):
        direction = Direction.DENIED
    else:
        direction = Direction.CHANGED
    return ObjectChange(after, direction, removed, added, unchecked)


def _split(one: Reviewed, other: Reviewed) -> tuple[list[Finding], list[Finding]]:
    """The findings that only `one` has, and those that `other` has too."""
    theirs = Counter(_key(other, each) for each in other.findings)
    own, shared = list[Finding](), list[Finding]()
    for finding in one.findings:
        theirs[key := _key(one, finding)] -= 1
        (own if theirs[key] < 0 else shared).append(finding)
    return own, shared


def _key(reviewed: Reviewed, finding: Finding) -> tuple[Identity, str]:
    identity, violation = Identity.of(reviewed, finding), finding.violation
    # An error's message names the policy's file, which is another in each bundle.
    return identity.check if violation.failure else identity, violation.action


def _is_denied(reviewed: Reviewed) -> bool:
    return any(each.violation.action == "deny" for each in reviewed.findings)
