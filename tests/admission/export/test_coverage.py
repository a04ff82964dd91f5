"""An export covers what the policy guards, and says where it covers more or less."""

from types import SimpleNamespace

import pytest

from regate.admission.export import (
    Installation,
    export_vap,
    webhook_configurations,
    webhook_gaps,
    webhook_notes,
)
from regate.admission.export.operations import guarded_operations
from regate.admission.model.packs import read_pack, shipped_templates
from regate.admission.model.templates import read_template
from tests.support.cluster_policies import bundle_of, config, constraint, kinds, policy_of, template
from tests.support.commands import run_regate

MAPS = kinds("", "ConfigMap")
OPERATION = "input.review.operation"
GUARD = f'violation contains 1 if {OPERATION} == "DELETE"'
EVERYWHERE = Installation(judges_kube_system=True)


def operations(policy):
    [configuration] = webhook_configurations(policy, Installation())
    return configuration["webhooks"][0]["rules"][0]["operations"]


@pytest.mark.parametrize(
    ("body", "helpers", "guards"),
    [
        (f'{OPERATION} == "DELETE"', "", True),
        (f'{OPERATION} in {{"UPDATE", "DELETE"}}', "", True),
        (f'lower({OPERATION}) == "delete"', "", True),
        (f"{OPERATION} == input.parameters.operations[_]", "", True),
        (f'not {OPERATION} in ["CREATE", "UPDATE"]', "", True),
        ("not allowed", f'allowed if {OPERATION} != "DELETE"', True),
        ("goes(input.review)", 'goes(review) if review.operation == "DELETE"', True),
        (f"guarded[{OPERATION}]", 'guarded := {"DELETE"}', True),
        ("goes", f'goes if {OPERATION} == "DELETE"\nviolation contains 2 if not goes', True),
        ("stays; not ok", f'stays if {OPERATION} != "DELETE"\nok if {{ stays; input.ok }}', False),
        (f'{OPERATION} == "UPDATE"; not stays', f'stays if {OPERATION} != "DELETE"', False),
        (f'{OPERATION} != "DELETE"', "", False),
        (f'not {OPERATION} == "DELETE"', "", False),
        (f'spared := {{"DELETE"}}; not spared[{OPERATION}]', "", False),
        (f"not {OPERATION} in input.parameters.operations", "", False),
        ("not goes", f'goes if {OPERATION} == "DELETE"', False),
        (f'{OPERATION} != "CREATE"', "", False),
        ('input.review.object.spec.to[_].operation.methods[_] == "DELETE"', "", False),
        (f'{OPERATION} == "CREATE"; input.review.object.verbs[_] == "delete"', "", False),
    ],
)
def test_deletions_are_sent_to_a_template_that_guards_them(body, helpers, guards):
    rego = f"violation contains 1 if {{ {body} }}\n{helpers}"
    guarded = constraint("T", match=MAPS, parameters={"operations": ["DELETE"]})
    assert ("DELETE" in operations(policy_of(template("T", rego), guarded))) is guards


def test_a_constraints_own_operations_come_first():
    only_creation = constraint("T", match=MAPS | {"operations": ["CREATE"]})
    assert operations(policy_of(template("T", GUARD), only_creation)) == ["CREATE"]


def test_a_guard_in_cel_is_exported_for_deletions():
    cel = {"validations": [{"expression": "request.operation != 'DELETE'"}]}
    policy = policy_of(
        template("T", None, cel=cel), constraint("T", match=MAPS), allow_cel_only=True
    )
    [rule] = export_vap(policy).objects[0]["spec"]["matchConstraints"]["resourceRules"]
    assert "DELETE" in rule["operations"]


def test_live_webhooks_that_send_no_deletion_are_a_gap():
    plain = webhook_configurations(
        policy_of(template("T"), constraint("T", match=MAPS)), EVERYWHERE
    )
    [gap] = webhook_gaps(policy_of(template("T", GUARD), constraint("T", match=MAPS)), plain)
    assert gap.missing == ("DELETE configmaps",)


def test_the_constraints_that_now_see_deletions_too_are_named():
    others = [
        constraint("Other", "sees", MAPS),
        constraint("Other", "spared", MAPS | {"skipTeardown": True}),
        constraint("Other", "elsewhere", kinds("", "Secret")),
    ]
    policy = policy_of(
        template("T", GUARD), constraint("T", match=MAPS), template("Other"), *others
    )
    [note] = webhook_notes(policy, EVERYWHERE)
    assert "also judged by Other sees:" in note


def test_kube_system_is_named_until_it_is_sent_or_excluded():
    objects = [template("T"), constraint("T", match=MAPS)]
    excluding = config(match=[{"excludedNamespaces": ["kube-*"], "processes": ["*"]}])
    [note] = webhook_notes(policy_of(*objects), Installation())
    assert "leave kube-system out of T c" in note
    assert not list(webhook_notes(policy_of(*objects, excluding), Installation()))
    assert "kube-system" not in str(webhook_configurations(policy_of(*objects), EVERYWHERE))


@pytest.mark.parametrize("namespace", ["kube-system", "team-a"])
def test_a_listed_namespace_that_is_left_out_is_a_gap(namespace):
    policy = policy_of(
        template("T"), constraint("T", match=MAPS | {"namespaces": [namespace, "shop"]})
    )
    exported = webhook_configurations(policy, Installation(excluded_namespaces=("team-*",)))
    assert [gap.missing for gap in webhook_gaps(policy, exported)] == [
        (f"requests in {namespace}",)
    ]


def test_what_a_wildcard_is_not_sent_is_named():
    policy = policy_of(template("T"), constraint("T", match=kinds("policy", "*")))
    assert "is not sent pods/eviction" in next(webhook_notes(policy, EVERYWHERE))


@pytest.mark.parametrize("export", ["webhooks", "vap"])
@pytest.mark.parametrize("name", ["a*b", "Team", "a,b", "a-", ""])
def test_what_is_no_namespace_is_refused(tmp_path, export, name):
    bundle = bundle_of(tmp_path, template("T"), constraint("T"))
    outcome = run_regate("export", export, bundle, "--exclude-namespace", name)
    assert (outcome.status, repr(name) in outcome.stderr) == (2, True)


@pytest.mark.parametrize("kind", sorted(shipped_templates()))
def test_no_shipped_pack_guards_deletions(kind):
    shipped = shipped_templates()[kind]
    pack = read_template(shipped, policy_of().tools, read_pack(shipped))
    assert guarded_operations(SimpleNamespace(template=pack, parameters={})) == ()
