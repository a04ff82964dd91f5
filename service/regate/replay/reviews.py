"""Kubernetes reviews, judged again."""

from collections.abc import Iterator
from typing import Any, NoReturn

from regate.admission import Inventory, InventorySource, Verdict
from regate.admission.review.kinds import ADMIT, REVIEW_KINDS
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options
from regate.rego.values import Object
from regate.replay.errors import UnreliableError
from regate.store.snapshot import Snapshot


class PastCluster:
    """An `InventorySource` for a cluster as it was, with what was kept of it."""

    def __init__(self, kept: Inventory | None = None, *, has_needed_kinds: bool = False) -> None:
        self._kept = kept
        self._has_needed_kinds = has_needed_kinds

    def current(self) -> Inventory:
        if self._kept and self._has_needed_kinds:
            return self._kept
        raise UnreliableError("the policy needs cluster objects that were not kept")

    def namespace(self, name: str, options: Options) -> Object:
        if namespace := self._kept and self._kept.namespace(name):
            return namespace
        raise UnreliableError("the policy needs the request's Namespace, which was not kept")

    def secret(self, *_: object) -> NoReturn:
        raise UnreliableError("the policy needs a Secret, and none is kept")

    def fresh(self, *_: object) -> NoReturn:
        raise UnreliableError("the policy needs a fresh listing of cluster objects")


def answer_review(
    snapshot: Snapshot, path: str, review: Object, inventory: InventorySource, options: Options
) -> Object:
    """Raises `RegoError` and `UnreliableError`."""
    kind = REVIEW_KINDS[path]
    request = kind.parse(review)
    return kind.respond(request, kind.judge(snapshot.admission, request, inventory, options))


def explain_review(
    snapshot: Snapshot, review: Object, before: Any, inventory: InventorySource, options: Options
) -> Explanation | None:
    """For a constraint that has begun or ceased to object to an admission, if there is one."""
    request = REVIEW_KINDS[ADMIT].parse(review)
    verdict = snapshot.admission.admit(request, inventory, options)
    changed = set(_changed_constraints(snapshot, str(before), verdict))
    for constraint in snapshot.admission.constraints:
        if constraint.name in changed and constraint.template.rules:
            explanation = snapshot.admission.explain(request, constraint, inventory, options)
            objects = any(each.constraint == constraint.name for each in verdict.violations)
            if bool(explanation.result) == objects:  # or else its `match` made the difference
                return explanation
    return None


def _changed_constraints(snapshot: Snapshot, before: str, verdict: Verdict) -> Iterator[str]:
    now = {each.constraint for each in verdict.violations if each.action != "dryrun"}
    for constraint in snapshot.admission.constraints:
        if (f"[{constraint.name}] " in before) != (constraint.name in now):
            yield constraint.name
