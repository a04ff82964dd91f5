"""The Kubernetes routes, in the service and through `regate webhook`, and the calls behind them."""

import json
from base64 import b64decode

import grpc
import pytest

from regate.v1.policy_pb2 import ReviewRequest
from tests.support import gate
from tests.support.admission_bundle import (
    NEEDS_LABEL,
    STAMP,
    config_map,
    constraint,
    image_review_of,
    needs_label,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import manifest
from tests.support.control_plane import free_port
from tests.support.server import PATIENCE, Server, wait_until, write_bundle

RUNAWAY = """
violation contains {"msg": "never"} if {
    some a in numbers.range(1, 100000)
    some b in numbers.range(1, 100000)
    a * b == 0
}
"""
STUCK = 'violation contains {"msg": "never"} if not test.wait(input.parameters.folder)'


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    images = {"allowedRepositories": ["registry.example.com/shop"]}
    verifier = {"verifierUrl": f"http://127.0.0.1:{free_port()}/"}
    held = {"folder": str(tmp_path_factory.mktemp("gate"))}
    bundle = write_objects(
        tmp_path_factory.mktemp("bundle"),
        *(NEEDS_LABEL, STAMP, template("Runaway", RUNAWAY), template("Stuck", STUCK)),
        needs_label("owner"),
        needs_label("team"),
        needs_label("tier", enforcementAction="warn"),
        needs_label("app", kinds=["Pod"]),
        constraint("Runaway", "strict", ["Secret"]),
        constraint("Runaway", "lenient", ["Service"], failurePolicy="Ignore"),
        constraint("Stuck", "stuck", ["Node"], parameters=held),
        constraint("ImagePolicy", "images", ["Pod"], parameters=images),
        constraint(
            "ImagePolicy",
            "verified",
            ["Pod"],
            match={"namespaces": ["verified"]},
            parameters=verifier,
            failurePolicy="Ignore",
        ),
    )
    flags = ["--decision-timeout=1h", "--log-level=debug", *gate.ARGUMENTS]
    with Server(bundle, *flags, env=gate.ENV) as server:
        yield server


@pytest.fixture(scope="module", params=["service", "thin"])
def front(request, service):
    if request.param == "service":
        yield service
    else:
        with Server("--upstream", service.grpc_address, command="webhook") as thin:
            yield thin


def answer(front, route, object):
    review = front.http.post(route, json=review_of(object)).raise_for_status().json()
    assert (review["kind"], review["response"]["uid"]) == ("AdmissionReview", "review-1")
    return review["response"]


def test_a_denial_lists_every_violation_and_warning(front):
    got = answer(front, "/v1/admit?timeout=30s", config_map())
    assert (got["allowed"], got["status"]["code"]) == (False, 403)
    want = "[needs-owner] add the label owner\n[needs-team] add the label team"
    assert (got["status"]["message"], got["warnings"]) == (
        want,
        ["[needs-tier] add the label tier"],
    )
    assert answer(front, "/v1/admit", config_map("owner", "team"))["allowed"] is True


def test_a_mutation_is_a_json_patch(front):
    got = answer(front, "/v1/mutate", config_map())
    want = [{"op": "add", "path": "/metadata/annotations", "value": {"stamp": "seen"}}]
    assert (got["allowed"], json.loads(b64decode(got["patch"]))) == (True, want)


@pytest.mark.parametrize(
    ("route", "body", "want"),
    [
        ("admit", b"", "not JSON"),
        ("admit", b"[]", "not a JSON object"),
        ("admit", b'"\xff"', "the review is not"),
        ("admit", b"[" * 1000 + b"]" * 1000, "not JSON"),
        ("mutate", json.dumps(image_review_of("a")), "not an AdmissionReview"),
        ("admit", json.dumps(review_of(config_map())).replace("review-1", ""), "request.uid"),
        ("admit?timeout=soon", json.dumps(review_of(config_map())), "not a duration"),
        ("imagereview", json.dumps(image_review_of(7)), "not an ImageReview"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_malformed_review_is_a_400(front, route, body, want):
    response = front.http.post(f"/v1/{route}", content=body)
    assert response.status_code == 400
    assert want in response.text


@pytest.mark.parametrize("kind", ["Secret", "Node"], ids=["computing", "blocked"])
def test_the_api_servers_timeout_ends_a_review_with_a_denial(front, kind):
    got = answer(front, "/v1/admit?timeout=1s", manifest("v1", kind, "slow"))
    assert got["allowed"] is False
    assert "time limit" in got["status"]["message"] or front.logged("denied without a decision")


def test_failing_open_is_annotated_logged_and_observed(service):
    got = answer(service, "/v1/admit?timeout=4s", manifest("v1", "Service", "slow"))
    assert got["allowed"] is True
    assert "[lenient]" in got["auditAnnotations"]["ignored-failures"]
    (record,) = wait_until(lambda: [r for r in service.logged("failed open") if r["name"]])
    assert (record["constraint"], record["name"], record["uid"]) == ("lenient", "slow", "review-1")
    seen = record["decision_id"], "admission:admit"
    wait_until(lambda: seen in [(r["decision_id"], r["path"]) for r in service.logged("decision")])


@pytest.mark.parametrize(
    ("images", "namespace", "allowed", "failed_open"),
    [
        (["registry.example.com/shop/a:1"], "shop", True, None),
        (["registry.example.com/shop/a:1", "busybox"], "shop", False, None),
        (["registry.example.com/shop/a:1"], "verified", True, "true"),
        (["busybox"], "verified", False, None),
    ],
)
def test_images_are_judged_by_image_policies_alone(front, images, namespace, allowed, failed_open):
    review = image_review_of(*images, namespace=namespace)
    status = front.http.post("/v1/imagereview?timeout=30s", json=review).json()["status"]
    assert (status["allowed"], "busybox" in status.get("reason", "")) == (allowed, not allowed)
    assert status.get("auditAnnotations", {}).get("failed-open") == failed_open


def test_the_grpc_calls_spell_the_verdict_out(service):
    request = ReviewRequest(review_json=json.dumps(review_of(config_map("team"))))
    got = service.stub.Admit(request, timeout=PATIENCE)
    assert (got.allowed, got.revision) == (False, service.status().revision)
    assert [(v.constraint, v.kind, v.action, v.details_json) for v in got.violations] == [
        ("needs-owner", "NeedsLabel", "deny", '{"label":"owner"}'),
        ("needs-tier", "NeedsLabel", "warn", '{"label":"tier"}'),
    ]
    patch = json.loads(service.stub.Mutate(request, timeout=PATIENCE).patch_json)
    assert patch[0]["value"] == {"stamp": "seen"}
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        service.stub.Admit(ReviewRequest(), timeout=PATIENCE)


def test_having_no_constraint_is_an_error_even_when_failing_open(tmp_path):
    reviews = dict.fromkeys(("admit", "mutate"), review_of(config_map()))
    with (
        Server(write_bundle(tmp_path, {"p.rego": "package p"})) as server,
        Server("--upstream", server.grpc_address, "--fail-open", command="webhook") as thin,
    ):
        for front in (server, thin):
            for route, review in (reviews | {"imagereview": image_review_of("a")}).items():
                response = front.http.post(f"/v1/{route}", json=review)
                assert (response.status_code, "is loaded" in response.text) == (500, True)


def test_a_bad_constraint_leaves_the_last_good_revision_serving(tmp_path):
    with Server(write_objects(tmp_path, NEEDS_LABEL, needs_label("owner"))) as server:
        write_objects(tmp_path, NEEDS_LABEL, needs_label("team", enforcementActoin="warn"))
        message = wait_until(lambda: server.status().last_error.message)
        assert "objects.yaml" in message
        assert "enforcementActoin" in message
        assert answer(server, "/v1/admit", config_map("team"))["allowed"] is False
