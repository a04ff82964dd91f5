"""Between an AdmissionReview and a `Request` or a `Verdict`."""

from base64 import b64encode
from typing import Literal

import msgspec

from regate.admission.model.errors import MalformedReviewError
from regate.admission.model.fields import NonEmpty
from regate.admission.model.requests import WRITES, ZERO_FIELDS, Request
from regate.admission.model.verdicts import Verdict
from regate.rego.errors import suggestion
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import MAX_DEPTH, DecodeError, decode_json, encode_json

_REQUEST_FIELDS = {
    *ZERO_FIELDS,
    *("kind", "name", "namespace", "subResource", "dryRun"),
    *("requestKind", "requestResource", "requestSubResource"),
}


class _Kind(msgspec.Struct):
    kind: NonEmpty
    group: str = ""
    version: str = ""


class _User(msgspec.Struct):
    username: str = ""
    groups: list[str] | None = None


class _Object(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: str = ""
    kind: _Kind | None = None
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"] | None = None
    name: str = ""
    namespace: str = ""
    user_info: _User | None = None
    object: _Object | None = None
    old_object: _Object | None = None


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1", "admission.k8s.io/v1beta1"]
    kind: Literal["AdmissionReview"]
    request: _Request


def parse_review(
    review: bytes | str | Object, *, max_depth: int = MAX_DEPTH, by_hand: bool = False
) -> Request:
    """The request in an AdmissionReview, given as JSON text or decoded.

    One written `by_hand`, as in a test, needs no `uid` or `operation`.
    """
    try:
        value: Value = review
        if isinstance(review, bytes | str):
            value = decode_json(review, max_depth=max_depth)
        stated = msgspec.convert(value, _Review).request
    except (DecodeError, msgspec.ValidationError) as error:
        raise MalformedReviewError(f"not an AdmissionReview: {error}") from None
    for name in () if by_hand else ("uid", "operation"):
        if not getattr(stated, name):
            raise MalformedReviewError(f"the review has no request.{name}")
    if stated.object is None and (stated.old_object is None or stated.operation in WRITES):
        name = "oldObject" if stated.operation == "DELETE" else "object"
        raise MalformedReviewError(f"the review has no request.{name}")
    fields = value["request"]
    for name in fields.keys() - _REQUEST_FIELDS if by_hand else ():
        hint = suggestion(name, _REQUEST_FIELDS)
        raise MalformedReviewError("; ".join(filter(None, [f"unknown field request.{name}", hint])))
    request = Request.of(ZERO_FIELDS | fields)
    request.api_version = value["apiVersion"]
    if not request.kind.kind:
        raise MalformedReviewError("the review has no request.kind")
    if stated.kind is None:
        request.review = request.review | {"kind": request.kind._asdict()}
    return request


def review_response(request: Request, verdict: Verdict) -> Object:
    """The AdmissionReview that answers a request, ready for `encode_json`."""
    allowed = verdict.allowed
    response: Object = {"uid": request.uid, "allowed": allowed}
    if not allowed:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": verdict.message}
    elif verdict.patch:
        response["patchType"] = "JSONPatch"
        response["patch"] = b64encode(encode_json(list(verdict.patch))).decode()
    if (verdict.violations or verdict.warnings) and (warnings := verdict.warning_texts):
        response["warnings"] = warnings
    if verdict.audit_annotations:
        response["auditAnnotations"] = dict(verdict.audit_annotations)
    return {"apiVersion": request.api_version, "kind": "AdmissionReview", "response": response}
