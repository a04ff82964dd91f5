"""Two replicas on Gatekeeper's own definitions: the Lease, certificates, and outages."""

import ssl
import tarfile
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

import pytest
import yaml

from tests.support.admission_bundle import NEEDS_LABEL, config_map, needs_label
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.control_plane import free_port
from tests.support.controller import apply_and_wait, controller, install, loaded, refusal
from tests.support.requirements import require_shared

cluster = cluster_fixture(controllers=True)

HOME = "regate-system"
RULE = needs_label("owner")
SECRET = manifest("v1", "Secret", "regate-tls", namespace=HOME)


def gatekeeper_definitions():
    with tarfile.open(require_shared("corpora/gatekeeper-upstream.tar.gz")) as archive:
        (name,) = (each for each in archive.getnames() if each.endswith("deploy/gatekeeper.yaml"))
        objects = yaml.load_all(archive.extractfile(name), yaml.CSafeLoader)
        return [each for each in objects if each and each["kind"] == "CustomResourceDefinition"]


@pytest.fixture(scope="module")
def replicas(cluster):
    """The first leads, and the API server calls the second."""
    install(cluster, gatekeeper_definitions())
    cluster.namespace(HOME)
    address = f"127.0.0.1:{free_port()}"
    flags = [
        *("--leader-lease", f"{HOME}/regate", "--webhook-secret", f"{HOME}/regate-tls"),
        *("--webhook-url", f"https://{address}", "--webhook-timeout", "20s"),
        *("--webhook-rotation", "3s", "--audit-interval", "0s"),
    ]
    with ExitStack() as running:
        first = running.enter_context(controller(cluster, *flags, env={"POD_NAME": "first"}))
        first.wait_for_log("leading")
        second = controller(
            cluster, *flags, "--admission-http", address, env={"POD_NAME": "second"}
        )
        running.enter_context(second)
        apply_and_wait(cluster, NEEDS_LABEL, RULE)
        eventually(lambda: "[needs-owner]" in refusal(cluster, config_map()))
        yield first, second


@contextmanager
def answers_meanwhile(cluster):
    """What the API server says to an object that must be denied, again and again."""
    answers, done = set(), Event()

    def ask():
        while not done.wait(0.1):
            answers.add(refusal(cluster, config_map()).rpartition("request: ")[2])

    (thread := Thread(target=ask)).start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()


def shown_certificate(server):
    host, port = server.addresses["admission"].split(":")
    return ssl.get_server_certificate((host, int(port)))


def test_certificates_rotate_and_no_call_fails(cluster, replicas):
    shown = set()

    def has_rotated_twice():
        shown.add(shown_certificate(replicas[1]))
        return len(shown) > 2

    with answers_meanwhile(cluster) as answers:
        eventually(has_rotated_twice, "two rotations")
    assert answers == {"[needs-owner] add the label owner"}
    assert b64decode(cluster.get(SECRET)["data"]["ca.crt"]).count(b"BEGIN") == 3


def test_a_secret_that_is_deleted_comes_back(cluster, replicas):
    with answers_meanwhile(cluster) as answers:
        cluster.delete(SECRET)
        eventually(lambda: cluster.get(SECRET))
        eventually(lambda: answers)
    assert answers == {"[needs-owner] add the label owner"}


def test_when_the_leader_is_killed_nothing_is_admitted_and_status_resumes(cluster, replicas):
    first, second = replicas
    assert loaded(cluster, RULE)["byPod"][0]["id"] == "first"
    assert not second.logged("leading")
    with answers_meanwhile(cluster) as answers:
        first.process.kill()
        cluster.patch(RULE, {"spec": {"parameters": {"label": "team"}}})
        assert loaded(cluster, RULE)["byPod"][0]["id"] == "second"
    assert answers <= {f"[needs-owner] add the label {each}" for each in ("owner", "team")}
    assert "[needs-owner] add the label team" in answers


def test_it_recovers_from_a_restart_of_the_api_server(cluster, replicas):
    cluster.restart_api_server()
    assert "[needs-owner]" in refusal(cluster, config_map())
    apply_and_wait(cluster, needs_label("tier", kinds=["Secret"]))
    secret = manifest("v1", "Secret", "s")
    assert "[needs-tier]" in eventually(lambda: refusal(cluster, secret))
    warnings = replicas[1].logged("policy is not fully enforced")
    assert any("are not being seen" in each["reason"] for each in warnings)


def test_a_leader_that_stops_gives_the_lease_up(cluster, replicas):
    lease = manifest("coordination.k8s.io/v1", "Lease", "regate", namespace=HOME)
    assert cluster.get(lease)["spec"]["holderIdentity"]
    assert replicas[1].stop() == 0
    assert not cluster.get(lease)["spec"]["holderIdentity"]
    assert not replicas[1].logged("a background task failed")
