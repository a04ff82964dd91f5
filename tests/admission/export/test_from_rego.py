"""What `export vap --from-rego` refuses and warns of. The API server judges the rest."""

import json
import re
from pathlib import Path

import pytest

from regate.admission.export.vap import export_constraint
from regate.controller.enforcement import enforcement
from tests.support.cluster_policies import bundle_of, constraint, kinds, policy_of, template
from tests.support.commands import run_regate
from tests.support.library import library_tests, read, without_cel
from tests.support.translations import VARIATIONS

GUIDE = Path(__file__).parents[3] / "docs/guides/no-webhook.md"
METADATA = 'object.get(input.review.namespaceObject, "metadata", {})'


def exported(rego, **spec):
    policy = policy_of(template("T", rego), constraint("T", match=kinds("", "Pod"), **spec))
    return export_constraint(policy, policy.constraints[0], from_rego=True)


def denying(condition):
    return (
        f'violation contains {{"msg": "no"}} if {{\n\tx := input.review.object.x\n\t{condition}\n}}'
    )


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("data.inventory.cluster.v1.Node[x]", "it reads the inventory"),
        ("not data.inventory.cluster.v1.Node[x]", "it reads the inventory"),
        ('http.send({"method": "get", "url": "http://127.0.0.1:1"})', "`http.send`"),
        ('external_data({"provider": "p", "keys": []})', "`external_data`"),
        ("time.now_ns() > x", "`time.now_ns`"),
        ("crypto.sha256(x) == x", "`crypto.sha256`"),
        ('regex.match(x, "a")', "must not come from the request"),
        ("x / x > 2", "division is not exact"),
        ("x + 0.5 > x", "only on integers"),
        ("to_number(x) > count(x)", "`to_number`"),
        ("x == 1.00000000000000000001", "cannot hold the number"),
        ('sprintf("%5d", [x]) == x', "format"),
        ("[z | some y in x; some z in y] == x", "order of nested loops"),
        ("{y: 1 | some y in x} == x", "cannot build this object"),
        ('[v | some v in [{x}, null]; x.b][0]["a"]', "cannot tell a set from other values"),
        ("object.get({1: true}, count(x), false)", "keys must be strings"),
        ("1 in object.keys({x: true})", "keys must be strings"),
        ('object.get({"a": {1}}, x, null) == {1}', "a set inside another value"),
        ('is_set(object.get({"a": {x}}, x, {}).b)', "a set inside another value"),
        ("some s in array.concat([{1}], x); s == {1}", "a set inside another value"),
        ("not x[1.0]", "written as an integer"),
        ('not x[object.get(x, "i", 1.0)]', "written as an integer"),
        ("x == [1]; not x[array.concat([1.0], x)[0]]", "written as an integer"),
        ('$"{object.get(x, "i", 1.0)}" == "1.0"', "written as an integer"),
        ("x < 9007199254740993", "from the numbers next to it"),
        ("some key, value in input.review; value == x", "not given input.review."),
        ("input.review[x]", "not given input.review."),
        ("count(input.review) == x", "cannot build this object"),
        ("input == x", "cannot build this object"),
        ("some value in input.review.namespaceObject; value == x", "part of the Namespace"),
        (f'some key, _ in {METADATA}; key == "ownerReferences"', "part of the Namespace"),
        (f"count({METADATA}) > x", "part of the Namespace"),
        ("input.review.namespaceObject != x", "part of the Namespace"),
        ("array.concat([input.review.namespaceObject], x)[0].kind", "part of the Namespace"),
        ("input.review.uid == x", "not given input.review.uid"),
        ("input.review.namespaceObject.metadata.ownerReferences", "part of the Namespace"),
        ('object.get(input.review.namespaceObject, "kind", 0) == x', "part of the Namespace"),
        (f"{METADATA}.ownerReferences", "part of the Namespace"),
        (f'object.get({METADATA}, ["managedFields", 0], 0) == x', "part of the Namespace"),
        (f'"ownerReferences" in object.keys({METADATA})', "part of the Namespace"),
        (f"{METADATA}[x]", "part of the Namespace"),
    ],
)
def test_what_has_no_exact_equivalent_is_refused_with_its_line(condition, reason):
    made = exported(denying(condition))
    assert made.objects == ()
    assert re.match(rf"policy\.yaml\S*:4: .*{re.escape(reason)}", made.reason), made.reason


@pytest.mark.parametrize(
    ("rego", "names", "reason"),
    [
        ("violation := true", 0, "must be written with `contains`"),
        ('violation.a contains "no" if input.review.object.x', 0, "must be written with"),
        (denying("some n in input.parameters.names; x == n"), 3000, "more CEL than"),
        (
            denying("some c in x; some n in input.parameters.names; regex.match(n, c)"),
            1000,
            "budget",
        ),
    ],
)
def test_a_policy_that_the_api_server_could_not_run_is_refused(rego, names, reason):
    parameters = {"names": [f"a-rather-long-name-{number}" for number in range(names)]}
    assert re.match(rf"policy\.yaml\S*:2: .*{reason}", exported(rego, parameters=parameters).reason)


@pytest.mark.parametrize("test", ["_ = data.inventory.cluster[y]", "_ = crypto.md5(y)"])
def test_two_uses_of_what_is_refused_do_not_cancel_out(test):
    rego = denying("some a in x; some b in x; f(a); not f(b)") + f"\nf(y) if {test}"
    assert re.match(r"policy\.yaml\S*:6: ", exported(rego).reason)


def test_what_only_parameters_that_are_not_set_would_reach_is_no_obstacle():
    rego = denying("input.parameters.unique; data.inventory.cluster[x]")
    assert exported(rego).objects[0]["spec"]["validations"][0]["expression"] == "true"
    assert exported(rego, parameters={"unique": True}).reason


def test_a_message_that_cel_cannot_build_gives_way_to_the_constraints_name():
    rego = 'violation contains {"msg": sprintf("%x", [x])} if x := input.review.object.x'
    assert exported(rego).objects[0]["spec"]["validations"] == [
        {"expression": "!variables.violation", "message": "violates the constraint T c"}
    ]


def test_rules_that_need_the_webhook_are_named():
    rego = (
        denying("x") + '\nwarning contains "w" if { input.parameters.warn; input.review.object.y }'
    )
    quiet, warning = exported(rego), exported(rego, parameters={"warn": True})
    assert (quiet.is_whole, quiet.notes) == (True, ())
    assert not warning.is_whole
    assert warning.notes == ("the `warning` rule of T c needs the webhook, and is left out",)


@pytest.mark.parametrize(
    "rule",
    [
        'warning := "w" if input.review.object.y',
        'audit_annotations["a"] := false if input.review.object.y',
    ],
)
def test_a_notice_of_any_shape_needs_the_webhook(rule):
    assert not exported(f"{denying('x')}\n{rule}").is_whole


def test_only_the_flag_translates_and_a_templates_own_cel_comes_first(tmp_path):
    both = template("Both", cel={"validations": [{"expression": "1 == 2"}]})
    bundle = bundle_of(tmp_path, both, constraint("Both"), template("T"), constraint("T"))
    plain = run_regate("export", "vap", "-ojson", bundle)
    assert "not exported: T c: its template has no CEL" in plain.stderr
    translated = run_regate("export", "vap", "-ojson", "--from-rego", "--strict", bundle)
    assert translated.status == 0
    assert "warning: Both c is exported from its template's own CEL" in translated.stderr
    assert "T c is exported from" not in translated.stderr
    before, after = (json.loads(each.stdout)["items"] for each in (plain, translated))
    assert (after[:2], len(after)) == (before, 4)


def test_the_status_says_when_a_policy_runs_cel_in_place_of_the_rego():
    both = template("Both", cel={"validations": [{"expression": "true"}]})
    policy = policy_of(both, constraint("Both"), template("T"), constraint("T"))
    spared, reasons = dict.fromkeys(policy.constraints), dict.fromkeys(policy.constraints, "why")
    alone, shared = (enforcement(policy, spared, each).values() for each in ({}, reasons))
    caveat = "its policy runs the template's CEL, while the webhook and the audit run its Rego"
    assert [each.place for each in (*alone, *shared)] == ["AdmissionPolicy"] * 2 + ["Both"] * 2
    assert [each.reason for each in (*alone, *shared)] == [caveat, "", f"why; {caveat}", "why"]
    assert not any(each.reason for each in enforcement(policy, {}, {}).values())


def test_the_guide_lists_the_templates_of_the_library_that_do_not_translate():
    reasons = {}
    for folder, test in library_tests():
        if folder.name in reasons and not VARIATIONS:
            continue
        objects = without_cel(read(folder / test["template"])), read(folder / test["constraint"])
        policy = policy_of(*objects)
        reason = export_constraint(policy, policy.constraints[0], from_rego=True).reason
        reasons[folder.name] = reasons.get(folder.name) or reason.partition(": ")[2] or reason
    for name, reason in sorted(reasons.items()):
        print(f"{name}: {reason or 'translates'}")
    refused, guide = sorted(name for name in reasons if reasons[name]), GUIDE.read_text()
    assert re.findall(r"^\| `(\w+)` \|", guide, re.MULTILINE) == refused
    assert f"{len(reasons) - len(refused)} of its {len(reasons)} templates" in guide
