"""The four mutators and `patch` rules. The real OPA applies each patch."""

import json
from copy import deepcopy

import pytest

from regate import RegoError
from regate.admission import Request, compile_resources
from regate.bundles.resources import parse_resources
from tests.support.admission import (
    constraint,
    load,
    manifest,
    mutator,
    namespace,
    request,
    template,
)
from tests.support.commands import run_opa
from tests.support.requirements import require_shared

DIGEST = "@sha256:" + "a" * 64
NEVER = "violation contains 1 if input.absent\n"


def assign(location, value, name="m", match=None, **tests):
    conditions = [{"subPath": path, "condition": word} for word, path in tests.items()]
    return mutator(
        "Assign", location, name=name, match=match, assign={"value": value}, pathTests=conditions
    )


def label(key, value, **options):
    return mutator("AssignMetadata", f"metadata.labels.{key}", assign={"value": value}, **options)


def modify(operation, *values):
    return mutator("ModifySet", "spec.args", operation=operation, values={"fromList": list(values)})


def image(**parts):
    return mutator(
        "AssignImage", "spec.image", **{f"assign{k.title()}": v for k, v in parts.items()}
    )


def mutated(policy, obj):
    """Also checks that the patch gives the object, and that a second pass changes nothing."""
    subject = Request.for_object(deepcopy(obj))
    verdict = policy.mutate(subject)
    assert verdict.allowed, verdict.message
    assert subject.object == obj
    query, given = "json.patch(input[0], input[1])", json.dumps([obj, verdict.patch])
    assert (
        json.loads(run_opa("eval", "-I", "-f", "raw", query, stdin=given).stdout) == verdict.object
    )
    assert policy.mutate(Request.for_object(verdict.object)).patch == []
    return verdict.object


A, B = {"name": "a"}, {"name": "b", "x": 0}


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (assign("spec.a.b", 1), {}, {"a": {"b": 1}}),
        (assign("spec.a.b", 1), {"a": None}, {"a": {"b": 1}}),
        (assign("spec.a", True), {"a": 1}, {"a": True}),
        (assign("spec.a", False), {}, {"a": False}),
        (assign("spec.a", {"b": [1]}), {"a": {"b": [2, 3], "c": 1}}, {"a": {"b": [1]}}),
        (assign('spec.\'a.b\'."c\\""', 1), {}, {"a.b": {'c"': 1}}),
        (assign("spec.c[name: *].x", 1), {"c": [A, B]}, {"c": [A | {"x": 1}, B | {"x": 1}]}),
        (assign("spec.a.c[name: *].x", 1), {}, {}),
        (assign("spec.c[name:a].x", 1), {"c": [A, B]}, {"c": [A | {"x": 1}, B]}),
        (assign("spec.c[name: a].x", 1), {"c": [B]}, {"c": [B, A | {"x": 1}]}),
        (assign('spec.c[name: "*"].x', 1), {"c": [B]}, {"c": [B, {"name": "*", "x": 1}]}),
        (assign("spec.c[port: 80].x", 1), {"c": [{"port": 80}]}, {"c": [{"port": 80, "x": 1}]}),
        (assign("spec.c[name: a]", A), {}, {"c": [A]}),
        (assign("spec.c[name: b]", {"name": "b"}), {"c": [B, A]}, {"c": [{"name": "b"}, A]}),
        (assign("spec.c[name: a].x", 1, MustExist="spec.c[name: a]"), {"c": [B]}, {"c": [B]}),
        (
            assign("spec.c[name: *].x", 1, MustNotExist="spec.c[name: *].x"),
            {"c": [A, B]},
            {"c": [A | {"x": 1}, B]},
        ),
        (assign("spec.a.b", 1, MustExist="spec.a.b"), {}, {}),
        (assign("spec.a", 1, match={"namespaces": ["other"]}), {}, {}),
        (
            mutator("Assign", "spec.a", assign={"fromMetadata": {"field": "namespace"}}),
            {},
            {"a": "shop"},
        ),
        (mutator("Assign", "spec.a", assign={"fromMetadata": {"field": "name"}}), {}, {"a": "web"}),
        (modify("merge", "b", "c", "c"), {"args": ["a", "b"]}, {"args": ["a", "b", "c"]}),
        (modify("merge", True), {"args": [1]}, {"args": [1, True]}),
        (modify("merge", "a"), {}, {"args": ["a"]}),
        (modify("prune", "a"), {"args": ["a", "b", "a"]}, {"args": ["b"]}),
        (modify("prune", "a"), {}, {}),
        (image(domain="r.io"), {"image": "team/app:1"}, {"image": "r.io/team/app:1"}),
        (image(domain="r.io"), {"image": "localhost:5000/app"}, {"image": "r.io/app"}),
        (image(path="x/y"), {"image": f"r.io/app:1{DIGEST}"}, {"image": f"r.io/x/y:1{DIGEST}"}),
        (image(tag=DIGEST), {"image": "app.js:1"}, {"image": f"app.js{DIGEST}"}),
    ],
)
def test_mutation(change, before, after):
    result = mutated(load(change), manifest(spec=before))["spec"]
    assert json.dumps(result, sort_keys=True) == json.dumps(after, sort_keys=True)


def test_metadata_is_only_added():
    policy = load(label("a", "new", name="a"), label("b", "new", name="b"))
    result = mutated(policy, manifest("Service", labels={"a": "old"}))
    assert result["metadata"]["labels"] == {"a": "old", "b": "new"}


def test_mutators_repeat_until_stable():
    selected = assign("spec.a", 1, match={"labelSelector": {"matchLabels": {"team": "a"}}})
    labelling = label("team", "a", match={"namespaceSelector": {"matchLabels": {"tier": "prod"}}})
    policy = load(selected, labelling, namespace("shop", tier="prod"))
    assert mutated(policy, manifest(spec={}))["spec"] == {"a": 1}


@pytest.mark.parametrize(
    "subject",
    [
        request(None, "DELETE", manifest()),
        request(manifest("Service")),
        request(manifest(api="v2")),
    ],
)
def test_left_alone(subject):
    verdict = load(assign("spec.a", 1)).mutate(subject)
    assert verdict.allowed
    assert not verdict.patch


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([assign("spec.args.b", 1)], "`args` is of type string"),
        ([modify("merge", 1)], "not a list"),
        ([assign("spec.a", 1, match={"namespaceSelector": {}})], "Namespace 'shop'"),
        (
            [template(NEVER + 'patch := [{"op": "remove", "path": "/x"}]'), constraint()],
            "does not apply",
        ),
    ],
)
def test_what_cannot_be_applied_denies(objects, words):
    verdict = load(label("a", "b"), *objects).mutate(request(manifest(spec={"args": "x"})))
    assert words in verdict.message
    assert not verdict.patch


@pytest.mark.parametrize(("action", "spec"), [("deny", {"a": "Ignore"}), ("dryrun", {})])
def test_a_templates_patch(action, spec):
    rules = 'patch := [{"op": "add", "path": "/spec/a", "value": input.constraint.failurePolicy}]'
    policy = load(
        template(NEVER + rules), constraint(enforcementAction=action, failurePolicy="Ignore")
    )
    assert mutated(policy, manifest(spec={}))["spec"] == spec


@pytest.mark.parametrize(
    ("mutators", "words"),
    [
        ([assign("spec..a", 1)], "spec.location: not a path"),
        ([assign("spec.a.", 1)], "spec.location: not a path"),
        ([assign("spec.c[0].a", 1)], "spec.location: not a path"),
        ([assign("metadata.name", "a")], "only AssignMetadata"),
        ([assign("spec.c[name: *]", A)], "cannot end in"),
        ([assign("spec.c[name: b]", A)], "whose `name` is as in"),
        ([assign("spec.c[name: a].name", "b")], "cannot change the key"),
        ([assign("spec.a", None)], "set one of"),
        ([assign("spec.a", 1, MustExist="spec.b")], "pathTests[0].subPath"),
        ([assign("spec.a", 1, MustNotExist="spec", MustExist="spec.a")], "can never all hold"),
        (
            [assign("spec.a.b", 1), assign("spec.a[k: *].b", 1, "other")],
            "but an object in Assign m",
        ),
        ([mutator("Assign", "spec.a", assign={"externalData": {}})], "externalData"),
        ([mutator("Assign", "spec.a", asign={})], "spec.parameters.asign: unknown field"),
        ([label("example.com", "a")], "one label or annotation"),
        ([label("a", 1)], "must be a string"),
        ([image()], "at least one"),
        ([image(tag="latest")], "assignTag"),
        ([image(domain="team")], "assignDomain"),
        ([image(path="r.io/app")], "read as a domain"),
    ],
)
def test_refused(mutators, words):
    with pytest.raises(RegoError) as raised:
        load(*mutators)
    assert words in str(raised.value)


def test_the_librarys_samples():
    def read(path):
        return parse_resources(str(path), path.read_bytes())

    folders = sorted(require_shared("corpora/gatekeeper-library/mutation").glob("*/*/samples"))
    assert len(folders) == 6
    for folder in folders:
        policy = compile_resources(each for path in folder.glob("*.yaml") for each in read(path))
        [pod] = read(next(folder.glob("*/example.yaml")))
        assert mutated(policy, pod.value) != pod.value
