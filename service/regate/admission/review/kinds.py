"""The three kinds of review that Kubernetes sends: how each is read, judged and answered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from regate.admission.model.errors import MalformedReviewError
from regate.admission.model.inventory import InventorySource
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.review.image_reviews import image_review_response, parse_image_review
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.review.reviews import parse_review, review_response
from regate.rego.runtime.context import Options
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import DecodeError, decode_json

# The paths under which their decisions are recorded. No document under `data` answers them.
ADMIT, MUTATE, IMAGE_REVIEW = "admission:admit", "admission:mutate", "admission:imagereview"


@dataclass(frozen=True, slots=True)
class ReviewKind:
    parse: Callable[[Object], Request]  # raises `MalformedReviewError`
    judge: Callable[[AdmissionPolicy, Request, InventorySource, Options], Verdict]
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


def log_fields(request: Request) -> dict[str, str]:
    """What the server's log says of a request. The object itself can hold secrets."""
    return {
        "uid": request.uid,
        "operation": request.operation,
        "kind": request.kind.kind,
        "namespace": request.namespace,
        "name": request.name,
    }


REVIEW_KINDS: Mapping[str, ReviewKind] = {
    ADMIT: ReviewKind(parse_review, AdmissionPolicy.admit, review_response),
    MUTATE: ReviewKind(parse_review, AdmissionPolicy.mutate, review_response),
    IMAGE_REVIEW: ReviewKind(
        parse_image_review,
        AdmissionPolicy.admit_images,
        lambda _, verdict: image_review_response(verdict),
    ),
}
ADMISSION_PATHS = frozenset(REVIEW_KINDS)
