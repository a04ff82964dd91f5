"""The one way from a front end to the admission policy."""

from functools import partial
from time import monotonic

import structlog

from regate.admission import NO_ADMISSION_POLICY, InventorySource, Request, Verdict
from regate.admission.model.audit_annotations import key_complaint
from regate.decisions.decider import Decider
from regate.decisions.decision import Decision
from regate.decisions.reviews import REVIEW_KINDS, decode_review, unjudged
from regate.rego.errors import RegoError

log = structlog.get_logger()


class Admitter:
    """With no `inventory`, policy reads the objects in its own bundles."""

    def __init__(
        self, decider: Decider, inventory: InventorySource | None, *, max_depth: int
    ) -> None:
        self._decider = decider
        self._inventory = inventory
        self._max_depth = max_depth

    async def review(self, path: str, text: bytes | str, timeout: float | None) -> Decision:
        """Judge one of `REVIEW_KINDS`. Raises `MalformedReviewError`.

        The decision has an `error` only if there is no policy for such a review. Any other fault
        is a denial: an error would leave the outcome to the webhook's `failurePolicy`.
        """
        kind, review = REVIEW_KINDS[path], decode_review(text, self._max_depth)
        request = kind.parse(review)
        decision, started = self._decider.begin(path, review), monotonic()
        snapshot = decision.snapshot
        decision.inventory = self._inventory.current() if self._inventory else None
        inventory = self._inventory or snapshot.admission.inventory
        judge = self._decider.recorded(decision, partial(kind.judge, snapshot, request, inventory))
        try:
            verdict = await self._decider.evaluator.run(judge, timeout)
        except RegoError as error:
            if error.code == NO_ADMISSION_POLICY:
                decision.error = RegoError(error.code, error.message, None, error.hint)
                return self._decider.finish(decision, started)
            verdict = unjudged(f"the request could not be judged: {error.message}")
        decision.verdict, decision.result = verdict, kind.respond(request, verdict)
        if verdict.ignored or verdict.violations:
            _log_failures(decision, request, verdict)
        for complaint in filter(None, map(key_complaint, verdict.audit_annotations)):
            log.warning("an audit annotation is lost", reason=complaint, decision_id=decision.id)
        return self._decider.finish(decision, started)


def describe_request(request: Request) -> dict[str, str]:
    """What the log says of a request. The object itself can hold secrets."""
    return {
        "uid": request.uid,
        "operation": request.operation,
        "kind": request.kind.kind,
        "namespace": request.namespace,
        "name": request.name,
    }


def _log_failures(decision: Decision, request: Request, verdict: Verdict) -> None:
    failures = [
        *(("failed open", each) for each in verdict.ignored),
        *(("a check could not be made", each) for each in verdict.violations if each.failure),
    ]
    for event, failure in failures:
        log.warning(
            event,
            constraint=failure.constraint,
            error=failure.message,
            allowed=verdict.allowed,
            path=decision.path,
            decision_id=decision.id,
            **describe_request(request),
        )
