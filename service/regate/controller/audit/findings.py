"""What one audit found for each constraint."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from regate.admission.model.verdicts import Violation
from regate.admission.offline.audit import FAILED_OPEN
from regate.admission.offline.reviewing import Reviewed
from regate.rego.explain.wording import clip
from regate.rego.values import Object

_LONGEST_MESSAGE = 256  # as in Gatekeeper
_MOST_FAILED_OPEN = 200


@dataclass(slots=True, kw_only=True)
class Tally:
    uid: str  # empty for a constraint in a bundle
    generation: int
    action: str  # its `enforcementAction`
    audited_at: float
    total: int = 0
    listed: list[Object] = field(default_factory=list)  # the first few, as its status has them
    by_namespace: Counter[str] = field(default_factory=Counter)  # of `total`
    total_waived: int = 0
    waived: list[Object] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # why there may be more
    is_void: bool = False  # it says nothing of violations, so the last count stands

    def add(self, reviewed: Reviewed, alike: list[Violation], limit: int) -> None:
        request, first = reviewed.request, alike[0]
        self.total += not first.waived_by
        if not first.waived_by:
            self.by_namespace[request.namespace] += 1
        self.total_waived += bool(first.waived_by)
        if len(listed := self.waived if first.waived_by else self.listed) >= limit:
            return
        entry: Object = request.kind._asdict() | {"name": request.name}
        entry |= {"namespace": request.namespace} if request.namespace else {}
        entry["message"] = clip(first.message, _LONGEST_MESSAGE)
        if first.waived_by:
            listed.append(entry | {"exception": first.waived_by})
            return
        is_scoped = self.action == "scoped"
        entry["enforcementAction"] = self.action if is_scoped or first.failure else first.action
        entry |= {"enforcementActions": [each.action for each in alike]} if is_scoped else {}
        listed.append(entry)


@dataclass(slots=True, kw_only=True)
class Outcome:
    started_at: float
    ended_at: float = 0
    count: int = 0  # of the objects judged
    tallies: dict[tuple[str, str], Tally] = field(default_factory=dict)  # by kind and name
    errors: list[str] = field(default_factory=list)
    # Pods that the API server admitted while the image verifier was down.
    total_failed_open: int = 0
    failed_open: list[tuple[str, str]] = field(
        default_factory=list
    )  # the first, by namespace and name

    def note_failed_open(self, reviewed: Reviewed) -> None:
        found = (each.violation for each in reviewed.findings)
        if any(each.kind == "ImagePolicy" and FAILED_OPEN in each.message for each in found):
            self.total_failed_open += 1
            if len(self.failed_open) < _MOST_FAILED_OPEN:
                self.failed_open.append((reviewed.request.namespace, reviewed.request.name))


def distinct_violations(reviewed: Reviewed) -> Iterator[list[Violation]]:
    """A constraint with several actions gives each violation once for each of them."""
    alike: list[Violation] = []
    for each in (finding.violation for finding in reviewed.findings):
        if alike and (_identity(each) != _identity(alike[0]) or each.action == alike[0].action):
            yield alike
            alike = []
        alike.append(each)
    yield alike


def _identity(violation: Violation) -> tuple[str, ...]:
    return violation.kind, violation.constraint, violation.message
