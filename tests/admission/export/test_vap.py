"""What `regate export vap` leaves out. The API server judges the rest, in tests/cluster."""

import json

import pytest

from tests.support.cluster_policies import bundle_of, constraint, kinds, template
from tests.support.commands import run_regate

CEL = {"validations": [{"expression": "false"}]}
GOOD = [template("Good", None, cel=CEL), constraint("Good")]


def scoped(**points):
    actions = [{"action": a, "enforcementPoints": [{"name": p}]} for a, p in points.items()]
    return {"enforcementAction": "scoped", "scopedEnforcementActions": actions}


@pytest.mark.parametrize(
    ("cel", "fields", "reason"),
    [
        (None, {}, "has no CEL"),
        ({"validation": []}, {}, "unknown field `validation`"),
        (CEL | {"variables": [{"name": "params", "expression": "1"}]}, {}, "reserved variable"),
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
