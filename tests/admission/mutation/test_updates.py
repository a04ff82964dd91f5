"""A mutator never spoils the update of an object that is older than it."""

import pytest

from tests.support.admission import load, manifest, mutator, request

SPEC = {"containers": [{"name": "a", "image": "a:1"}], "tolerations": [{"key": "a"}]}
OLD = manifest(spec=SPEC, finalizers=["example.com/hold"])
RELEASED = manifest(spec=SPEC)
LABELLED = manifest(spec=SPEC, finalizers=["example.com/hold"], labels={"a": "b"})
POLICY = load(
    mutator("Assign", "spec.containers[name:*].tty", name="tty", assign={"value": True}),
    mutator("Assign", "spec.tolerations", name="replace", assign={"value": [{"key": "b"}]}),
    mutator("AssignImage", "spec.containers[name:*].image", assignDomain="example.com"),
    mutator("AssignMetadata", "metadata.annotations.seen", assign={"value": "yes"}),
)


def changed(*arguments):
    return {step["path"].split("/")[-1] for step in POLICY.mutate(request(*arguments)).patch}


def test_a_new_pod_gets_every_change():
    assert changed(OLD) == {"tty", "key", "image", "annotations"}


def test_letting_go_of_a_pod_changes_only_its_metadata():
    assert changed(RELEASED, "UPDATE", OLD) == {"annotations"}


def test_another_update_gets_what_the_api_server_permits():
    assert changed(LABELLED, "UPDATE", OLD) == {"image", "annotations"}


def test_the_manifest_of_a_mutated_pod_can_be_applied_again():
    stored = POLICY.mutate(request(OLD)).object
    assert POLICY.mutate(request(OLD, "UPDATE", stored)).object == stored


@pytest.mark.parametrize(
    ("kind", "group", "want"), [("Job", "batch", 0), ("Deployment", "apps", 1)]
)
def test_a_template_changes_only_where_it_may(kind, group, want):
    assign = mutator("Assign", "spec.template.spec.hostPID", assign={"value": False})
    assign["spec"]["applyTo"] = [{"groups": [group], "versions": ["v1"], "kinds": [kind]}]
    old, new = (
        manifest(kind, api=f"{group}/v1", spec={"template": {"spec": {}}}, labels={"n": number})
        for number in "12"
    )
    assert len(load(assign).mutate(request(new, "UPDATE", old)).patch) == want
