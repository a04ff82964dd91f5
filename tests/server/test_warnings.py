"""What has no effect is named in three places: by `check`, in the log at load, and in `Status`."""

import pytest

from tests.support.admission import as_yaml, constraint, manifest, template
from tests.support.commands import run_opa, run_regate
from tests.support.server import Server, fail_to_start, wait_until, write_bundle

POLICY = {"p.rego": "package p\nallow := true"}
ADMISSION = {"t.yaml": as_yaml(template(), constraint())}
HELM = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\n{{- if .x }}\n"
CEL = {"engine": "K8sNativeValidation", "source": {"validations": [{"expression": "false"}]}}
REGO = {"engine": "Rego", "source": {"rego": "package t\nviolation contains 1 if false"}}
AT_VAP = [{"action": "deny", "enforcementPoints": [{"name": "vap.k8s.io"}]}]
DEFAULTED = {"properties": {"lax": {"type": "boolean", "default": True}}}


def config(name, namespace):
    return as_yaml(manifest("Config", name, namespace, api="config.gatekeeper.sh/v1alpha1"))


def rego(text, package="q"):
    return {"q.rego": f"package {package}\n{text}"}


CASES = {
    "blocklist.json: passed over": {"blocklist.json": {"blocked": []}},
    "roles.yaml:1: passed over": {"a/roles.yaml": "admins: [ada]"},
    "inner.tar.gz: passed over": {"inner.tar.gz": ""},
    "deny.REGO: passed over": {"deny.REGO": "package q"},
    "policy.wasm: passed over": {"policy.wasm": ""},
    "secret.yaml: passed over: it is a template": {"chart/templates/secret.yaml": HELM},
    "ns.yaml:1: passed over: its objects": {"ns.yaml": as_yaml(manifest("Namespace"))},
    "data.yaml:3: this YAML document": {"data.yaml": "a: 1\n---\nb: 2"},
    "data.yaml:2: a no-break space": {"data.yaml": "a:\n\u00a0\u00a0b: 2"},
    "did you mean `roots`": {".manifest": {"root": ["p"]}},
    "leaves out `patches`": {"kustomization.yaml": "patches: []"},
    "leaves out the resource ../base": {"kustomization.yaml": "resources: [a.yaml, ../base]"},
    "data.yaml: the admission policy in it": {"c/data.yaml": as_yaml(constraint())},
    "system.authz is loaded": rego("allow := false", "system.authz"),
    "STAGE is withheld": rego('frozen if opa.runtime().env.STAGE == "prod"'),
    'no "config"': rego("prod if opa.runtime().config.labels.prod"),
    "data.system.bundles is undefined": rego("frozen if data.system.bundles.a.manifest"),
    "the rest of its chain": rego("allow if input.client_certificates[1]", "system.authz"),
    "request.time is an object": rego("t := time.parse_rfc3339_ns(input.attributes.request.time)"),
    "Config config: it has no effect": ADMISSION | {"c.yaml": config("config", "tenant")},
    "Config other: it has no effect": ADMISSION | {"c.yaml": config("other", None)},
    "Gatekeeper the CEL, of: Check": {"t.yaml": as_yaml(template(code=[CEL, REGO]), constraint())},
    "the defaults of lax": {"t.yaml": as_yaml(template(schema=DEFAULTED), constraint())},
    "no ExpansionTemplate generates": {
        "t.yaml": as_yaml(template(), constraint(match={"source": "Generated"}))
    },
    "denies only at vap.k8s.io": {
        "t.yaml": as_yaml(
            template(), constraint(enforcementAction="scoped", scopedEnforcementActions=AT_VAP)
        )
    },
    'drops the audit annotation "a/b"': {
        "t.yaml": as_yaml(
            template('violation contains 1 if false\naudit_annotations["a/b"] := "x"'), constraint()
        )
    },
    "Regate does not enforce it": ADMISSION
    | {"k.yaml": as_yaml(manifest("ClusterPolicy", api="kyverno.io/v1"))},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server, and a function that swaps its bundle for another."""
    link = tmp_path_factory.mktemp("served") / "bundle"

    def swap(files):
        folder = write_bundle(tmp_path_factory.mktemp("bundle"), POLICY | files)
        link.with_name("next").symlink_to(folder)
        link.with_name("next").replace(link)
        return folder

    swap({})
    with Server(link) as server:
        yield server, swap


@pytest.mark.parametrize("want", CASES)
def test_it_is_named_everywhere(served, want):
    server, swap = served
    checked = run_regate("check", "-b", str(swap(CASES[want])))
    assert (checked.status, want in checked.stderr) == (0, True), checked.stderr
    wait_until(lambda: any(want in each for each in server.status().warnings), "the status")
    wait_until(lambda: want in str([each["reason"] for each in server.logged("policy is not")]))
    assert server.decide("p/allow") is True
    swap({})
    wait_until(lambda: not server.status().warnings, "the warning to go")


def test_the_first_load_warns_and_flags_silence_it(tmp_path):
    files = POLICY | CASES["STAGE is withheld"] | CASES["Config config: it has no effect"]
    bundle = write_bundle(tmp_path, files | {"fixtures/a.json": {}})
    with Server(bundle, env={"OPA_RUN_VERIFICATION_KEY": "secret"}) as server:
        logged = [each["reason"] for each in server.logged("policy is not fully enforced")]
        assert logged == list(server.status().warnings)
    assert len(logged) == 4
    assert "OPA_RUN_VERIFICATION_KEY" in logged[-1]
    assert "secret" not in logged[-1]
    flags = ["--allow-env=STAGE", "--ignore=fixtures", "--gatekeeper-namespace=tenant"]
    with Server(bundle, *flags) as server:
        assert not server.status().warnings
    assert run_regate("check", "-b", str(bundle), *flags) == (0, "", "")


def test_a_policy_that_a_client_writes_is_named_too():
    with Server("--allow-writes") as server:
        server.http.put("/v1/policies/a", content="package system.authz\nallow := false")
        assert "system.authz" in server.status().warnings[0]
        server.http.delete("/v1/policies/a")
        assert not server.status().warnings


def test_many_of_one_kind_do_not_bury_the_rest(tmp_path):
    files = POLICY | CASES["STAGE is withheld"] | {f"{n}.json": {} for n in range(50)}
    with Server(write_bundle(tmp_path, files)) as server:
        *_, more, other = warnings = server.status().warnings
    assert (len(warnings), "and 30 more" in more, "STAGE" in other) == (22, True, True)
    assert run_regate("check", "-b", str(tmp_path)).stderr.count("passed over") == 50


def test_a_wasm_bundle_is_refused(tmp_path):
    source, built = write_bundle(tmp_path / "source", POLICY), str(tmp_path / "b.tar.gz")
    assert run_opa("build", "-t", "wasm", "-e", "p/allow", "-o", built, str(source)).status == 0
    assert "compiled to Wasm" in fail_to_start(built)
    assert "compiled to Wasm" in run_regate("eval", "-b", built, "data").stdout


def test_a_template_of_policy_still_fails_the_load(tmp_path):
    text = HELM.replace("v1", "constraints.gatekeeper.sh/v1beta1")
    assert "c.yaml" in fail_to_start(write_bundle(tmp_path, POLICY | {"c.yaml": text}))
