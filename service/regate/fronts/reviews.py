"""An admission review as a decision, for the webhook routes and the gRPC calls alike."""

from dataclasses import dataclass
from time import monotonic

import structlog

from regate.admission import NO_ADMISSION_POLICY, InventorySource, Verdict
from regate.admission.model.audit_annotations import key_complaint
from regate.admission.review.kinds import REVIEW_KINDS, decode_review, log_fields, unjudged
from regate.decisions.decision import Decision
from regate.decisions.work import Work
from regate.fronts.lifecycle import Backend
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import Value

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Reviews:
    backend: Backend
    inventory: InventorySource | None  # without one, policy reads the objects in its own bundles

    async def judge(self, path: str, text: bytes | str, seconds: float | None) -> Decision:
        """Judge one of `REVIEW_KINDS`. Raises `MalformedReviewError`.

        The decision has an `error` only if there is no policy for such a review. Any other fault
        is a denial: an error would leave the outcome to the webhook's `failurePolicy`.
        """
        return await self.backend.decider.decide(_Review(self, path, text, seconds))


class _Review(Work[Decision]):
    def __init__(
        self, reviews: Reviews, path: str, text: bytes | str, seconds: float | None
    ) -> None:
        self.path, self.size = path, len(text)
        self._reviews, self._kind, self._text = reviews, REVIEW_KINDS[path], text
        self.deadline = None if seconds is None else monotonic() + seconds

    def read(self) -> Value:
        review = decode_review(self._text, self._reviews.backend.limits.depth)
        self._request = self._kind.parse(review)
        self._inventory = self._reviews.inventory.current() if self._reviews.inventory else None
        return review

    def evaluate(self, decision: Decision, options: Options) -> Verdict:
        policy = decision.snapshot.admission
        inventory = self._reviews.inventory or policy.inventory
        return self._kind.judge(policy, self._request, inventory, options)

    def conclude(self, decision: Decision, outcome: Verdict) -> None:
        decision.verdict, decision.inventory = outcome, self._inventory
        decision.result = self._kind.respond(self._request, outcome)
        if outcome.ignored or outcome.violations:
            self._log_failures(decision, outcome)
        for complaint in filter(None, map(key_complaint, outcome.audit_annotations)):
            log.warning("an audit annotation is lost", reason=complaint, decision_id=decision.id)

    def fail(self, decision: Decision, error: RegoError) -> None:
        if error.code == NO_ADMISSION_POLICY:
            decision.error, decision.inventory = error, self._inventory
        else:
            self.conclude(decision, unjudged(f"the request could not be judged: {error.message}"))

    def answer(self, decision: Decision) -> Decision:
        return decision

    def _log_failures(self, decision: Decision, verdict: Verdict) -> None:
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
                **log_fields(self._request),
            )
