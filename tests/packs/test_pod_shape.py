"""`regate shape register`, and the verdicts of what it prints. The pack's rules have Rego tests."""

import copy
import json
import random
from pathlib import Path

import pytest
import yaml

from regate.admission import Request, compile_admission, parse_review
from regate.bundles import read_bundle, shipped_policies
from regate.rego.errors import RegoError
from tests.support.commands import run_regate
from tests.support.requirements import require_shared
from tests.support.server import write_bundle

SAMPLES = Path(__file__).parent / "pod_shape"
WORKLOADS = str(SAMPLES / "workloads.yaml")
DEFAULTED = str(SAMPLES / "defaulted.yaml")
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

    def test_a_varied_value_may_still_be_absent_in_any_namespace(self, judge):
        served = next(json.loads(line) for line in self.lines if b"ReplicaSet" in line)
        del served["spec"]["containers"][0]["env"][0]
        served["metadata"]["namespace"] = "kube-system"
        assert judge(self.stored)(served) == ""

    @pytest.mark.parametrize(
        "option", ["--require=spec.hostname", "--only-in=a", "--vary=metadata.annotations.a*"]
    )
    def test_its_shapes_are_unchanged_beside_one_of_version_2(self, register, judge, option):
        both = register(self.stored.encode(), pod(), option)
        # The first release refuses any other version, and so cannot overlook the new fields.
        assert yaml.safe_load(both)["spec"]["parameters"]["version"] == 2
        assert [each for each in shapes_in(both) if each["name"] != "Pod/a"] == shapes_in(
            self.stored
        )
        assert not any(map(judge(both), map(json.loads, self.lines)))
        assert register(both.encode()) == both

    def test_a_later_version_is_refused(self, run, judge):
        later = self.stored.replace("version: 1", "version: 3")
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
        ([pod(), "--require=spec.containers.ap.image"], "--require spec.containers.ap.image: no"),
        ([pod(), "--require=spec.hostname=(?P<a>.)+"], "the group a can repeat"),
        ([pod(), "--require=spec.hostname=(?P<a"], "error parsing regexp"),
        ([pod(), "--require=spec.hostname=a", "--require=spec.hostname=b"], "already required"),
        ([pod(), "--require=metadata.annotations.a/*"], "no template has such an annotation"),
        ([pod(), '--vary=metadata.annotations["{a,b}/*"]'], "a glob has only * and ?"),
        ([pod(), "--only-in=a,b"], "is not one namespace"),
        ([pod(), "--only-in="], "is not one namespace"),
        ([TestVersion1.stored.encode(), "--only-in=a"], "apply to new shapes only"),
        ([pod(), "--namespace=a"], "use --only-in"),
        ([pod(), "--policy=missing"], "missing"),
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


@pytest.mark.parametrize(
    "flag", ["--ignore", "--builtins", "--allow-host", "--gatekeeper-namespace"]
)
def test_a_flag_for_the_policy_does_nothing_alone(run, flag):
    assert f"warning: {flag} has no effect without --policy" in run(pod(), flag, "x").stderr
    assert "without --policy" not in run(pod()).stderr


SUB_PATH = "spec.containers.app.volumeMounts[0].subPath"
BOUND = [
    f"--require={SUB_PATH}=(?P<tenant>t-[0-9]+)",
    "--require=spec.containers.app.env.TENANT.value=(?P<tenant>t-[0-9]+)",
]


def mounting(sub_path, variable="t-0"):
    mount = {"name": "data", "mountPath": "/data", "subPath": sub_path}
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "tenants"}}
    return pod(app={"volumeMounts": [mount]} | tenant(variable), volumes=[volume])


def with_metadata(subject, **metadata):
    return subject | {"metadata": subject["metadata"] | metadata}


def test_a_required_value_is_present_and_bound(run, judge):
    outcome = run(mounting("t-0"), *BOUND)
    assert outcome.stderr == ""
    denial = judge(outcome.stdout)
    assert denial(mounting("t-7", "t-7")) == ""
    for missing in (None, ""):
        assert f"{SUB_PATH} must be set and match" in denial(mounting(missing, "t-7"))
    assert f'the tenant in {SUB_PATH} must be "t-7", as in' in denial(mounting("t-8", "t-7"))


def test_a_group_is_bound_to_the_namespace(register, judge):
    denial = judge(register(mounting("a/x"), f"--require={SUB_PATH}=(?P<namespace>[a-z]+)/x"))
    assert denial(mounting("shop/x")) == ""
    assert 'must be "shop", as in the pod\'s namespace, not "bank"' in denial(mounting("bank/x"))


def test_a_required_limit_leads_its_request_unless_that_has_a_pattern(register, judge):
    def asking(limit, request=None):
        requests = {"requests": {"cpu": request}} if request else {}
        return pod(app={"resources": {"limits": {"cpu": limit}} | requests})

    limit = "--require=spec.containers.app.resources.limits.cpu=[12]"
    denial = judge(register(asking(1), limit))
    assert denial(asking(2)) == ""
    assert denial(pod())
    request = "--require=spec.containers.app.resources.requests.cpu=1"
    denial = judge(register(asking(1), request, limit))
    assert denial(asking(2, 1)) == ""
    assert denial(asking(2))


def test_only_in(run, judge):
    privileged = pod(app={"securityContext": {"privileged": True}})
    outcome = run(privileged, "--only-in=kube-system", "--only-in=infra-*")
    assert outcome.stderr == ""
    denial = judge(outcome.stdout)
    for namespace in ("kube-system", "infra-logs"):
        assert denial(with_metadata(privileged, namespace=namespace)) == ""
    for namespace in ("shop", "kube-system-2", "my-infra-logs", ""):
        assert "is only for infra-*, kube-system" in denial(
            with_metadata(privileged, namespace=namespace)
        )


def test_a_glob_in_an_annotations_key(register, judge):
    def rendered(**more):
        return pod(annotations={"team": "a", "checksum/config": "0a"} | more)

    glob = 'metadata.annotations["checksum/*"]=[0-9a-f]+'
    varied = register(rendered(), "--vary", glob)
    assert register(rendered(**{"checksum/config": "1b"}), "--vary", glob) == varied
    denial = judge(varied)
    assert denial(rendered(**{"checksum/config": "1b", "checksum/new": "2c"})) == ""
    assert "must match [0-9a-f]+" in denial(rendered(**{"checksum/new": "text"}))
    assert "must not be set" in denial(rendered(checksums="1b"))

    denial = judge(register(rendered(), "--require", glob))
    assert denial(rendered(**{"checksum/config": "1b"})) == ""
    assert "must be set" in denial(pod(annotations={"team": "a"}))


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        ([mounting("t-0"), f"--vary={SUB_PATH}=t-.*"], "leaves it out gets more access"),
        ([mounting(None), f"--vary={SUB_PATH}=t-.*"], "leaves it out gets more access"),
        ([pod(), "--vary=spec.securityContext.runAsUser"], "leaves it out gets more access"),
        ([pod(), "--vary=spec.containers.app.image=(?P<a>.*)"], "its named groups bind nothing"),
        ([pod(), "--vary=metadata.annotations.cheksum/*"], "check its spelling"),
        ([mounting(None), *BOUND], f"Pod/a would itself be denied: {SUB_PATH} must be set"),
        ([mounting("t-0"), BOUND[0]], "only one group is named tenant"),
        ([pod(hostPID=True)], "Pod/a breaks the baseline standard"),
        ([pod(), "--vary=spec.hostPID"], "may break the baseline standard (spec.hostPID can vary)"),
    ],
)
def test_a_warning(run, arguments, warning):
    outcome = run(*arguments)
    assert outcome.status == 0
    assert outcome.stderr.count(warning) == 1


@pytest.mark.parametrize(
    ("before", "after"), [([], ["--only-in=shop"]), ([f"--vary={SUB_PATH}"], BOUND[:1])]
)
def test_an_earlier_shape_that_undoes_a_new_one_is_named(run, register, before, after):
    earlier = register(mounting("t-0"), *before).encode()
    assert "the earlier shape Pod/a still admits" in run(earlier, mounting("t-0"), *after).stderr
    assert "earlier shape" not in run(earlier, pod(), "--only-in=shop").stderr

    earlier = register(mounting("t-0"), *after).encode()
    assert "Give those options again" in run(earlier, mounting("t-0"), *before).stderr
    assert "earlier shape" not in run(earlier, mounting("t-0"), *after).stderr
    assert "earlier shape" not in run(earlier, pod()).stderr


@pytest.mark.parametrize(
    "template",
    [
        pod(hostPID=True),
        pod(app={"securityContext": {"privileged": True, "capabilities": {"add": ["SYS_ADMIN"]}}}),
        pod(app={"ports": [{"containerPort": 80, "hostPort": 80}]}),
        pod(volumes=[{"name": "a.b", "hostPath": {"path": "/"}}, {"name": "c", "emptyDir": {}}]),
        pod(securityContext={"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}),
    ],
)
def test_an_earlier_shape_that_breaks_the_baseline_is_named_too(run, register, template):
    first = run(template)
    assert "breaks the baseline" in first.stderr
    want = first.stderr.replace("Pod/a", "the earlier shape Pod/a")
    assert run(first.stdout.encode()).stderr == want
    assert run(register(template, "--only-in=shop").encode()).stderr == ""


def assign(name, location, value, *, kind="Pod", match=None, **parameters):
    groups = ["" if kind == "Pod" else "apps"]
    spec = {
        "applyTo": [{"groups": groups, "versions": ["v1"], "kinds": [kind]}],
        "match": match or {},
        "location": location,
        "parameters": {"assign": {"value": value}} | parameters,
    }
    stated = {"apiVersion": "mutations.gatekeeper.sh/v1", "kind": "Assign"}
    return stated | {"metadata": {"name": name}, "spec": spec}


class TestPolicy:
    @pytest.fixture
    def policy(self, tmp_path):
        def policy(*mutators):
            files = {f"{each['metadata']['name']}.yaml": each for each in mutators}
            # As `> policy/shapes.yaml` leaves it while the command runs.
            return f"--policy={write_bundle(tmp_path / 'policy', files | {'shapes.yaml': ''})}"

        return policy

    def test_a_workload_and_its_pods_are_mutated(self, register, policy):
        def stateful(**more):
            volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data-a-pod"}}
            template = {"spec": pod(volumes=[volume], **more)["spec"]}
            return pod() | {
                "apiVersion": "apps/v1",
                "kind": "StatefulSet",
                "spec": {"template": template},
            }

        option = policy(
            assign("pods", "spec.hostUsers", False),
            assign("sets", "spec.template.spec.priorityClassName", "high", kind="StatefulSet"),
        )
        assert register(stateful(), option) == register(
            stateful(hostUsers=False, priorityClassName="high")
        )

    def test_a_default_that_a_mutator_finds_in_a_cluster(self, register, judge, policy):
        location = "spec.containers[name:*].imagePullPolicy"
        tests = [{"subPath": location, "condition": "MustNotExist"}]
        denial = judge(register(pod(), policy(assign("pull", location, "Always", pathTests=tests))))
        assert denial(pod(app={"imagePullPolicy": "IfNotPresent"})) == ""  # in a cluster
        assert denial(pod(app={"imagePullPolicy": "Always"})) == ""  # in `regate review`
        assert denial(pod(app={"imagePullPolicy": "Never"}))

    def test_the_namespace_decides_which_mutators_apply(self, run, policy):
        option = policy(assign("users", "spec.hostUsers", False, match={"namespaces": ["bank"]}))
        homeless = with_metadata(pod(), namespace="")
        assert "no mutator changes a template in default" in run(homeless, option).stderr
        for where in ("--namespace=bank", "--only-in=bank"):
            assert "spec.hostUsers: false" in run(homeless, option, where).stdout

    def test_so_do_its_labels(self, run, policy):
        match = {"namespaceSelector": {"matchLabels": {"tenant": "yes"}}}
        option = policy(assign("users", "spec.hostUsers", False, match=match))
        metadata = {"name": "shop", "labels": {"tenant": "yes"}}
        outcome = run(
            pod(), {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, option
        )
        assert ("spec.hostUsers: false" in outcome.stdout, outcome.stderr) == (True, "")
        assert "needs the labels of the Namespace 'shop'" in run(pod(), option).stderr

    def test_a_mutator_that_fails_registers_nothing(self, run, policy):
        outcome = run(pod(), policy(assign("odd", "spec.containers[name:*].image.tag", "1")))
        assert (outcome.status, outcome.stdout) == (2, "")
        assert "Assign odd: could not be applied" in outcome.stderr


def test_a_stored_pod_gives_the_shapes_of_its_workload(register):
    by_name = {}
    for each in shapes_in(register(WORKLOADS, DEFAULTED)):
        by_name.setdefault(each["name"], set()).add(each["digest"])
    for served in map(json.loads, TestVersion1.lines):
        served["metadata"] |= {"resourceVersion": "7"}
        served["metadata"]["labels"] |= {"pod-template-hash": "x"}
        served["spec"]["nodeName"] = "node-1"
        digests = {each["digest"] for each in shapes_in(register(served))}
        if served["spec"]["containers"][0]["name"] == "agent":
            # Its controller has replaced the template's affinity, which the pod cannot tell.
            assert digests & by_name["DaemonSet/agent"]
        else:
            assert digests in by_name.values()


def free_update(rng, stored):
    """One that the docs say always passes."""
    metadata, spec = stored["metadata"], stored["spec"]
    match rng.randrange(6):
        case 0:
            metadata["labels"] = rng.choice([{}, {"pod-template-hash": str(rng.random())}])
        case 1:
            metadata["ownerReferences"] = []
        case 2:
            metadata["finalizers"] = rng.sample(["a.io/hold", "b.io/hold"], rng.randrange(3))
        case 3:
            spec.setdefault("nodeName", "node-1")
        case 4:
            spec["schedulingGates"] = spec.get("schedulingGates", [])[1:]
        case 5:
            key = rng.choice(["note", "cni.io/address", "batch.kubernetes.io/job-completion-index"])
            metadata["annotations"] = (metadata.get("annotations") or {}) | {key: rng.choice("1x")}


def test_an_admitted_update_never_spoils_the_audit_or_a_later_update(register, judge):
    gated = with_metadata(
        pod(schedulingGates=[{"name": "a"}, {"name": "b"}]), finalizers=["a.io/hold"]
    )
    served = [gated, *map(json.loads, TestVersion1.lines)]
    noted = register(pod(annotations={"note": "a"}, app={"image": "noted:1"}))
    image = "--require=spec.containers[0].image=[^@]+(@sha256:0+)?(@new)?"
    denial = judge(register(noted.encode(), gated, WORKLOADS, DEFAULTED, image))

    def update(old, new):
        request = {"uid": "1", "operation": "UPDATE", "object": new, "oldObject": old}
        request |= {"kind": {"version": "v1", "kind": "Pod"}, "userInfo": {"username": "ada"}}
        return denial(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        )

    rng = random.Random(1)
    for first in served * 3:
        stored = with_metadata(first, resourceVersion="7")
        for _ in range(6):
            old, stored = stored, copy.deepcopy(stored)
            free_update(rng, stored)
            assert update(old, stored) == denial(stored) == ""
            for suffix, is_permitted in (("@new", True), ("@other", False)):
                later = copy.deepcopy(stored)
                later["spec"]["containers"][0]["image"] += suffix
                assert (update(stored, later) == "") == (denial(later) == "") == is_permitted
