"""Templates and constraints: what loads, what is refused, and what a reload reuses."""

import json

import pytest

from regate import RegoError
from regate.admission import GroupVersionKind, compile_admission, compile_resources
from regate.admission.model.packs import shipped_templates
from regate.bundles import read_bundle, shipped_policies
from regate.bundles.resources import parse_resources
from tests.support.admission import (
    ALWAYS,
    as_yaml,
    captured,
    constraint,
    load,
    manifest,
    namespace,
    request,
    template,
)
from tests.support.library import library_root

POD = request(manifest())
V0 = 'package p\nimport data.lib.words\nviolation[{"msg": words.no}] { true }'
LIB = 'package lib.words\nno = "no" { true }'
CEL = {"engine": "K8sNativeValidation", "source": {"validations": [{"expression": "false"}]}}
ECHO = 'violation contains {"msg": json.marshal(input.parameters)} if true'
SCHEMA = {
    "type": "object",
    "properties": {
        "limit": {"type": "integer", "default": 3, "minimum": 1},
        "share": {"type": "number"},
        "port": {"x-kubernetes-int-or-string": True},
        "since": {"type": "string", "pattern": r"^\pN"},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        "rules": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["key"],
                "properties": {"key": {"type": "string"}, "mode": {"enum": ["a"], "default": "a"}},
            },
        },
    },
}
POD_SECURITY = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline"},
    "exemptions": {"namespaces": ["kube-system"]},
}


def admission_configuration(**plugin):
    plugins = [{"name": "EventRateLimit", "path": "limits.yaml"}, plugin]
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": plugins,
    }


@pytest.mark.parametrize(
    "target",
    [
        {"rego": V0, "libs": [LIB]},
        {"code": [CEL, {"engine": "Rego", "source": {"rego": V0, "libs": [LIB]}}]},
        {"code": [{"engine": "Rego", "source": {"rego": f"package p\n{ALWAYS}", "version": "v1"}}]},
        {"rego": f'package a["b-c"]\nimport rego.v1\n{ALWAYS}'},
    ],
)
def test_forms_of_template(target):
    assert load(template(**target), constraint()).admit(POD).message == "[c] no"


def test_templates_do_not_share_packages():
    other = template(kind="Other", rego=V0, libs=[LIB.replace('"no"', '"nay"')])
    policy = load(
        template(rego=V0, libs=[LIB]), other, constraint("a"), constraint("b", kind="Other")
    )
    assert policy.admit(POD).message == "[a] no\n[b] nay"


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        (None, {"limit": 3}),
        ({"limit": None, "share": 0.1}, {"limit": 3, "share": 0.1}),
        (
            {"limit": 1, "port": "http", "free": {"a": 1}},
            {"limit": 1, "port": "http", "free": {"a": 1}},
        ),
        ({"share": 1e30}, {"limit": 3, "share": 1e30}),
        ({"rules": [{"key": "k"}]}, {"limit": 3, "rules": [{"key": "k", "mode": "a"}]}),
    ],
)
def test_parameters_get_their_defaults(given, seen):
    policy = load(template(ECHO, schema=SCHEMA), constraint(parameters=given))
    assert json.loads(policy.admit(POD).violations[0].message) == seen


def test_a_date_stays_a_string():
    text = as_yaml(template(ECHO, schema=SCHEMA), constraint(parameters={"since": "DATE"}))
    resources = parse_resources("p.yaml", text.replace("DATE", "2026-01-02").encode())
    assert compile_resources(resources).constraints[0].parameters["since"] == "2026-01-02"


def test_a_bound_may_be_any_number():
    share = {"type": "number", "minimum": 0.00001, "maximum": 1e22}
    bounded = template(schema={"type": "object", "properties": {"share": share}})
    assert load(bounded, constraint(parameters={"share": 0.5})).constraints
    with pytest.raises(RegoError, match=r"less than the minimum of 0\.00001"):
        load(bounded, constraint(parameters={"share": 0}))


def test_a_legacy_schema_keeps_unknown_parameters():
    old = template(schema={"properties": {"names": {"type": "array", "items": "string"}}})
    old["apiVersion"] = "templates.gatekeeper.sh/v1beta1"
    policy = load(old, constraint(parameters={"names": ["a"], "extra": 1}))
    assert policy.constraints[0].parameters == {"names": ["a"], "extra": 1}


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (constraint(enforcmentAction="warn"), "spec.enforcmentAction: unknown field"),
        (constraint(enforcmentAction="warn"), "did you mean `enforcementAction`?"),
        (constraint(enforcementAction="Deny"), "use one of: deny"),
        (constraint(enforcementAction="scoped"), "spec.scopedEnforcementActions"),
        (constraint(failurePolicy="ignore"), "spec.failurePolicy"),
        (constraint(match={"namespace": None}), "spec.match.namespace: unknown field"),
        (constraint(match={"kinds": [{"kind": ["Pod"]}]}), "spec.match.kinds[0].kind: unknown"),
        (constraint(match={"kinds": [{"kinds": "Pod"}]}), "spec.match.kinds[0].kinds: expected"),
        (constraint(match={"scope": "namespaced"}), "spec.match.scope"),
        (constraint(match={"namespaces": ["a*b"]}), "spec.match.namespaces[0]"),
        (constraint(match={"operations": ["create"]}), "spec.match.operations[0]"),
        (constraint(match={"labelSelector": {"app": "web"}}), "labelSelector.app: unknown"),
        (constraint(match={"labelSelector": {"matchLabels": {"a": True}}}), "matchLabels"),
        (
            constraint(
                match={"labelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}
            ),
            "`In` takes values",
        ),
        (constraint() | {"sepc": {}}, "sepc: unknown field"),
        (constraint() | {"metadata": {"name": "c", "spec": {}}}, "metadata.spec: unknown field"),
        (constraint() | {"metadata": {}}, "metadata.name"),
        (constraint(parameters={"limt": 1}), "spec.parameters.limt: unknown field"),
        (constraint(parameters={"limit": "1"}), "spec.parameters.limit: '1' is not of type"),
        (constraint(parameters={"limit": True}), "spec.parameters.limit"),
        (constraint(parameters={"limit": 0}), "spec.parameters.limit: 0 is less than"),
        (constraint(parameters={"since": "x"}), "spec.parameters.since"),
        (constraint(parameters={"rules": [{}]}), "spec.parameters.rules[0]: 'key' is a required"),
        (constraint(kind="Chek"), "did you mean `Check`?"),
        (constraint() | {"apiVersion": "constraint.gatekeeper.sh/v1beta1"}, "does not support"),
        (constraint() | {"apiVersion": "constraints.gatekeper.sh/v1beta1"}, "unknown group"),
        (constraint() | {"apiVersion": "v1"}, "its group must be constraints.gatekeeper.sh"),
        (manifest("Connection", api="connection.gatekeeper.sh/v1alpha1"), "does not support"),
        (manifest("Config", api="config.gatekeeper.sh/v1alpha1", spec={"synk": {}}), "spec.synk"),
        (template("x := 1"), "defined differently at p.yaml:1"),
        (template("violations contains 1 if true", kind="B"), "no `violation` rule"),
        (
            template("violation contains 1 if data.inventroy", kind="B"),
            "cannot read data.inventroy",
        ),
        (template(kind="B", schema={"type": "obj"}), "openAPIV3Schema.type"),
        (template(kind="B", schema={"pattern": "("}), "openAPIV3Schema.pattern"),
        (template(kind="B", libs=[LIB]), "neither `rego` nor `code`"),
        (
            template(kind="B", annotations={"metadata.gatekeeper.sh/requires-sync-data": "["}),
            "sync-data",
        ),
        (template(kind="B", annotations={"regate.dev/fresh-inventory": "true"}), "fresh-inventory"),
        (admission_configuration(name="PodSecurity", path="psa.yaml"), "plugins[1].path"),
        (admission_configuration(name="PodSecurity", configuration={}), "plugins[1]: it holds no"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(faulty, words):
    with pytest.raises(RegoError) as raised:
        load(template(schema=SCHEMA), faulty)
    assert words in str(raised.value)
    assert "p.yaml:" in str(raised.value)


def test_faults_come_together_with_their_lines():
    text = b"""\
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: check}
spec:
  crd: {spec: {names: {kind: Check}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package check
        violation[{"msg": unbound}] { true }
---
apiVersion: config.gatekeeper.sh/v1alpha1
kind: Config
metadata: {name: config}
spec:
  mach: []
"""
    with pytest.raises(RegoError) as raised:
        compile_resources(parse_resources("p.yaml", text))
    field, rego = raised.value.errors
    assert (field.line, rego.location.row) == (16, 10)


@pytest.mark.parametrize("for_export", [False, True])
def test_a_template_with_only_cel_is_enforced(for_export):
    policy = load(template(code=[CEL]), constraint(), allow_cel_only=for_export)
    assert policy.templates["Check"].cel == CEL["source"]
    assert policy.admit(POD).message == "[c] failed expression: false"


def test_kinds_to_sync():
    pods, services = ({"version": "v1", "kind": kind} for kind in ("Pod", "Service"))
    either = '"[[{"groups": ["a", "b"], "versions": ["v1"], "kinds": ["X"]}]]"'
    policy = load(
        manifest(
            "Config", api="config.gatekeeper.sh/v1alpha1", spec={"sync": {"syncOnly": [pods]}}
        ),
        manifest("SyncSet", api="syncset.gatekeeper.sh/v1alpha1", spec={"gvks": [pods, services]}),
        template(annotations={"metadata.gatekeeper.sh/requires-sync-data": either}),
    )
    core = [(GroupVersionKind(group="", **kind),) for kind in (pods, services)]
    assert policy.sync == (*core, (("a", "v1", "X"), ("b", "v1", "X")))


@pytest.mark.parametrize(
    ("body", "reads"),
    [
        ("input.review.object.data.inventory", False),
        ("data.inventory.cluster", True),
        ("data[input.parameters.root].cluster", True),
    ],
)
def test_whether_a_template_reads_the_inventory(body, reads):
    policy = load(template(f"violation contains 1 if {body}"))
    assert policy.templates["Check"].reads_inventory == reads


def test_a_reload_reuses_only_what_is_unchanged():
    kept = (template(kind="Kept"), constraint("a", kind="Kept"), constraint("b"))
    first = load(*kept, template(), constraint("p", kind="Kept", parameters={"x": 1}))
    changed = (
        template(ALWAYS.replace("no", "nay")),
        constraint("p", kind="Kept", parameters={"x": True}),
    )
    second = load(*kept, *changed, previous=first)
    assert second.templates["Kept"] is first.templates["Kept"]
    assert [each in first.constraints for each in second.constraints] == [False, True, False]
    assert second.admit(POD).violations[0].message == "nay"
    with pytest.raises(RegoError, match="no ConstraintTemplate"):
        load(*kept, previous=second)


@pytest.mark.parametrize(
    "holder", [POD_SECURITY, admission_configuration(name="Any", configuration=POD_SECURITY)]
)
def test_a_pod_security_configuration_is_a_constraint(holder):
    [found] = load(holder, template(kind="PodSecurity")).constraints
    assert found.parameters == {key: POD_SECURITY[key] for key in ("defaults", "exemptions")}
    assert found.template.resource.file == "p.yaml"


def test_a_shipped_kind_loads_its_pack():
    policy = load(POD_SECURITY, namespace("shop"))
    host_network = manifest(spec={"hostNetwork": True, "containers": []})
    assert "hostNetwork" in policy.admit(request(host_network)).message
    assert load(POD_SECURITY, previous=policy).templates == policy.templates


@pytest.mark.parametrize("kind", shipped_templates())
def test_a_copy_of_a_pack_is_a_bundle(kind):
    folder = shipped_policies().joinpath(shipped_templates()[kind].file).parent
    modules = compile_admission([read_bundle(folder)]).templates[kind].pack
    assert modules
    assert not any(module.location.file.endswith("_test.rego") for module in modules)


def test_the_whole_library_loads_together():
    templates = sorted(library_root().rglob("template.yaml"))
    files = [
        *templates,
        *(min(path.parent.glob("samples/*/constraint.yaml")) for path in templates),
    ]
    policy = compile_resources(
        r for path in files for r in parse_resources(str(path), path.read_bytes())
    )
    assert len(policy.templates) == len(policy.constraints) == 49
    violations = policy.admit(captured("deployment-pod")).violations
    assert violations
    assert not any(each.failure for each in violations)


def test_a_name_that_yaml_reads_as_a_boolean():
    with pytest.raises(RegoError, match="a name is required") as raised:
        load(template(), constraint(False))
    assert "quote it" in raised.value.hint
