"""What `regate export vap` leaves out. The API server judges the rest, in tests/cluster."""

import json

import pytest

from regate.admission.export import Installation, export_vap
from regate.admission.export.notes import unsent_notes
from regate.controller.vap.job import TranslationJob
from tests.support.cluster_policies import bundle_of, constraint, kinds, policy_of, template
from tests.support.commands import run_regate

CEL = {"validations": [{"expression": "false"}]}
GOOD = [template("Good", None, cel=CEL), constraint("Good")]


def scoped(**points):
    actions = [{"action": a, "enforcementPoints": [{"name": p}]} for a, p in points.items()]
    return {"enforcementAction": "scoped", "scopedEnforcementActions": actions}


def with_condition(expression):
    variables = [{"name": "paramsToo", "expression": "true"}]
    return CEL | {
        "variables": variables,
        "matchCondition": [{"name": "m", "expression": expression}],
    }


@pytest.mark.parametrize(
    ("cel", "fields", "reason"),
    [
        (None, {}, "has no CEL"),
        ({"validation": []}, {}, "unknown field `validation`"),
        (CEL | {"variables": [{"name": "params", "expression": "1"}]}, {}, "reserved variable"),
        (with_condition("namespaceObject != null"), {}, "condition m reads namespaceObject"),
        (with_condition("variables.paramsToo"), {}, "condition m reads variables.paramsToo"),
        (CEL, scoped(deny="validation.gatekeeper.sh"), "scoped to vap.k8s.io"),
        (CEL, {"match": {"source": "Generated"}}, "only generated objects"),
        (CEL, {"match": kinds("apps", "Pod")}, "no request"),
        (CEL, {"parameters": {"text": "x" * 100_000}}, "100,000 characters"),
        (CEL, {"name": "Capital"}, "not a valid name"),
    ],
)
def test_each_constraint_that_is_left_out_is_named(tmp_path, cel, fields, reason):
    bundle = bundle_of(tmp_path, *GOOD, template("T", cel=cel), constraint("T", **fields))
    outcome = run_regate("export", "vap", "-ojson", bundle)
    assert outcome.status == 0
    assert outcome.stderr.startswith(f"not exported: T {fields.get('name', 'c')}: ")
    assert reason in outcome.stderr
    names = [each["metadata"]["name"] for each in json.loads(outcome.stdout)["items"]]
    assert names == ["regate-good-c"] * 2
    assert run_regate("export", "vap", "--strict", bundle).status == 1


@pytest.mark.parametrize(
    ("objects", "status", "complaint"),
    [
        ([template("T"), constraint("T")], 1, "nothing could be exported"),
        ([template("T")], 2, "no constraint or mutator"),
        ([constraint("T")], 2, "no ConstraintTemplate defines it"),
    ],
)
def test_an_empty_export_is_a_failure(tmp_path, objects, status, complaint):
    outcome = run_regate("export", "vap", bundle_of(tmp_path, *objects))
    assert (outcome.status, outcome.stdout) == (status, "")
    assert complaint in outcome.stderr


def test_a_binding_never_both_denies_and_warns(tmp_path):
    spec = scoped(deny="vap.k8s.io", warn="*", dryrun="*")
    bundle = bundle_of(tmp_path, GOOD[0], constraint("Good", **spec))
    _, binding = json.loads(run_regate("export", "vap", "-ojson", bundle).stdout)["items"]
    assert binding["spec"]["validationActions"] == ["Deny", "Audit"]


SELECTING = {"namespaceSelector": {"matchLabels": {"a": "b"}}}
REVIEWS = "authorization.k8s.io"


@pytest.mark.parametrize(
    ("match", "missed"),
    [
        (kinds("", "Pod", **SELECTING), []),
        (kinds("", "Namespace"), []),
        (kinds("", "Namespace", **SELECTING), ["UPDATE namespaces"]),
        (kinds("", "Namespace", operations=["CREATE"], **SELECTING), []),
        (kinds("", "*", scope="Namespaced", **SELECTING), []),
        (kinds("rbac.authorization.k8s.io", "*", **SELECTING), []),
        (
            kinds("example.com", "Namespace", **SELECTING),
            ["CREATE namespaces.example.com", "UPDATE namespaces.example.com"],
        ),
        (kinds("*", "SubjectAccessReview"), [f"CREATE subjectaccessreviews.{REVIEWS}"]),
        (kinds("authentication.k8s.io", "*"), ["CREATE selfsubjectreviews.authentication.k8s.io"]),
        (kinds("example.com", "CodeReview"), []),
        (
            kinds("*", "ValidatingAdmissionPolicy", operations=["DELETE"]),
            ["DELETE validatingadmissionpolicies"],
        ),
        ({}, []),
    ],
)
def test_what_no_policy_can_judge_is_named_and_keeps_the_webhook(match, missed):
    policy = policy_of(template("T"), constraint("T", match=match))
    notes = [x for x in export_vap(policy, from_rego=True).notes if "needs the webhook for" in x]
    assert [note.partition(": ")[0] for note in notes] == (
        [f"T c needs the webhook for {', '.join(missed)}"] if missed else []
    )
    job = TranslationJob(sources=None, owner="regate", account="", excluded_namespaces=())
    made = job._translate(policy, policy.constraints[0])
    assert (sorted(map(str, made.keeps)), bool(made.reason)) == (missed, bool(missed))


def test_the_controller_names_the_reviews_that_a_wildcard_loses_to_its_policy():
    policy, installation = policy_of(template("T"), constraint("T")), Installation()
    before, after = (next(unsent_notes(policy, installation, x)) for x in ((), policy.constraints))
    assert ["selfsubjectreviews" in each for each in (before, after)] == [False, True]


def test_an_action_that_only_the_webhook_takes_is_named():
    spec = scoped(deny="validation.gatekeeper.sh", warn="*")
    policy = policy_of(GOOD[0], constraint("Good", match=kinds("", "Pod"), **spec))
    assert export_vap(policy).notes == [
        "the action deny of Good c is not scoped to vap.k8s.io, and is left out"
    ]


def test_a_constraint_that_the_webhook_shows_another_s_deletions_is_named():
    asking = constraint("Good", "asks", kinds("apps", "*", operations=["DELETE"]))
    others = [constraint("Good", "sees", kinds("*", "Deployment"))]
    others.append(constraint("Good", "elsewhere", kinds("", "Pod")))
    [note] = export_vap(policy_of(GOOD[0], asking, *others)).notes
    assert "the policies of Good sees do not judge the deletions" in note
