"""ExpansionTemplates. What is expected comes from Gatekeeper's source and its test objects."""

import json
from functools import partial

import pytest
import yaml

from regate.admission import Request, compile_resources
from regate.admission.export import Installation, export_vap, webhook_configurations
from regate.admission.offline.manifests import Scopes, read_manifests
from regate.admission.review.omissions import cluster_warnings
from regate.rego.errors import RegoError
from tests.support.admission import (
    as_yaml,
    constraint,
    expansion,
    load,
    load_stored,
    manifest,
    mutator,
    namespace,
    request,
    template,
)
from tests.support.commands import run_regate
from tests.support.upstream import upstream_files

POD = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "a"}]}}
DEPLOYMENT = manifest("Deployment", api="apps/v1", spec={"template": POD})
CRON_JOB = manifest("CronJob", api="batch/v1", spec={"jobTemplate": {"spec": {"template": POD}}})
PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
NAMES = template('violation contains {"msg": input.review.object.metadata.name} if true')
SHOWS = template('violation contains {"msg": "", "details": input.review} if true')
NESTED = (
    expansion("batch/v1/CronJob", "batch/v1/Job", name="jobs", templateSource="spec.jobTemplate"),
    expansion("batch/v1/Job"),
)


def said(policy, obj=DEPLOYMENT, *arguments, **fields):
    verdict = policy.admit(request(obj, *arguments, **fields))
    return [f"{each.action} {each}" for each in verdict.violations]


@pytest.mark.parametrize(
    ("match", "names"),
    [
        ({}, ["web", "[Implied by pods] web-pod"]),
        (PODS, ["[Implied by pods] web-pod"]),
        ({"source": "Generated"}, ["[Implied by pods] web-pod"]),
        ({"source": "Original"}, ["web"]),
        ({"labelSelector": {"matchLabels": {"app": "web"}}}, ["[Implied by pods] web-pod"]),
        (PODS | {"namespaceSelector": {"matchLabels": {"a": "b"}}}, ["[Implied by pods] web-pod"]),
        ({"excludedNamespaces": ["shop"]}, []),
        ({"exemptUsers": ["ada"]}, []),
    ],
)
def test_a_generated_object_is_matched_as_any_other(match, names):
    policy = load(NAMES, constraint(match=match), expansion(), namespace("shop", a="b"))
    assert said(policy, userInfo={"username": "ada"}) == [f"deny [c] {name}" for name in names]


@pytest.mark.parametrize("operation", ["CREATE", "UPDATE", "DELETE"])
def test_a_template_sees_the_operation_of_the_generator_and_no_user(operation):
    old = None if operation == "CREATE" else DEPLOYMENT
    asked = request(DEPLOYMENT, operation, old, userInfo={"username": "ada"})
    [found] = load(SHOWS, constraint(match=PODS), expansion()).admit(asked).violations
    review = found.details
    assert (review["operation"], review["userInfo"]) == (operation, {})
    assert (review["name"], review["namespace"]) == ("web-pod", "shop")
    assert review["oldObject"] == (review["object"] if operation == "DELETE" else None)


@pytest.mark.parametrize(("own", "override"), [("deny", "warn"), ("dryrun", "deny")])
def test_the_action_is_overridden_only_for_what_is_generated(own, override):
    policy = load(NAMES, constraint(enforcementAction=own), expansion(enforcementAction=override))
    assert said(policy) == [f"{own} [c] web", f"{override} [c] [Implied by pods] web-pod"]


def test_an_override_does_not_enforce_a_constraint_that_is_scoped_elsewhere():
    scoped = [{"action": "deny", "enforcementPoints": [{"name": "audit.gatekeeper.sh"}]}]
    audited = constraint(enforcementAction="scoped", scopedEnforcementActions=scoped)
    assert said(load(NAMES, audited, expansion(enforcementAction="deny"))) == []


def test_a_generated_object_is_expanded_in_turn():
    assert said(load(NAMES, constraint(), *NESTED), CRON_JOB) == [
        "deny [c] web",
        "deny [c] [Implied by pods] web-job-pod",
        "deny [c] [Implied by jobs] web-job",
    ]


@pytest.mark.parametrize(("steps", "is_allowed"), [(29, True), (30, False)])
def test_expansion_has_a_depth_limit(steps, is_allowed):
    chain = [expansion(f"a.io/v1/K{n}", f"a.io/v1/K{n + 1}", name=f"e{n}") for n in range(steps)]
    body = {}
    for _ in range(steps):
        body = {"spec": {"template": body}}
    policy = load(NAMES, constraint(match=PODS), *chain)
    verdict = policy.admit(request(manifest("K0", api="a.io/v1") | body))
    assert verdict.allowed == is_allowed
    assert is_allowed or "limit of 30" in verdict.message


@pytest.mark.parametrize(("source", "on_pod"), [("Generated", False), ("All", True)])
def test_mutators_change_a_generated_object_before_it_is_judged(source, on_pod):
    fix = mutator("Assign", "spec.fixed", match={"source": source}, assign={"value": True})
    unfixed = template('violation contains {"msg": "no"} if not input.review.object.spec.fixed')
    policy = load(unfixed, constraint(match=PODS), expansion(), fix)
    assert said(policy) == []
    assert not policy.mutate(request(DEPLOYMENT)).patch
    assert bool(policy.mutate(request(manifest(spec={}))).patch) == on_pod


def test_a_mutator_that_fails_on_a_generated_object_denies():
    broken = mutator("Assign", "spec.containers.name", assign={"value": "x"})
    [line] = said(load(expansion(), broken))
    assert line.startswith("deny [m] [Implied by pods] could not be applied")


@pytest.mark.parametrize("spec", [{}, {"template": "text"}, None])
def test_a_generator_with_no_template_is_denied_but_can_be_deleted(spec):
    policy = load(NAMES, constraint(match=PODS), expansion())
    empty = manifest("Deployment", api="apps/v1", spec=spec)
    reason = "the Deployment has no object at spec.template"
    assert said(policy, empty) == [f"deny [pods] could not be expanded: {reason}"]
    assert said(policy, None, "DELETE", empty) == []


def test_skip_teardown_looks_at_the_generator():
    policy = load(NAMES, constraint(match=PODS | {"skipTeardown": True}), expansion())
    held = DEPLOYMENT | {"metadata": DEPLOYMENT["metadata"] | {"finalizers": ["a"]}}
    assert said(policy, DEPLOYMENT, "UPDATE", held) == []
    assert said(policy, DEPLOYMENT, "UPDATE", held | {"spec": {}}) != []


@pytest.mark.parametrize("operation", ["CREATE", "UPDATE"])
def test_a_pack_judges_a_generated_pod(operation):
    pod = {"spec": {"containers": [{"name": "a", "image": "a"}], "hostPID": True}}
    parameters = {"defaults": {"enforce": "baseline"}}
    pack = constraint(kind="PodSecurity", match=PODS, parameters=parameters)
    policy = load(pack, expansion(), namespace("shop"))
    [line] = said(policy, DEPLOYMENT | {"spec": {"template": pod}}, operation, DEPLOYMENT)
    assert "[Implied by pods]" in line
    assert "hostPID" in line


BACKWARDS = expansion("/v1/Pod", "apps/v1/Deployment", name="back")
BROKEN = [
    (expansion(name="back", applyTo=[]), "spec.applyTo"),
    (expansion("apps/*/Deployment", name="back"), r"spec.applyTo\[0\].versions"),
    (expansion(name="back", templateSource="spec..template"), "spec.templateSource"),
    (expansion(name="back", generatedGVK={"kind": "Pod"}), "spec.generatedGVK"),
    (expansion(name="back", enforcementAction="block"), "spec.enforcementAction"),
    (expansion("/v1/Pod", name="back"), "never end: Pod to Pod, by back"),
    (BACKWARDS, "never end: .* by back, pods"),
]


@pytest.mark.parametrize(("broken", "complaint"), BROKEN)
def test_a_broken_one_fails_a_bundle(broken, complaint):
    with pytest.raises(RegoError, match=complaint):
        load(expansion(), broken)


@pytest.mark.parametrize("broken", [each for each, _ in BROKEN])
def test_a_broken_one_in_a_cluster_is_refused_and_harms_no_other(broken):
    good = (NAMES, constraint(match=PODS), expansion())
    policy = load_stored(*good, broken)
    assert list(policy.faults) == ["back"]
    assert said(policy) == ["deny [c] [Implied by pods] web-pod"]
    assert not load_stored(*good).admit(request(broken)).allowed


def test_the_newcomer_is_blamed_for_a_cycle_even_if_the_other_has_been_edited():
    edited = expansion()
    edited["metadata"]["generation"] = 5
    assert "never end" in load_stored(edited).admit(request(BACKWARDS)).message
    assert load_stored(edited).admit(request(NESTED[0])).allowed


@pytest.mark.parametrize(
    ("source", "resources"),
    [
        ("All", {"pods", "pods/ephemeralcontainers", "pods/resize", "jobs", "cronjobs"}),
        ("Original", {"pods", "pods/ephemeralcontainers", "pods/resize"}),
        ("Generated", {"jobs", "cronjobs"}),
    ],
)
def test_the_webhook_is_sent_the_generators_of_what_is_judged(source, resources):
    unjudged = expansion("apps/v1/Deployment", "/v1/Secret", name="secrets")
    fix = mutator("Assign", "spec.a", match={"source": "Generated"}, assign={"value": 1})
    policy = load(NAMES, constraint(match=PODS | {"source": source}), *NESTED, unjudged, fix)
    [validating] = webhook_configurations(policy, Installation())
    rules = validating["webhooks"][0]["rules"]
    assert {each for rule in rules for each in rule["resources"]} == resources
    assert not list(cluster_warnings(policy))
    assert "not exported: jobs, pods, secrets" in export_vap(policy).notes[-1]


def test_review_judges_the_generated_pod_in_place_of_its_own(tmp_path):
    (tmp_path / "policy").mkdir()
    objects = (NAMES, constraint(match=PODS), expansion(enforcementAction="warn"))
    (tmp_path / "policy/p.yaml").write_text(as_yaml(*objects))
    arguments = ("review", "-p", str(tmp_path / "policy"), "-o", "json", "--explain", "-")
    [found] = json.loads(run_regate(*arguments, stdin=as_yaml(DEPLOYMENT)).stdout)
    assert (found["action"], found["impliedBy"]) == ("warn", "pods")
    assert found["object"]["kind"] == "Deployment"
    assert "web-pod" in json.dumps(found["explanation"])


def test_gatekeepers_suite_passes(tmp_path):
    outcome = run_regate("verify", "-v", str(upstream_files(tmp_path, "test/gator/verify")))
    assert outcome.status == 0, outcome.stdout
    assert "foobar-template-to-foo-and-bar-expansion" in outcome.stdout


@pytest.mark.parametrize(
    "name",
    ["basic-expansion", "basic-expansion-nonmatching-configs", "expand-cr", "expand-with-ns"],
)
def test_what_is_generated_is_what_gator_expand_prints(tmp_path, name):
    folder = upstream_files(tmp_path, f"test/gator/expand/fixtures/{name}")
    policy = compile_resources(read_manifests([str(folder / "input")]))
    applied, generated = partial(Scopes([]).as_applied, default_namespace="default"), []
    for seed in policy.seeds:
        verdict = policy.admit(Request.for_object(applied(seed)))
        generated += [each.object for each in (verdict.generated or {}).values()]
    output = yaml.safe_load_all((folder / "output/output.yaml").read_text())
    printed = [applied(each) for each in output if each]
    assert sorted(generated, key=lambda o: o["kind"]) == sorted(printed, key=lambda o: o["kind"])
