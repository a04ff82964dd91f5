"""Where Gatekeeper's source settles what an object or a field means."""

import json

import pytest

from regate.admission import EnforcementPoint, Request, parse_review, review_response
from regate.admission.model.errors import MalformedReviewError
from tests.support.admission import ALWAYS, constraint, load, manifest, request, template

EXEMPTING = {"match": [{"excludedNamespaces": ["shop"], "processes": ["*"]}]}


@pytest.mark.parametrize(
    ("name", "namespace", "options", "counts"),
    [
        ("config", "gatekeeper-system", {}, True),
        ("config", None, {}, True),
        ("config", "tenant", {}, False),
        ("other", "gatekeeper-system", {}, False),
        ("config", "policy", {"gatekeeper_namespace": "policy"}, True),
        ("config", "gatekeeper-system", {"gatekeeper_namespace": "policy"}, False),
    ],
)
def test_one_config_counts(name, namespace, options, counts):
    config = manifest("Config", name, namespace, api="config.gatekeeper.sh/v1", spec=EXEMPTING)
    policy = load(template(), constraint(), config, **options)
    assert policy.admit(request(manifest())).allowed is counts
    assert len(policy.warnings) == (not counts)


def test_only_the_webhook_heeds_a_templates_operations():
    policy = load(template(rego=f"package t\n{ALWAYS}", operations=["DELETE"]), constraint())
    creation = request(manifest())
    assert policy.admit(creation).allowed
    assert not policy.admit(request(None, "DELETE", manifest())).allowed
    for point in (EnforcementPoint.AUDIT, EnforcementPoint.OFFLINE):
        assert not policy.admit(creation, point=point).allowed


@pytest.mark.parametrize("kind", ["ClusterRole", "Namespace"])
def test_a_cluster_scoped_object_has_a_null_namespace(kind):
    rule = "violation contains 1 if input.review.namespaceObject == null"
    verdict = load(template(rule), constraint()).admit(request(manifest(kind, namespace=None)))
    assert not verdict.allowed


def test_a_review_always_has_the_fields_of_its_go_struct():
    rule = 'violation contains input.review.options if input.review.resource.resource != "x"'
    policy = load(template(rule), constraint())
    assert not policy.admit(Request.for_object(manifest())).allowed
    assert not policy.admit(request(manifest())).allowed


def review(version, **fields):
    fields |= {"uid": "1", "operation": "CREATE", "object": manifest()}
    return {
        "apiVersion": f"admission.k8s.io/{version}",
        "kind": "AdmissionReview",
        "request": fields,
    }


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_review_is_answered_in_its_own_version(version):
    asked = parse_review(json.dumps(review(version)))
    answer = review_response(asked, load(template(), constraint()).admit(asked))
    assert answer["apiVersion"] == f"admission.k8s.io/{version}"


def test_a_typo_in_a_written_review_is_refused():
    with pytest.raises(MalformedReviewError, match="did you mean `userInfo`"):
        parse_review(review("v1", userinfo={}), by_hand=True)


@pytest.mark.parametrize(
    ("key", "is_dropped"),
    [
        ("a.b_c-d", False),
        ("a" * 63, False),
        ("a" * 64, True),
        ("a/b", True),
        ("a b", True),
        ("-a", True),
    ],
)
def test_a_computed_audit_key_that_would_be_dropped_is_reported(key, is_dropped):
    rules = 'violation contains 1 if false\naudit_annotations[input.parameters.key] := "x"'
    policy = load(template(rules), constraint(parameters={"key": key}))
    verdict = policy.admit(request(manifest()))
    assert verdict.allowed
    assert [key in text for text in verdict.warning_texts] == [True] * is_dropped


@pytest.mark.parametrize("spelling", ["runtimeClasses", "runtimeClassNames"])
def test_both_spellings_of_the_runtime_class_exemption(spelling):
    policy = load(
        {
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration",
            "defaults": {"enforce": "baseline"},
            "exemptions": {spelling: ["kata"]},
        }
    )
    spec = {"hostPID": True, "containers": [{"name": "a", "image": "a"}]}
    pods = (manifest(spec=spec | {"runtimeClassName": name}) for name in ("kata", "runc"))
    assert [policy.admit(request(pod)).allowed for pod in pods] == [True, False]
