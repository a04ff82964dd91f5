"""Verdicts: actions, a template's other rules, failures, limits and the inventory."""

import json
import time

import pytest

from regate.admission import NO_ADMISSION_POLICY, EnforcementPoint, Inventory, InventoryError
from regate.rego.errors import OverBudgetError, RegoError
from regate.rego.runtime.context import Options
from tests.support.admission import ALWAYS, constraint, load, manifest, namespace, request, template
from tests.support.packs import verifier

POD = request(manifest())
CONFLICT = "x := 1 if input.review\nx := 2 if input.review\n"
ERRING = CONFLICT + 'violation contains {"msg": "no"} if x'
NEVER = 'violation contains {"msg": "no"} if input.absent\n'
ENDLESS = """violation contains {"msg": "no"} if {
    some a in numbers.range(1, 20000); some b in numbers.range(1, 20000)
    sprintf("%v%v", [a, b]) == input.review.uid
}"""
SYNC = '"[[{"groups": [""], "versions": ["v1"], "kinds": ["Service"]}]]"'
NEEDS_SERVICE = 'violation contains {"msg": "no"} if not data.inventory.namespace.shop.v1.Service'
ECHO_TIER = 'violation contains {"msg": input.review.namespaceObject.metadata.labels.tier} if true'


class Cluster:
    """A source whose cache lags behind what it stores."""

    def __init__(self, *stored, down=False):
        self.cached, self.stored, self.down = Inventory(), Inventory.of(stored), down
        self.reads = 0

    def current(self):
        return self.cached

    def namespace(self, name, options):
        return self.fresh((), "", options).namespace(name)

    def fresh(self, kinds, namespace, options):
        if options.inline_budget is not None:
            raise OverBudgetError
        self.reads += 1
        if self.down:
            raise InventoryError("the cluster is down")
        return self.stored


def messages(violations):
    return [each.message for each in violations]


def test_a_denial_lists_every_violation_under_its_constraint():
    rules = 'violation contains {"msg": m, "details": {"m": m}} if some m in input.parameters.all'
    constraints = [
        constraint("b", parameters={"all": ["z"]}),
        constraint("a", parameters={"all": ["w", "x"]}),
    ]
    verdict = load(template(rules), *constraints).admit(POD)
    assert verdict.message == "[a] w\n[a] x\n[b] z"
    assert (verdict.violations[0].kind, verdict.violations[0].details) == ("Check", {"m": "w"})


def scoped(**points):
    actions = [{"action": a, "enforcementPoints": [{"name": p}]} for a, p in points.items()]
    return {"enforcementAction": "scoped", "scopedEnforcementActions": actions}


@pytest.mark.parametrize(
    ("spec", "point", "actions"),
    [
        ({}, "WEBHOOK", ["deny"]),
        ({"enforcementAction": "warn"}, "WEBHOOK", ["warn"]),
        ({"enforcementAction": "dryrun"}, "AUDIT", ["dryrun"]),
        (scoped(warn="validation.gatekeeper.sh", deny="audit.gatekeeper.sh"), "WEBHOOK", ["warn"]),
        (scoped(warn="validation.gatekeeper.sh", deny="audit.gatekeeper.sh"), "AUDIT", ["deny"]),
        (scoped(deny="vap.k8s.io"), "WEBHOOK", []),
        (scoped(warn="*", deny="gator.gatekeeper.sh"), "OFFLINE", ["warn", "deny"]),
    ],
)
def test_actions(spec, point, actions):
    verdict = load(template(), constraint(**spec)).admit(POD, point=EnforcementPoint[point])
    assert [each.action for each in verdict.violations] == actions
    assert verdict.allowed == ("deny" not in actions)
    assert verdict.warning_texts == ["[c] no"] * ("warn" in actions)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ('violation contains {"message": "typo"} if true', '{"message":"typo"}'),
        ('violation contains "plain" if true', "plain"),
        ('violation["keyed"] if true', "keyed"),
        ("violation := true", "true"),
    ],
)
def test_a_misshapen_violation_still_denies(rules, message):
    policy = load(template(rules), constraint(failurePolicy="Ignore"))
    assert policy.admit(POD).message == f"[c] {message}"


def test_warnings_and_audit_annotations():
    rules = NEVER + 'warning contains {"msg": "a\\nb"} if true\naudit_annotations["k"] := "v"'
    verdict = load(template(rules), constraint()).admit(POD)
    assert verdict.allowed
    assert (verdict.warning_texts, verdict.audit_annotations) == (["[c] a b"], {"k": "v"})


def test_a_helper_function_may_have_the_name_of_an_output():
    rules = 'warning(x) := x\nviolation contains {"msg": warning("no")} if true'
    assert load(template(rules), constraint()).admit(POD).message == "[c] no"


@pytest.mark.parametrize(
    ("rules", "words"),
    [(ERRING, "eval_conflict_error"), (NEVER + 'failure contains {"msg": "down"} if true', "down")],
)
def test_failure_policy(rules, words):
    failed = load(template(rules), constraint()).admit(POD)
    assert not failed.allowed
    assert words in failed.message
    ignored = load(template(rules), constraint(failurePolicy="Ignore")).admit(POD)
    assert ignored.allowed
    assert words in ignored.ignored[0].message
    assert words in ignored.audit_annotations["ignored-failures"]


@pytest.mark.parametrize(
    "failure", ['failure contains "down" if true', CONFLICT + "failure contains x if true"]
)
def test_ignore_never_waives_a_violation(failure):
    verdict = load(template(f"{ALWAYS}\n{failure}"), constraint(failurePolicy="Ignore")).admit(POD)
    assert (verdict.message, len(verdict.ignored)) == ("[c] no", 1)


def test_a_dry_run_that_errors_does_not_deny():
    verdict = load(template(ERRING), constraint(enforcementAction="dryrun")).admit(POD)
    assert verdict.allowed
    assert verdict.violations[0].failure


def test_the_time_limit_covers_the_whole_review():
    policy = load(template(ENDLESS), *(constraint(f"c{n}") for n in range(300)))
    started = time.monotonic()
    verdict = policy.admit(POD, options=Options(timeout=0.1))
    assert time.monotonic() - started < 15  # a limit for each would take 30 s
    assert len(verdict.violations) == 300
    assert "time limit of 0.1 s" in verdict.violations[-1].message
    with pytest.raises(OverBudgetError):
        policy.admit(POD, options=Options(inline_budget=0.001))


def test_a_slow_constraint_that_fails_open_leaves_the_others_their_time():
    slow = (template(ENDLESS, kind="A"), constraint(kind="A", failurePolicy="Ignore"))
    verdict = load(*slow, template(), constraint()).admit(POD, options=Options(timeout=1))
    assert (messages(verdict.violations), len(verdict.ignored)) == (["no"], 1)


@pytest.mark.parametrize("spec", [{"failurePolicy": "Ignore"}, {"enforcementAction": "warn"}])
def test_a_slow_constraint_does_not_waive_one_that_fails_open(spec):
    slow = (template(ENDLESS, kind="A"), constraint(kind="A", **spec))
    policy = load(*slow, template(), constraint(failurePolicy="Ignore"))
    assert policy.admit(POD, options=Options(timeout=1)).message == "[c] no"


@pytest.mark.parametrize(
    ("other", "failure_policy", "denial"),
    [(ALWAYS, "Ignore", "[c] no"), ("", "Ignore", ""), ("", "Fail", "[c] could not be checked")],
)
def test_a_hanging_call_is_a_failure_and_hides_no_violation(other, failure_policy, denial):
    with verifier() as service:
        body = {"spec": {"containers": [{"image": "hangs"}]}}
        call = json.dumps({"method": "post", "url": service.url, "body": body})
        rules = f'violation contains {{"msg": "refused"}} if http.send({call})\n{other}'
        policy = load(template(rules), constraint(failurePolicy=failure_policy))
        verdict = policy.admit(POD, options=Options(timeout=1))
    assert verdict.message.partition(":")[0] == denial
    assert len(verdict.ignored) == (failure_policy == "Ignore")


def test_a_patch_sees_the_incoming_object_and_the_earlier_patches():
    first = 'object.get(input.mutation.originalObject, "seen", 0)'
    seen = f"[{first}, count(input.mutation.earlierPatches)]"
    rules = f'{NEVER}patch := [{{"op": "add", "path": "/seen", "value": {seen}}}]'
    policy = load(template(rules), constraint("a"), constraint("b"))
    assert policy.mutate(POD).object["seen"] == [0, 1]


@pytest.mark.parametrize(
    ("match", "judged"),
    [({}, ["Pod"]), ({"name": "web"}, ["Pod"]), ({"kinds": [{"kinds": ["Secret"]}]}, ["Secret"])],
)
def test_a_templates_default_kinds(match, judged):
    annotations = {"regate.dev/default-match": '{"kinds": [{"kinds": ["Pod"]}]}'}
    policy = load(template(annotations=annotations), constraint(match=match))
    verdicts = {kind: policy.admit(request(manifest(kind))) for kind in ("Pod", "Secret")}
    assert [kind for kind, verdict in verdicts.items() if not verdict.allowed] == judged


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("default-match", "Pod"),
        ("default-match", '{"kind": []}'),
        ("errors-count", "1"),
        ("fresh", "true"),
    ],
)
def test_a_misspelt_annotation_fails_the_load(key, text):
    with pytest.raises(RegoError, match=f"regate.dev/{key}"):
        load(template(annotations={f"regate.dev/{key}": text}))


@pytest.mark.parametrize("call", ["admit", "mutate"])
def test_an_empty_policy_answers_with_an_error(call):
    with pytest.raises(RegoError) as raised:
        getattr(load(template()), call)(POD)
    assert raised.value.code == NO_ADMISSION_POLICY


@pytest.mark.parametrize(
    ("process", "subject", "allowed"),
    [
        ("webhook", manifest(), True),
        ("*", namespace("shop"), True),
        ("audit", manifest(), False),
        ("*", manifest(namespace="other"), False),
        ("*", manifest("Node", namespace=None), False),
    ],
)
def test_namespaces_that_config_excludes(process, subject, allowed):
    spec = {"match": [{"excludedNamespaces": ["sh*"], "processes": [process]}]}
    config = manifest("Config", "config", None, api="config.gatekeeper.sh/v1alpha1", spec=spec)
    assert load(template(), constraint(), config).admit(request(subject)).allowed == allowed


def test_a_delete_shows_the_old_object_as_the_object():
    rules = 'violation contains {"msg": input.review.object.metadata.name} if true'
    verdict = load(template(rules), constraint()).admit(request(None, "DELETE", manifest()))
    assert verdict.message == "[c] web"


def test_the_namespace_is_fetched_once_and_only_when_needed():
    cluster = Cluster(namespace("shop", tier="prod"))
    load(template(), constraint()).admit(POD, cluster)
    assert cluster.reads == 0
    policy = load(template(ECHO_TIER), constraint("a"), constraint("b"))
    assert messages(policy.admit(POD, cluster).violations) == ["prod", "prod"]
    assert cluster.reads == 1
    with pytest.raises(OverBudgetError):
        policy.admit(POD, cluster, Options(inline_budget=10))
    assert "the cluster is down" in policy.admit(POD, Cluster(down=True)).message


def test_a_request_cannot_bring_its_own_namespace_object():
    forged = request(manifest(), namespaceObject=namespace("shop", tier="forged"))
    assert not load(template(ECHO_TIER), constraint()).admit(forged).violations


@pytest.mark.parametrize(
    ("fresh", "down", "allowed"),
    [("true", False, True), ("true", True, False), ("false", False, False)],
)
def test_reading_the_inventory_afresh_before_a_denial(fresh, down, allowed):
    annotations = {
        "regate.dev/fresh-inventory": fresh,
        "metadata.gatekeeper.sh/requires-sync-data": SYNC,
    }
    policy = load(
        template(NEEDS_SERVICE, annotations=annotations), constraint(failurePolicy="Ignore")
    )
    assert policy.admit(POD, Cluster(manifest("Service"), down=down)).allowed == allowed


def test_each_review_reads_the_version_that_it_is_given():
    policy = load(template(NEEDS_SERVICE), constraint(), manifest("Service"))
    emptied = policy.inventory.updated(remove=[manifest("Service")])
    assert [policy.admit(POD, each).allowed for each in (None, emptied, None)] == [
        True,
        False,
        True,
    ]
