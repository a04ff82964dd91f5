"""ImageReview v1alpha1, which the API server's ImagePolicyWebhook plugin sends."""

from typing import Literal

import msgspec

from regate.admission.model.errors import MalformedReviewError
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Verdict
from regate.rego.values import Object, Value

_API_VERSION = "imagepolicy.k8s.io/v1alpha1"
_FORWARDED = ".image-policy.k8s.io/"


class _Container(msgspec.Struct):
    image: str = ""


class _Spec(msgspec.Struct):
    containers: list[_Container] | None = None
    annotations: dict[str, str] | None = None
    namespace: str = ""


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["imagepolicy.k8s.io/v1alpha1"]
    kind: Literal["ImageReview"]
    spec: _Spec


def parse_image_review(review: Value) -> Request:
    """The creation of a Pod that has all that the review tells. Raises `MalformedReviewError`."""
    try:
        spec = msgspec.convert(review, _Review).spec
    except msgspec.ValidationError as error:
        raise MalformedReviewError(f"not an ImageReview: {error}") from None
    annotations = {key: text for key, text in (spec.annotations or {}).items() if _FORWARDED in key}
    containers = [
        {"name": f"#{number}", "image": container.image}
        for number, container in enumerate(spec.containers or (), 1)
    ]
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": spec.namespace, "annotations": annotations},
        "spec": {"containers": containers},
    }
    origin = {"group": "imagepolicy.k8s.io", "version": "v1alpha1", "kind": "ImageReview"}
    return Request.of(Request.for_object(pod).review | {"requestKind": origin})


def image_review_response(verdict: Verdict) -> Object:
    status: Object = {"allowed": verdict.allowed}
    annotations = dict(verdict.audit_annotations)
    if not verdict.allowed:
        status["reason"] = verdict.message
        annotations.pop("failed-open", None)  # one constraint may have, but another denied
    elif verdict.ignored:
        annotations["failed-open"] = "true"
    if annotations:
        status["auditAnnotations"] = annotations
    return {"apiVersion": _API_VERSION, "kind": "ImageReview", "status": status}
