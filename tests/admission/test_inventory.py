from copy import deepcopy

from hypothesis import given, settings
from hypothesis import strategies as st

from regate import Policy
from regate.admission import GroupVersionKind, Inventory
from tests.support.admission import manifest, namespace

KEYS = st.tuples(
    st.sampled_from(["Pod", "Service"]), st.sampled_from("ab"), st.sampled_from(["x", "y", None])
)


def test_layout():
    deployment, shop = manifest("Deployment", api="apps/v1"), namespace("shop")
    assert Inventory.of([deployment, shop]).document == {
        "cluster": {"v1": {"Namespace": {"shop": shop}}},
        "namespace": {"shop": {"apps/v1": {"Deployment": {"web": deployment}}}},
    }


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.lists(KEYS), st.lists(KEYS)), max_size=5))
def test_updates_equal_a_fresh_start_and_leave_earlier_versions_alone(batches):
    inventory, present = Inventory(), set()
    for put, remove in batches:
        earlier, before = inventory, deepcopy(inventory.document)
        inventory = inventory.updated(
            put=[manifest(*k) for k in put], remove=[manifest(*k) for k in remove]
        )
        present = present - set(remove) | set(put)
        assert inventory.document == Inventory.of(manifest(*key) for key in present).document
        assert earlier.document == before


def test_replacing_a_kind_in_one_namespace():
    kept = [manifest("Pod", "a", "y"), manifest("Service", "a", "x")]
    new = manifest("Pod", "b", "x")
    inventory = Inventory.of([manifest("Pod", "a", "x"), *kept])
    replaced = inventory.replaced(GroupVersionKind("", "v1", "Pod"), [new], namespace="x")
    assert replaced.document == Inventory.of([new, *kept]).document


def test_rules_stay_bound_for_as_long_as_a_version_lasts():
    rules, inventory = Policy.compile({"p.rego": "package p"}), Inventory()
    assert inventory.bind(rules) is inventory.bind(rules)
    assert inventory.updated(put=[manifest()]).bind(rules) is not inventory.bind(rules)
