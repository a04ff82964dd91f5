"""What the pack asks of admission: a fresh inventory, and `skipTeardown`."""

import pytest
import yaml

from regate.admission import Inventory, Request, compile_resources
from regate.bundles import shipped_policies
from regate.bundles.resources import Resource
from tests.support.admission import constraint, load

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "shop"}}
NETWORK_POLICY = POD | {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": {}}
ENDING = {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["example.com/stay"]}


def example(**match):
    path = shipped_policies() / "require-network-policy" / "example/constraint.yaml"
    written = yaml.safe_load(path.read_bytes())
    written["spec"]["match"] |= match
    return compile_resources([Resource(written, "example/constraint.yaml")])


class LateWatch:
    """A real watch is rarely late enough for a test to depend on it."""

    def __init__(self, in_cluster):
        self._in_cluster = in_cluster

    def current(self):
        return Inventory.of([])

    def fresh(self, kinds, namespace, options):
        assert ([kind.kind for kind in kinds], namespace) == (["NetworkPolicy"], "shop")
        return Inventory.of(self._in_cluster)


@pytest.mark.parametrize(("in_cluster", "allowed"), [([NETWORK_POLICY], True), ([], False)])
def test_a_policy_that_the_watch_has_not_delivered(in_cluster, allowed):
    assert example().admit(Request.for_object(POD), LateWatch(in_cluster)).allowed == allowed


@pytest.mark.parametrize(
    ("skip", "change", "allowed"),
    [
        (True, {"finalizers": []}, True),
        (False, {"finalizers": []}, False),
        (True, {"finalizers": [], "labels": {"app": "b"}}, False),
    ],
)
def test_an_update_of_a_terminating_pod(skip, change, allowed):
    old = POD | {"metadata": POD["metadata"] | ENDING}
    new = old | {"metadata": old["metadata"] | change}
    request = Request.of({"operation": "UPDATE", "object": new, "oldObject": old})
    assert example(skipTeardown=skip).admit(request).allowed == allowed


@pytest.mark.parametrize(("match", "allowed"), [({}, True), ({"skipTeardown": False}, False)])
def test_a_constraint_without_kinds_lets_a_finalizer_go(match, allowed):
    old = POD | {"metadata": POD["metadata"] | ENDING}
    new = old | {"metadata": old["metadata"] | {"finalizers": []}}
    policy = load(constraint(kind="RequireNetworkPolicy", match=match))
    assert (
        policy.admit(Request.of({"operation": "UPDATE", "object": new, "oldObject": old})).allowed
        == allowed
    )


def test_the_advice_names_no_label_that_the_next_pod_would_lack():
    labels = {"app": "web", "pod-template-hash": "abc"}
    pod = POD | {"metadata": POD["metadata"] | {"labels": labels}}
    assert example().admit(Request.for_object(pod)).message.endswith("the labels app=web")
