"""`kubectl apply` of the whole Gatekeeper library, with its suites as the judge."""

from itertools import count

import pytest

from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.controller import (
    controller,
    install,
    is_true,
    loaded,
    status_when,
    webhook_flags,
)
from tests.support.library import library_root, library_tests, read

# What the `seeder` writes is exempt, as the constraints of one suite would refuse another's.
cluster = cluster_fixture(users={"seeder": "system:masters"})

_serial = count()


def cases():
    for index, (folder, test) in enumerate(library_tests()):
        for case in test["cases"]:
            is_allowed = all(each["violations"] in (0, "no") for each in case["assertions"])
            inventory = [read(folder / each) for each in case.get("inventory", ())]
            yield f"c{index}", read(folder / case["object"]), inventory, is_allowed


def constraints():
    for index, (folder, test) in enumerate(library_tests()):
        constraint = read(folder / test["constraint"])
        constraint["metadata"] = {"name": f"c{index}"}
        spec = constraint["spec"] = constraint.get("spec") or {}
        spec.pop("enforcementAction", None)
        spec["match"] = (spec.get("match") or {}) | {"exemptUsers": ["seeder"]}
        yield constraint


def is_valid(cluster, obj):
    """Some samples are no objects that an API server takes, whatever the policy."""
    if obj["kind"] == "AdmissionReview" or not cluster.serves(obj):
        return False
    if namespace := obj["metadata"].get("namespace"):
        for each in (
            manifest("v1", "Namespace", namespace),
            manifest("v1", "ServiceAccount", "default", namespace=namespace),
        ):
            cluster.create(each, user="seeder", check=False)
    return cluster.create(obj, user="seeder", dry_run=True, check=False).is_success


@pytest.fixture(scope="module")
def earlier(cluster):
    """Pods from before any policy: the constraint that each is a sample of, and its verdict."""
    pods = {}
    for name, obj, inventory, is_allowed in cases():
        if obj["kind"] == "Pod" and not inventory and is_valid(cluster, obj):
            obj["metadata"]["name"] = f"earlier-{next(_serial)}"
            cluster.create(obj)
            pods[name, obj["metadata"]["name"]] = is_allowed
    return pods


@pytest.fixture(scope="module")
def server(cluster, earlier):
    install(cluster)
    flags = ["--audit-interval", "5s", "--violation-limit", "2000", "--no-events"]
    with controller(cluster, *webhook_flags(cluster), *flags) as server:
        files = sorted(library_root().rglob("template.yaml"))
        assert len(files) == 49
        cluster.kubectl("apply", *(f"--filename={each}" for each in files))
        for each in files:
            assert loaded(cluster, read(each))["created"]
        cluster.apply(list(constraints()))
        for each in constraints():
            assert is_true({"status": loaded(cluster, each)}, "Ready")
        cluster.settle(["ValidatingWebhookConfiguration"])
        yield server


def test_the_audit_finds_the_samples_that_were_there_before(cluster, server, earlier):
    found = set()
    for each in constraints():
        status = status_when(cluster, each, lambda status: "totalViolations" in status)
        listed = status.get("violations", ())
        assert status["totalViolations"] == len(listed)
        found |= {(each["metadata"]["name"], violation["name"]) for violation in listed}
    assert {pod: pod not in found for pod in earlier} == earlier
    assert len(earlier) > 100


def test_admission_gives_the_verdicts_of_the_suites(cluster, server):
    def agrees(name, obj, is_allowed):
        answer = cluster.create(obj, dry_run=True, check=False).text
        assert f"[{name}] could not be checked" not in answer
        return (f"[{name}]" not in answer) == is_allowed

    judged = 0
    for name, obj, inventory, is_allowed in cases():
        if not all(is_valid(cluster, each) for each in (obj, *inventory)):
            continue
        for each in inventory:
            cluster.create(each, user="seeder")
        if inventory:
            eventually(lambda: agrees(name, obj, is_allowed), name)  # noqa: B023
        else:
            assert agrees(name, obj, is_allowed), (name, obj)
        for each in inventory:
            cluster.delete(each, user="seeder")
        judged += 1
    assert judged > 170
