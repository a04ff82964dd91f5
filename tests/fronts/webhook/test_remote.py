"""`regate webhook` when the service is down, silent or unwilling."""

import socket

import pytest

from tests.support.admission_bundle import (
    NEEDS_LABEL,
    config_map,
    image_review_of,
    needs_label,
    review_of,
    write_objects,
)
from tests.support.certificates import authority, issue
from tests.support.server import Server, fail_to_start, wait_until


def thin(upstream, *flags):
    return Server("--upstream", upstream, *flags, command="webhook")


def admit(front, *labels, timeout="30s"):
    review = review_of(config_map(*labels))
    return front.http.post(f"/v1/admit?timeout={timeout}", json=review).json()["response"]


def test_a_silent_service_is_given_up_on():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        thin(f"127.0.0.1:{silent.getsockname()[1]}") as front,
    ):
        got = admit(front, timeout="1s")
        assert (got["uid"], got["allowed"]) == ("review-1", False)
        assert "is unreachable" in got["status"]["message"]
        assert front.http.get("/health?bundles").is_success


def test_failing_open_is_recorded_and_ends_when_the_service_is_back(tmp_path):
    address = f"unix:{tmp_path}/s"
    with thin(address, "--fail-open") as front:
        got = admit(front, timeout="1s")
        assert (got["allowed"], got["auditAnnotations"]["failed-open"]) == (True, "true")
        assert front.wait_for_log("failed open")["name"] == "settings"
        status = front.http.post("/v1/imagereview?timeout=1s", json=image_review_of("a")).json()
        assert status["status"]["auditAnnotations"]["failed-open"] == "true"
        assert front.http.post("/v1/admit?timeout=1s", json={}).status_code == 400
        assert 'undecided_total{outcome="failed_open"} 2' in front.http.get("/metrics").text
        bundle = write_objects(tmp_path / "bundle", NEEDS_LABEL, needs_label("owner"))
        with Server(bundle, "--grpc", address):
            wait_until(lambda: admit(front)["allowed"] is False)


def test_credentials_are_sent_and_renewed_and_a_refusal_never_fails_open(tmp_path):
    issuer = authority()
    (ca := tmp_path / "ca.crt").write_text(issuer.pem)
    (accepted := tmp_path / "accepted").write_text("right\n")
    (sent := tmp_path / "sent").write_text("wrong\n")
    chain, key = issue("service", issuer, hosts=["127.0.0.1"]).write(tmp_path)
    own_chain, own_key = issue("expired", issuer, days=(-2, -1)).write(tmp_path, "client")
    demands = ["--tls-cert", chain, "--tls-key", key, "--tls-ca-cert", ca, "--token-file", accepted]
    shows = ["--upstream-cert", own_chain, "--upstream-key", own_key, "--upstream-token-file", sent]
    bundle = write_objects(tmp_path / "bundle", NEEDS_LABEL, needs_label("owner"))
    with (
        Server(bundle, *demands) as service,
        thin(service.grpc_address, "--upstream-ca-cert", ca, *shows, "--fail-open") as front,
    ):
        assert "auditAnnotations" in admit(front, "owner", timeout="1s")
        issue("webhook", issuer).write(tmp_path, "client")
        refusal = wait_until(lambda: admit(front, "owner").get("status"))
        assert "UNAUTHENTICATED" in refusal["message"]
        sent.write_text("right\n")
        wait_until(lambda: admit(front, "owner") == {"uid": "review-1", "allowed": True})


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ([], "--upstream HOST:PORT"),
        (["--upstream=unix:absent", "--upstream-cert=a"], "--upstream-key"),
        (["--upstream=unix:absent", f"--upstream-ca-cert={__file__}"], "no PEM certificate"),
    ],
)
def test_bad_settings(flags, want):
    assert want in fail_to_start(*flags, command="webhook")
