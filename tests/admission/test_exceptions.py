"""Exceptions: what they waive, what they must not, and how each use shows."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from regate.admission.model.stored import StoredResource
from regate.admission.review.image_reviews import parse_image_review
from regate.kube.objects import LAST_APPLIED
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from tests.support.admission import constraint, load, request
from tests.support.admission_bundle import NEEDS_LABEL, needs_label, review_of, write_objects
from tests.support.cluster import manifest
from tests.support.commands import run_regate
from tests.support.exceptions import NAMESPACES, OBJECTS, UNLESS_PROD, WAIVERS, exception
from tests.support.packs import load_pack
from tests.support.server import Server, wait_until

RULE = needs_label("owner", match={"kinds": []})
OLD = manifest("v1", "ConfigMap", "old-settings", namespace="shop")
PAST = "2020-01-01T00:00:00Z"


def policy(*exceptions):
    return load(NEEDS_LABEL, RULE, *NAMESPACES, *exceptions)


@pytest.mark.parametrize(("match", "waived"), WAIVERS)
def test_what_a_match_waives(match, waived):
    loaded = policy(exception(match))
    assert {key for key, each in OBJECTS.items() if loaded.admit(request(each)).allowed} == waived


def test_a_use_is_shown_and_other_constraints_stand():
    verdict = policy(exception(), needs_label("tier")).admit(request(OLD))
    assert verdict.message == "[needs-tier] add the label tier"
    assert [(each.action, each.waived_by) for each in verdict.waived] == [("waived", "legacy")]
    assert verdict.audit_annotations == {
        "waived": "[needs-owner] add the label owner (waived by the exception legacy: being moved)"
    }


def test_old_labels_earn_no_waiver():
    loaded = policy(exception({"labelSelector": {"matchLabels": {"legacy": "yes"}}}))
    labelled = manifest(
        "v1", "ConfigMap", "old-settings", namespace="shop", labels={"legacy": "yes"}
    )
    assert loaded.admit(request(labelled, "UPDATE", OLD)).allowed
    assert not loaded.admit(request(OLD, "UPDATE", labelled)).allowed


@pytest.mark.parametrize(
    ("api", "kind"),
    [
        ("v1", "PodExecOptions"),
        ("v1", "Binding"),
        ("autoscaling/v1", "Scale"),
        ("policy/v1", "Eviction"),
    ],
)
def test_labels_that_are_not_shown_earn_no_waiver(api, kind):
    sent = request(manifest(api, kind, "web", namespace="shop"))
    assert not policy(exception(UNLESS_PROD)).admit(sent).allowed
    assert policy(exception({"namespaces": ["shop"]})).admit(sent).allowed


def test_an_image_review_shows_no_labels():
    rule = constraint("images", kind="ImagePolicy", parameters={"deniedTags": ["latest"]})
    spec = {"namespace": "shop", "containers": [{"image": "nginx"}]}
    asked = parse_image_review(
        manifest("imagepolicy.k8s.io/v1alpha1", "ImageReview", "", spec=spec)
    )
    for match, allowed in [(UNLESS_PROD, False), ({"namespaces": ["shop"]}, True)]:
        waiver = exception(match, constraints=[{"kind": "ImagePolicy", "name": "images"}])
        loaded = load_pack("ImagePolicy", rule, waiver)
        assert loaded.admit_images(asked, loaded.inventory, Options()).allowed == allowed


def test_an_unknown_namespace_earns_no_waiver():
    absent = {"matchExpressions": [{"key": "stage", "operator": "DoesNotExist"}]}
    elsewhere = manifest("v1", "ConfigMap", "a", namespace="unknown")
    assert not policy(exception({"namespaceSelector": absent})).admit(request(elsewhere)).allowed


def test_it_ends_at_its_expiry():
    loaded, at = policy(exception(expires="1970-01-01T01:00:10+01:00")), 10 * 10**9
    assert loaded.admit(request(OLD), options=Options(now_ns=at - 1)).allowed
    verdict = loaded.admit(request(OLD), options=Options(now_ns=at))
    assert "the exception legacy expired at 1970" in verdict.message
    assert not verdict.waived


def test_it_is_the_generated_object_that_must_match():
    spec = {
        "applyTo": [{"groups": ["apps"], "versions": ["v1"], "kinds": ["Deployment"]}],
        "templateSource": "spec.template",
        "generatedGVK": {"group": "", "version": "v1", "kind": "Pod"},
    }
    expansion = manifest("expansion.gatekeeper.sh/v1beta1", "ExpansionTemplate", "pods", spec=spec)
    template = {"template": {"metadata": {}, "spec": {}}}
    created = request(manifest("apps/v1", "Deployment", "old", namespace="shop", spec=template))
    assert (
        "[Implied by pods]" in policy(expansion, exception({"name": "old"})).admit(created).message
    )
    verdict = policy(expansion, exception({"name": "old*"})).admit(created)
    assert verdict.allowed
    assert {each.implied_by for each in verdict.waived} == {"", "pods"}


@pytest.mark.parametrize(
    ("obj", "complaint"),
    [
        (exception({}), "for everything"),
        (exception({"excludedNamespaces": ["a"], "scope": "Namespaced"}), "for everything"),
        (exception({"namespace": ["shop"]}), "did you mean `namespaces`"),
        (exception({"name": "a", "namespaces": []}), "namespaces: it is empty"),
        (exception({"name": "a", "namespaces": None}), "namespaces: it is empty"),
        (exception({"name": ""}), "name: it is empty"),
        (exception({"kinds": [{}]}), "it is empty"),
        (exception({"kinds": [{"apiGroups": [""], "kinds": []}]}), "it is empty"),
        (exception({"labelSelector": {"matchLabels": {}}}), "it is empty"),
        (exception({"name": "a", "exemptUsers": ["ada"]}), "cannot have it"),
        (exception(reason=" "), "say why"),
        (exception(constraints=[]), "spec.constraints"),
        (exception(expires="2027-03-01"), "it is no time"),
        (exception(expires=None), "it is no time"),
        (exception(expiry=PAST), "did you mean `expires`"),
        (exception() | {"metadata": {"name": "a", "namespace": "shop"}}, "in no namespace"),
        (exception() | {"kind": "Exeption"}, "did you mean `Exception`"),
        (exception() | {"apiVersion": "regate.dev/v2"}, "only regate.dev/v1"),
        (exception() | {"apiVersion": "v1"}, "its group must be regate.dev"),
    ],
)
def test_a_doubtful_exception_is_refused(obj, complaint):
    with pytest.raises(RegoError) as raised:
        policy(obj)
    assert complaint in str(raised.value)


@pytest.mark.parametrize(
    "applied",
    ["", "[]", "{", '{"spec": 1}', "[" * 20_000, '{"spec": {"reason": null}}'],
    ids=range(6),
)
def test_a_broken_or_stale_copy_of_kubectls_changes_nothing(applied):
    stored = exception()
    stored["metadata"]["annotations"] = {LAST_APPLIED: applied}
    assert StoredResource.of(stored).value["spec"] == stored["spec"]


def test_check_names_one_that_has_expired_or_names_no_constraint(tmp_path):
    stale = exception(expires=PAST, constraints=[{"kind": "NeedsLabel", "name": "needs-onwer"}])
    said = run_regate("check", "-b", str(write_objects(tmp_path, NEEDS_LABEL, RULE, stale))).stderr
    assert f"it expired at {PAST}" in said
    assert "did you mean `NeedsLabel needs-owner`" in said


def test_a_review_shows_it_and_passes_but_takes_none_from_its_files(tmp_path):
    def review(policies, files):
        bundle = write_objects(tmp_path / "policy", NEEDS_LABEL, needs_label("owner"), *policies)
        manifests = write_objects(tmp_path / "files", *files)
        return run_regate("review", "-o", "json", "-p", str(bundle), str(manifests))

    outcome = review([exception()], [OLD])
    assert (outcome.status, [x["action"] for x in json.loads(outcome.stdout)]) == (0, ["waived"])
    outcome = review([], [OLD, exception()])
    assert outcome.status == 1
    assert "judged, but not enforced" in outcome.stderr


def test_a_server_reports_an_expiry_with_no_reload(tmp_path):
    soon = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    with Server(write_objects(tmp_path, NEEDS_LABEL, RULE, exception(expires=soon))) as server:
        wait_until(lambda: any("expired at" in each for each in server.status().warnings))
        assert not server.http.post("/v1/admit", json=review_of(OLD)).json()["response"]["allowed"]
