"""The Gatekeeper library, translated from its Rego, decides in the API server as the Rego does."""

import copy
from random import Random

import pytest

from tests.support.cluster import cluster_fixture, manifest
from tests.support.cluster_policies import kinds, policy_of
from tests.support.library import library_tests, read, without_cel
from tests.support.translations import GROUP, VARIATIONS, Bench, define_kind, varied

cluster = cluster_fixture()


def library(half, match=None):
    templates, constraints = {}, []
    for index, (folder, test) in enumerate(library_tests()):
        constraint = read(folder / test["constraint"])
        if VARIATIONS or constraint["kind"] not in templates:
            templates[constraint["kind"]] = without_cel(read(folder / test["template"]))
            constraint["metadata"] = {"name": f"{folder.name}-{index}"}
            spec = constraint.setdefault("spec", {})
            spec |= {"enforcementAction": "deny", "match": match or spec.get("match", {})}
            constraints.append(constraint)
    return policy_of(*templates.values(), *(constraints if VARIATIONS else constraints[half::2]))


def samples():
    found = []
    for folder, test in library_tests():
        for case in test["cases"]:
            obj = read(folder / case["object"])
            is_review = obj["kind"] == "AdmissionReview"
            found += (
                [obj["request"].get(k) for k in ("object", "oldObject")] if is_review else [obj]
            )
    return [each for place, each in enumerate(found) if each and each not in found[:place]]


def compare(bench, objects, *, keeps_types):
    """Each object and its variations are created, and replace an earlier object."""
    random, cluster, differences, judged = Random(21), bench.cluster, [], 0
    for place, obj in enumerate(objects):
        if not VARIATIONS and place % 3:
            continue
        donors = [each for each in objects if each["kind"] == obj["kind"]]
        tries = [
            varied(obj, random, donors, keeps_types=keeps_types) for _ in range(VARIATIONS or 1)
        ]
        found = [bench.differences(each) for each in (obj, *tries)]
        if place % 2 == 0 and obj["kind"] != "Namespace":
            stored = copy.deepcopy(obj)
            stored["metadata"]["name"] = f"stored-{place}"
            if (response := cluster.create(stored, check=False)).is_success:
                old = response.json()
                changed = [varied(old, random, donors, keeps_types=keeps_types) for _ in tries[::2]]
                found += [bench.differences(each, old) for each in (old, *changed)]
        judged += sum(each is not None for each in found)
        differences += [one for each in found for one in each or ()]
    print(f"\n{judged} requests, {bench.verdicts} verdicts, {bench.denials} of them denials")
    # A list in place of a name can break a stated assumption, and the request is then denied.
    guarded = [each for each in differences if not each[2] and "resulted in error" in each[1][0]]
    print(f"{len(guarded)} denials by a guard on types")
    assert [each for each in differences if each not in guarded] == []
    assert len(guarded) <= (0 if keeps_types else bench.verdicts // 10_000), guarded
    assert min(bench.denials, judged) > len(objects) / 3


@pytest.fixture(scope="module")
def as_written(cluster):
    for name in {each["metadata"].get("namespace", "default") for each in samples()} - {"default"}:
        if not cluster.get(manifest("v1", "Namespace", name)):
            cluster.namespace(name)
    return Bench(cluster, library(0))


def test_objects_of_built_in_kinds(cluster, as_written):
    with as_written.enforced() as bench:
        compare(bench, list(filter(cluster.serves, samples())), keeps_types=True)
        container = {
            "image": "registry.example.com/team/application:1.2.3",
            "resources": {"limits": {"cpu": "100m", "memory": "100Mi", "ephemeral-storage": "1Mi"}},
            "securityContext": {"runAsUser": 150, "seccompProfile": {"type": "RuntimeDefault"}},
        }
        containers = [
            container | {"name": f"c{n}", "ports": [{"containerPort": 8000 + n}]} for n in range(50)
        ]
        pod = manifest("v1", "Pod", "large", spec={"containers": containers})
        assert bench.differences(pod) == []
        assert not any("error" in text for texts in bench.judge(pod)[0].values() for text in texts)


def test_custom_resources_whose_fields_have_any_type(cluster):
    objects = [each | {"apiVersion": f"{GROUP}/v1"} for each in samples()]
    for each in objects:
        each["metadata"] = each["metadata"] | {"namespace": "default"}
    for kind in {each["kind"] for each in objects}:
        define_kind(cluster, kind)
    with Bench(cluster, library(1, kinds(GROUP, "*"))).enforced() as bench:
        compare(bench, objects, keeps_types=False)
