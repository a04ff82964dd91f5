"""Templates that have only CEL. tests/cluster/test_cel.py holds the API server to the same."""

import re
import shutil
import sys

import pytest
import yaml

from regate.rego.errors import OverBudgetError, RegoError
from regate.rego.runtime.context import Options
from tests.support.admission import (
    as_yaml,
    constraint,
    expansion,
    load,
    load_stored,
    manifest,
    request,
)
from tests.support.cel import ERRORS, TRUE, cel_template, regates_results
from tests.support.commands import run_regate
from tests.support.library import library_root
from tests.support.server import write_bundle
from tests.support.upstream import upstream_files

POD = manifest(spec={"size": 3})
ERROR = "object.missing == 1"


def named(**expressions):
    return [{"name": name, "expression": text} for name, text in expressions.items()]


def said(template, asked=None, **spec):
    verdict = load(template, constraint(**spec)).admit(asked or request(POD))
    return [each.message for each in verdict.violations]


def test_expressions_have_the_results_that_the_api_server_gives():
    expected = dict.fromkeys(TRUE, True) | dict.fromkeys(ERRORS)
    assert regates_results([*expected]) == expected


def test_the_library_s_templates_pass_their_suites_without_their_rego(tmp_path):
    for path in library_root().rglob("template.yaml"):
        if "K8sNativeValidation" in (text := path.read_text()):
            template = yaml.load(text, yaml.CSafeLoader)
            [target] = template["spec"]["targets"]
            code = [each for each in target["code"] if each["engine"] != "Rego"]
            template["spec"]["targets"] = [{"target": target["target"], "code": code}]
            copy = shutil.copytree(path.parent, tmp_path / path.parent.name)
            (copy / "template.yaml").write_text(as_yaml(template))
    outcome = run_regate("verify", str(tmp_path))
    assert outcome.stdout.endswith("131 cases in 16 suites: 131 passed\n"), outcome.stdout


def test_gatekeepers_own_template_reads_the_namespace(tmp_path):
    folder = upstream_files(tmp_path, "test/bats/tests")
    template, given = (
        yaml.safe_load((folder / name).read_text())
        for name in (
            "templates/k8snamespacelabelcheck_template_cel.yaml",
            "constraints/ns_must_have_env_label_cel.yaml",
        )
    )
    given["spec"]["match"] = {}
    labels = {given["spec"]["parameters"]["requiredLabel"]: "a"}
    for found, is_allowed in ((labels, True), ({}, False)):
        policy = load(template, given, manifest("Namespace", "shop", None, labels=found))
        assert policy.reads_namespaces
        verdict = policy.admit(request(POD))
        assert (verdict.allowed, any(e.failure for e in verdict.violations)) == (is_allowed, False)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "failed expression: 1 == 2"),
        ({"message": " plain\n"}, "plain"),
        ({"message": "plain", "messageExpression": "' is ' + object.metadata.name"}, "is web"),
        ({"message": "plain", "messageExpression": "object.missing"}, "plain"),
        ({"message": "plain", "messageExpression": "object.spec.size"}, "plain"),
        ({"message": "plain", "messageExpression": "'a\\nb'"}, "plain"),
        ({"messageExpression": "' '"}, "failed expression: 1 == 2"),
    ],
)
def test_a_message_falls_back_as_in_the_api_server(fields, message):
    assert said(cel_template({"expression": "1 == 2\n"} | fields)) == [message]


def test_each_validation_that_is_not_true_is_a_violation():
    assert len(said(cel_template("false", "true", "object.spec", "dyn(object.?spec)"))) == 3


def test_a_variable_sees_those_before_it_and_its_error_counts_only_if_it_is_used():
    variables = named(a="object.?spec.size", bad=ERROR, b="uint(variables.a.value()) + 1u")
    assert said(cel_template("variables.b == 4u || variables.bad", variables=variables)) == []
    assert "resulted in error" in said(cel_template("variables.bad", variables=variables))[0]


@pytest.mark.parametrize(
    ("spec", "test"),
    [
        ({}, "variables.params == null && !has(variables.params.a)"),
        ({"parameters": {}}, "variables.params == {}"),
        ({"parameters": {"a": 1}}, "variables.params.a == 1 && params.spec.parameters.a == 1"),
    ],
)
def test_parameters_are_as_in_gatekeeper(spec, test):
    assert said(cel_template(test, "params.metadata.name == 'c'"), **spec) == []


def test_a_deletion_has_only_an_old_object():
    test = "object == null && oldObject.spec.size == 3 && variables.anyObject == oldObject"
    assert said(cel_template(test), request(None, "DELETE", POD)) == []


@pytest.mark.parametrize("key", ["matchCondition", "matchConditions"])
@pytest.mark.parametrize(
    ("conditions", "start"),
    [
        (["true", "variables.anyObject.spec.size == 3"], "failed expression"),
        (["true", "false"], None),
        ([ERROR, "false"], None),
        ([ERROR, "true"], f"expression '{ERROR}' resulted in error"),
    ],
)
def test_match_conditions(key, conditions, start):
    listed = named(**{f"c{n}": text for n, text in enumerate(conditions)})
    found = said(cel_template("false", **{key: listed}))
    assert [each.startswith(start) for each in found] == [True] * bool(start)


def test_the_spelling_that_gatekeeper_overlooks_is_warned_of():
    [warning] = load(cel_template("true", matchConditions=named(a="true")), constraint()).warnings
    assert "Gatekeeper only `matchCondition`" in warning.message


@pytest.mark.parametrize(
    ("of_template", "of_constraint", "is_ignored"),
    [
        (None, None, False),
        ("Ignore", None, True),
        ("Ignore", "Fail", False),
        ("Fail", "Ignore", True),
    ],
)
def test_an_error_follows_the_failure_policy_and_hides_no_violation(
    of_template, of_constraint, is_ignored
):
    template = cel_template(ERROR, "false", failurePolicy=of_template)
    verdict = load(template, constraint(failurePolicy=of_constraint)).admit(request(POD))
    assert [each.failure for each in verdict.violations] == [False, True][: 2 - is_ignored]
    assert ("ignored-failures" in verdict.audit_annotations) == is_ignored


@pytest.mark.parametrize(
    ("spec", "reason"),
    [({"list": [1] * 20_000}, "10,000 steps"), ({"list": {"a\0b": 1}}, "NUL")],
)
def test_what_only_regate_cannot_evaluate_is_not_forgiven_by_the_template(spec, reason):
    template = cel_template("object.spec.list.all(x, x != 2)", failurePolicy="Ignore")
    [message] = said(template, request(manifest(spec=spec)))
    assert reason in message


def test_text_that_is_not_unicode_is_read_as_go_reads_it():
    odd = request(manifest(spec={"\ud800": "a\ud800"}))
    assert said(cel_template("object.spec['\\ufffd'] == 'a\\ufffd'"), odd) == []


def test_the_clock_is_watched():
    policy = load(cel_template("true"), constraint())
    assert "time limit" in policy.admit(request(POD), None, Options(timeout=1e-9)).message
    slow = load(cel_template(*["lists.range(9000).all(x, x >= 0)"] * 20), constraint())
    with pytest.raises(OverBudgetError):
        slow.admit(request(POD), None, Options(inline_budget=1e-9))


BROKEN = [
    (cel_template("1 +"), r"validations\[0\].expression: Syntax error"),
    (cel_template("true", "objekt.a"), r"validations\[1\].expression: undeclared reference"),
    (cel_template("'a' + 1 == 2"), "no matching overload"),
    (cel_template("'a'"), "must be of type bool"),
    (cel_template({"expression": "true", "messageExpression": "1"}), "must be of type string"),
    (cel_template("variables.param.a"), "did you mean `params`"),
    (cel_template("size(variables) == 1"), "a dot and a name"),
    (cel_template("true", variables=named(a="variables.b", b="1")), "no variables.b"),
    (cel_template("true", variables=named(params="1")), "name is taken"),
    (cel_template("authorizer.path('/').check('get').allowed()"), "not support `authorizer`"),
    (cel_template("format.uuid().validate('a').hasValue()"), "not support `format`"),
    (cel_template("true", matchCondition=named(a="nope")), r"matchCondition\[0\]"),
    (cel_template("true", validation=[]), "unknown field"),
    (cel_template(), "validations"),
    (cel_template("object" + ".?a" * 60 + ".hasValue()"), "nested|recursion"),
]


@pytest.mark.parametrize(("broken", "complaint"), BROKEN)
def test_a_broken_template_fails_a_bundle_and_is_refused_in_a_cluster(broken, complaint):
    with pytest.raises(RegoError, match=complaint):
        load(broken, constraint())
    assert re.search(complaint, str(load(broken).warnings[0]))
    assert not load_stored().admit(request(broken)).allowed
    assert "its template is broken" in load_stored(broken, constraint()).admit(request(POD)).message


def test_without_the_extra_it_is_named_and_an_export_still_works(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "regate.admission.cel.compiler", raising=False)
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    bundle = str(write_bundle(tmp_path, {"p.yaml": as_yaml(cel_template("true"), constraint())}))
    assert "pip install 'regate[cel]'" in run_regate("check", bundle).stderr
    assert run_regate("export", "vap", "--strict", bundle).status == 0


def test_review_judges_a_generated_object_by_cel(tmp_path):
    small = cel_template({"expression": "object.spec.size < 3", "message": "big"})
    objects = (small, constraint(match={"source": "Generated"}), expansion())
    bundle = str(write_bundle(tmp_path, {"p.yaml": as_yaml(*objects)}))
    workload = as_yaml(manifest("Deployment", api="apps/v1", spec={"template": POD}))
    outcome = run_regate("review", "-p", bundle, "--explain", "-", stdin=workload)
    assert (outcome.status, "[c] [Implied by pods] big" in outcome.stdout) == (1, True)
