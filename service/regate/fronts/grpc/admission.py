"""`Admit`, `Mutate` and `ReviewImages`."""

from collections.abc import Sequence
from functools import partial

from grpc import StatusCode

from regate.admission import MalformedReviewError, Violation
from regate.admission.review.kinds import ADMIT, IMAGE_REVIEW, MUTATE
from regate.fronts.grpc.calls import Call
from regate.fronts.grpc.errors import CallError, wire_text
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.reviews import Reviews
from regate.rego.values.json_codec import encode_json
from regate.v1 import policy_pb2
from regate.v1.policy_pb2 import ReviewRequest, ReviewResponse

METHOD_OF_PATH = {ADMIT: "Admit", MUTATE: "Mutate", IMAGE_REVIEW: "ReviewImages"}
# A review that runs out of time is still answered, and that must reach the caller.
_MARGIN_SECONDS, _MARGIN_SHARE = 0.25, 0.2


def admission_methods(reviews: Reviews) -> Methods:
    return {
        f"regate.v1.PolicyService/{method}": partial(_review, reviews, path)
        for path, method in METHOD_OF_PATH.items()
    }


async def _review(reviews: Reviews, path: str, wire: bytes, call: Call) -> ReviewResponse:
    seconds = call.time_remaining()
    if seconds is not None:
        seconds -= min(_MARGIN_SECONDS, seconds * _MARGIN_SHARE)
    try:
        decision = await reviews.judge(path, parse(ReviewRequest, wire).review_json, seconds)
    except MalformedReviewError as error:
        raise CallError(StatusCode.INVALID_ARGUMENT, error.code, error.message) from None
    if (verdict := decision.verdict) is None:
        assert decision.error
        code, message = decision.error.code, decision.error.message
        raise CallError(StatusCode.FAILED_PRECONDITION, code, message, decision.id)
    return ReviewResponse(
        allowed=verdict.allowed,
        violations=_as_messages(verdict.violations),
        ignored_failures=_as_messages(verdict.ignored),
        warnings=map(wire_text, verdict.warning_texts),
        patch_json=encode_json(list(verdict.patch)).decode() if verdict.patch else "",
        review_json=encode_json(decision.result).decode(),
        decision_id=decision.id,
        revision=decision.snapshot.revision,
    )


def _as_messages(violations: Sequence[Violation]) -> list[policy_pb2.Violation]:
    return [
        policy_pb2.Violation(
            constraint=wire_text(each.constraint),
            kind=wire_text(each.kind),
            action=each.action,
            message=wire_text(each.message),
            details_json=encode_json(each.details).decode(),
            failure=each.failure,
        )
        for each in violations
    ]
