"""The three kinds of review that Kubernetes sends: how each is read, judged and answered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from regate.admission import (
    NO_ADMISSION_POLICY,
    InventorySource,
    MalformedReviewError,
    Request,
    Verdict,
    Violation,
    parse_review,
    review_response,
)
from regate.admission.review.image_reviews import image_review_response, parse_image_review
from regate.decisions.decision import ADMIT, IMAGE_REVIEW, MUTATE
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.store.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class ReviewKind:
    parse: Callable[[Object], Request]  # raises `MalformedReviewError`
    judge: Callable[[Snapshot, Request, InventorySource, Options], Verdict]
    respond: Callable[[Request, Verdict], Object]


def decode_review(text: bytes | str, max_depth: int) -> Object:
    try:
        review: Value = decode_json(text, max_depth=max_depth)
    except DecodeError as error:
        raise MalformedReviewError(f"the review is not JSON: {error}") from None
    if type(review) is not dict:
        raise MalformedReviewError("the review is not a JSON object")
    return review


def unjudged(reason: str) -> Verdict:
    """The denial of a request that could not be judged at all."""
    failure = Violation(constraint="regate", kind="", action="deny", message=reason, failure=True)
    return Verdict(violations=[failure])


def _judge_images(
    snapshot: Snapshot, request: Request, inventory: InventorySource, options: Options
) -> Verdict:
    if snapshot.images.is_empty:
        raise RegoError(NO_ADMISSION_POLICY, "no ImagePolicy constraint is loaded")
    if snapshot.admission.excludes("webhook", request.home):
        return Verdict()
    return snapshot.images.admit(request, inventory, options)


# By the path under which their decisions are recorded.
REVIEW_KINDS: Mapping[str, ReviewKind] = {
    ADMIT: ReviewKind(
        parse_review, lambda snapshot, *rest: snapshot.admission.admit(*rest), review_response
    ),
    MUTATE: ReviewKind(
        parse_review, lambda snapshot, *rest: snapshot.admission.mutate(*rest), review_response
    ),
    IMAGE_REVIEW: ReviewKind(
        parse_image_review, _judge_images, lambda _, verdict: image_review_response(verdict)
    ),
}
