"""`regate shape register`, and the verdicts of what it prints. The pack's rules have Rego tests."""

import json
from pathlib import Path

import pytest
import yaml

from regate.admission import Request, compile_admission, parse_review
from regate.bundles import read_bundle, shipped_policies
from regate.rego.errors import RegoError
from tests.support.commands import run_regate
from tests.support.requirements import require_shared

SAMPLES = Path(__file__).parent / "pod_shape"
WORKLOADS = str(SAMPLES / "workloads.yaml")
APP = {"name": "app", "image": "app:1", "env": [{"name": "TENANT", "value": "t-0"}]}


def pod(*, annotations=None, app=None, **spec):
    metadata = {"name": "a", "namespace": "shop", "annotations": annotations}
    spec = {"containers": [APP | (app or {})], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def tenant(value):
    return {"env": [{"name": "TENANT", "value": value}]}


@pytest.fixture
def run(tmp_path):
    """Runs the command. An argument that is no string is written to a file first."""

    def saved(position, argument):
        if isinstance(argument, str):
            return argument
        path = tmp_path / f"{position}.yaml"
        path.write_bytes(argument if isinstance(argument, bytes) else json.dumps(argument).encode())
        return str(path)

    return lambda *arguments: run_regate("shape", "register", *map(saved, range(99), arguments))


@pytest.fixture
def register(run):
    def register(*arguments):
        outcome = run(*arguments)
        assert outcome.status == 0, outcome.stderr
        return outcome.stdout

    return register


@pytest.fixture(scope="module")
def compiled():
    """An earlier revision, so that the pack is compiled once."""
    return compile_admission([read_bundle(SAMPLES / "version-1")])


@pytest.fixture
def judge(tmp_path, compiled):
    """From a registration to a function that gives the denial of a pod or a review, or ""."""

    def judge(registration):
        folder = tmp_path / "bundle"
        folder.mkdir(exist_ok=True)
        (folder / "shapes.yaml").write_text(registration, encoding="utf-8")
        policy = compile_admission([read_bundle(folder)], previous=compiled)
        return lambda subject: (
            policy.admit(
                Request.for_object(subject) if "request" not in subject else parse_review(subject)
            ).message
        )

    return judge


def shapes_in(registration):
    return yaml.safe_load(registration)["spec"]["parameters"]["shapes"]


def captured(name):
    return json.loads(require_shared(f"reviews/{name}.json").read_text())


@pytest.mark.parametrize(
    "name", ["deployment", "statefulset", "daemonset", "job", "job-indexed", "cronjob"]
)
def test_a_workload_admits_its_captured_pod(register, judge, name):
    registration = register(str(require_shared(f"reviews/{name}.yaml")))
    review = captured(f"{name}-pod")
    assert judge(registration)(review) == ""

    digests = {shape["digest"] for shape in shapes_in(registration)}
    for served in (captured(name), review):
        assert {s["digest"] for s in shapes_in(register(served["request"]["object"]))} <= digests


@pytest.mark.parametrize(
    ("name", "tolerances"),
    [
        ("pod-with-limitrange-and-pull-secret", ["pull-secrets", "limit-range"]),
        ("pod-after-image-policy-failed-open", ["failed-open"]),
    ],
)
def test_each_tolerance_is_needed(register, judge, name, tolerances):
    review = captured(name)
    served = review["request"]["object"]["spec"]["containers"][0]
    written = pod(containers=[{"name": served["name"], "image": served["image"]}])
    flags = [f"--tolerate={each}" for each in tolerances]
    assert judge(register(written, *flags))(review) == ""
    for flag in flags:
        assert "must not be set" in judge(register(written, *set(flags) - {flag}))(review)


def test_a_tolerance_leaves_what_the_template_states(register, judge):
    def stating(cpu, secret):
        return pod(app={"resources": {"limits": {"cpu": cpu}}}, imagePullSecrets=[{"name": secret}])

    denial = judge(register(stating(1, "a"), "--tolerate=limit-range", "--tolerate=pull-secrets"))
    assert 'limits.cpu must be "1", not "2"' in denial(stating(2, "a"))
    assert 'spec.imagePullSecrets must be "a", not "b"' in denial(stating(1, "b"))


class TestVersion1:
    """These files are never written again: registrations of version 1 must work for ever."""

    stored = (SAMPLES / "version-1" / "registration.yaml").read_text(encoding="utf-8")
    # As Kubernetes 1.34 and its controllers made them.
    lines = (SAMPLES / "version-1" / "pods.jsonl").read_bytes().splitlines()

    def test_it_admits_the_pods_that_it_did(self, judge):
        denial = judge(self.stored)
        assert len(self.lines) == 6
        for served in map(json.loads, self.lines):
            assert denial(served) == ""
            served["spec"]["containers"][0]["command"] = ["sh"]
            assert "command[0] must not be set." in denial(served)

    def test_the_same_pods_give_the_same_digests_and_index(self, register):
        vary = "--vary=spec.containers.app.env.TENANT.value=t-[0-9]+"
        digests = {shape["digest"] for shape in shapes_in(register(*self.lines, vary))}
        assert digests < {shape["digest"] for shape in shapes_in(self.stored)}
        assert yaml.safe_load(register(self.stored.encode())) == yaml.safe_load(self.stored)

    def test_a_later_version_is_refused(self, run, judge):
        later = self.stored.replace("version: 1", "version: 2")
        assert "spec.parameters.version" in run(later.encode()).stderr
        with pytest.raises(RegoError, match=r"spec\.parameters\.version"):
            judge(later)


def test_the_example_is_what_the_command_prints(register):
    example = shipped_policies() / "pod-shape" / "example/constraint.yaml"
    assert register(str(example)) == example.read_text()


def test_the_order_and_the_spelling_of_files_do_not_matter(register):
    text = Path(WORKLOADS).read_bytes()
    windows = b"\xef\xbb\xbf---\r\n---\r\n" + text.replace(b"\n", b"\r\n")
    assert register(pod(), text, pod()) == register(windows, pod())


def test_an_earlier_registration_keeps_its_shapes_and_settings(register, judge):
    earlier = yaml.safe_load(register(pod(), "--name=tenants"))
    earlier["spec"]["match"]["namespaces"] = ["shop"]
    other = {"image": "app:2"}
    both = register(earlier, pod(app=other), "--vary=spec.containers.app.env.TENANT.value")
    assert yaml.safe_load(both)["spec"]["match"]["namespaces"] == ["shop"]
    denial = judge(both)
    assert denial(pod()) == denial(pod(app=other | tenant("b"))) == ""
    assert denial(pod(app=tenant("b"))).startswith("[tenants]")


def test_a_pod_from_a_cluster_is_registered_without_its_node(register):
    live = pod(nodeName="node-1")
    live["metadata"]["resourceVersion"] = "7"
    assert register(live) == register(pod()) != register(pod(nodeName="node-1"))


@pytest.mark.parametrize(
    ("path", "spec"),
    [
        ("spec.template", {"template": {"spec": pod()["spec"]}}),
        (".spec.pod", {"pod": pod()["spec"]}),
        ("spec.groups[*].template", {"groups": [{"template": {"spec": pod()["spec"]}}]}),
    ],
)
def test_a_custom_resource(run, register, judge, path, spec):
    resource = {"apiVersion": "example.com/v1", "kind": "Tenant", "spec": spec}
    assert judge(register(resource, "--template-path", path))(pod()) == ""
    assert "Tenant  is left out: use --template-path" in run(resource, pod()).stderr


@pytest.mark.parametrize(
    ("vary", "inside", "outside"),
    [
        *(
            (f"{path}=t-[0-9]", pod(app=tenant("t-1")), pod(app=tenant("t-11")))
            for path in [
                "spec.containers.app.env.TENANT.value",
                "spec.containers[app].env[TENANT].value",
                "spec.containers[name=app].env['TENANT'].value",
                "spec.containers[0].env[0].value",
                "spec.containers[*].env.TENANT.value",
            ]
        ),
        *(
            (f"{path}=a=.", pod(annotations={"a.io/b": "a=1"}), pod(annotations={"a.io/b": "1"}))
            for path in ['metadata.annotations["a.io/b"]', "metadata.annotations.a.io/b"]
        ),
        ("spec.containers.app.args[0]", pod(app={"args": ["\n"]}), pod(app={"args": ["a", "b"]})),
        (
            "spec.securityContext.runAsUser=1[0-9]{3}",
            pod(securityContext={"runAsUser": 1234}),
            pod(securityContext={"runAsUser": 0}),
        ),
        (
            "spec.containers.app.resources.limits.cpu=[1-9]00m",
            pod(app={"resources": {"limits": {"cpu": 0.3}}}),
            pod(app={"resources": {"limits": {"cpu": 3}}}),
        ),
    ],
)
def test_vary(register, judge, vary, inside, outside):
    denial = judge(register(pod(), "--vary", vary))
    assert denial(inside) == denial(pod()) == ""
    assert denial(outside)


def test_varying_a_value_that_no_template_has_is_noted(run):
    assert "check its spelling" in run(pod(), "--vary=spec.hostnmae").stderr
    assert run(pod(), "--vary=spec.containers.app.image").stderr == ""


def test_inject(register, judge):
    own = {"name": "own", "image": "own:1"}
    denial = judge(register(pod(initContainers=[own]), "--inject", str(SAMPLES / "mesh.yaml")))
    meshed = pod(
        annotations={"mesh.example.com/injected": "true"},
        app={"volumeMounts": [{"name": "mesh", "mountPath": "/mesh"}]},
        initContainers=[{"name": "mesh-init", "image": "example.com/mesh-init:5"}, own],
        volumes=[{"name": "mesh", "emptyDir": {}}],
    )
    meshed["spec"]["containers"].append({"name": "proxy", "image": "example.com/proxy:5"})
    assert denial(meshed) == ""
    assert "spec.containers.proxy.image must be" in denial(pod(initContainers=[own]))
    meshed["spec"]["initContainers"].reverse()
    assert "spec.initContainers must be in the order mesh-init, own" in denial(meshed)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["missing.yaml"], "missing.yaml: no such file"),
        ([b"kind: [Pod"], "0.yaml:"),
        ([{"apiVersion": "v1", "kind": "Service"}], "no Pod or workload to register"),
        ([{"apiVersion": "apps/v1", "kind": "Deployment"}], "spec.template: a pod template"),
        ([pod(volumes=[{"emptyDir": {}}])], "spec.volumes: a list of objects with names"),
        ([pod(app={"env": {"A": "b"}})], "spec.containers[0].env: a list of objects"),
        ([pod(ephemeralContainers=[APP])], "a pod cannot be created with these"),
        ([pod(), "--template-path=spec.pod"], "no custom resource has anything there"),
        ([pod(), "--template-path=spec..pod"], "is not a path"),
        ([pod(), "--vary=spec.containers.ap.image"], "no template has that container"),
        ([pod(), "--vary=spec.containers.app"], "name one value inside"),
        ([pod(), "--vary=spec.containers.app.env.TENANT"], "name the variable's value"),
        ([pod(), "--vary=spec.containers.app.env"], "name the variable's value"),
        ([pod(nodeSelector={"a": "b"}), "--vary=spec.nodeSelector"], "such as spec.nodeSelector.a"),
        ([pod(), "--vary=spec.template.spec.hostname"], "a path starts at the pod"),
        ([pod(), "--vary=metadata.labels.app"], "may always differ"),
        ([pod(), "--vary=spec.hostname="], "empty pattern"),
        ([pod(), "--vary=spec.hostname=a)|(b"], "error parsing regexp"),
        ([pod(), "--inject", b"# nothing"], "there is nothing to inject"),
        ([pod(), "--inject", {"containers": []}], "is not a Pod's `metadata` or `spec`"),
        ([pod(), "--inject", {"spec": {"containers": [{}]}}], "objects with names"),
    ],
)
def test_bad_input(run, arguments, complaint):
    outcome = run(*arguments)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert complaint in outcome.stderr


@pytest.mark.parametrize(
    ("key", "allowed"),
    [
        ("example.com/team", False),
        ("tier", False),
        ("k8s.v1.cni.cncf.io/networks", False),
        ("cdi.k8s.io/gpu", False),
        ("k8s.v1.cni.cncf.io/networks-status", True),
        ("topology.kubernetes.io/zone", True),
    ],
)
def test_an_annotation_in_a_binding(register, judge, key, allowed):
    denial = judge(register(pod(annotations={"example.com/team": "a", "tier": "b"})))
    metadata = {"name": "a", "namespace": "shop", "annotations": {key: "x"}}
    assert (denial({"apiVersion": "v1", "kind": "Binding", "metadata": metadata}) == "") == allowed


def test_the_nearest_shape_is_not_one_whose_patterns_all_fail(register, judge):
    def with_arguments(name, *arguments):
        return pod(app={"args": list(arguments)}) | {"metadata": {"name": name}}

    patterns = [f"--vary=spec.containers.app.args[{n}]=[0-9]" for n in range(3)]
    far = register(with_arguments("far", "1", "2", "3"), *patterns)
    denial = judge(register(far.encode(), with_arguments("near", "a", "b", "x")))
    assert "nearest shape is Pod/near" in denial(with_arguments("a", "a", "b", "c"))
