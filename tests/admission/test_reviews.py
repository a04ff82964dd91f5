import json
from base64 import b64decode

import pytest

from regate.admission import MalformedReviewError, parse_review, review_response
from tests.support.admission import captured, constraint, load, manifest, mutator, request, template


def review(**changes):
    fields = {"uid": "1", "operation": "CREATE", "object": manifest()} | changes
    return json.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields}
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not an AdmissionReview"),
        (b"\xff", "not an AdmissionReview"),
        ("[]", "Expected `object`"),
        ("[" * 100_000, "not an AdmissionReview"),
        (json.dumps(manifest()), "apiVersion"),
        ('{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}', "request"),
        (review(uid=""), "request.uid"),
        (review(operation="PATCH"), "request.operation"),
        (review(object=None), "request.object"),
        (review(object=None, operation="UPDATE", oldObject=manifest()), "request.object"),
        (review(object=None, operation="DELETE"), "request.oldObject"),
        (review(object=[]), "request.object"),
        (review(object={}), "request.kind"),
        (review(namespace=["a"]), "request.namespace"),
        (review(userInfo={"groups": [{}]}), "request.userInfo.groups"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_malformed(body, words):
    with pytest.raises(MalformedReviewError) as raised:
        parse_review(body)
    assert words in raised.value.message


@pytest.mark.parametrize("metadata", [None, [], {"labels": 1, "name": 2}, {"labels": {"a": []}}])
def test_odd_metadata_is_judged_as_none(metadata):
    unlabelled = {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]}
    policy = load(template(), constraint(match={"labelSelector": unlabelled, "name": "*"}))
    odd = parse_review(review(object=manifest() | {"metadata": metadata}))
    assert policy.admit(odd).message == "[c] no"


def test_denial():
    subject = captured("deployment")
    policy = load(template(), constraint("a"), constraint("b", enforcementAction="warn"))
    assert review_response(subject, policy.admit(subject)) == {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {
            "uid": subject.review["uid"],
            "allowed": False,
            "status": {"code": 403, "reason": "Forbidden", "message": "[a] no"},
            "warnings": ["[b] no"],
        },
    }


def test_patch():
    subject = request(manifest(labels={}))
    policy = load(mutator("AssignMetadata", 'metadata.labels."a/b~"', assign={"value": "x"}))
    response = review_response(subject, policy.mutate(subject))["response"]
    assert (response["allowed"], response["patchType"]) == (True, "JSONPatch")
    patch = [{"op": "add", "path": "/metadata/labels/a~1b~0", "value": "x"}]
    assert json.loads(b64decode(response["patch"])) == patch
