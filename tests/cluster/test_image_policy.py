"""The ImagePolicy pack, behind admission webhooks and behind the ImagePolicyWebhook plugin."""

import secrets

import pytest

from regate.admission.model.packs import shipped_templates
from regate.controller.crds import constraint_definition
from tests.support.admission import constraint
from tests.support.cluster import Cluster, eventually, manifest
from tests.support.commands import run_regate
from tests.support.cosign import FORMATS, private_view, pull_secret, signed_registry
from tests.support.packs import MARK, audit_annotations, enforcing, pod, policy_bundle, verifier
from tests.support.server import Server, wait_until
from tests.support.web import refusing_url

PLUGIN = "imagepolicywebhook.image-policy.k8s.io"
OUTAGES = [
    pytest.param("down", "app:1", id="down"),
    pytest.param("open", "hangs:1", id="hangs"),
    pytest.param("open", "errs:1", id="errs"),
]


@pytest.fixture(scope="module")
def service():
    with verifier() as server:
        yield server


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    with (
        signed_registry(folder) as running,
        private_view(running, folder) as running.private,
        refusing_url() as nobody,
    ):
        running.gone = nobody.split("/")[2]
        hosts = (running.host, running.private.host, running.gone)
        running.parameters = {
            "allowedRepositories": [f"{host}/shop" for host in hosts],
            "signatures": {"publicKeys": [running.public_key], "usePullSecrets": True},
        }
        yield running


@pytest.fixture(scope="module")
def bundles(service, registry, tmp_path_factory):
    """One for each route. A namespace such as `plugin-down-1` picks a route and a constraint."""

    def rules(route, nobody):
        for name, failure_policy, url in [
            ("open", "Ignore", service.url),
            ("closed", "Fail", service.url),
            ("down", "Ignore", nobody),
        ]:
            parameters = {"verifierUrl": url, "deniedTags": ["latest"]}
            match = {"namespaces": [f"{route}-{name}-*"]}
            spec = {"failurePolicy": failure_policy, "match": match, "parameters": parameters}
            yield constraint(name, kind="ImagePolicy", **spec)
        for name, failure_policy in [("signed", "Ignore"), ("strict", "Fail")]:
            spec = {"failurePolicy": failure_policy, "parameters": registry.parameters}
            match = {"namespaces": [f"{route}-{name}-*"]}
            yield constraint(name, kind="ImagePolicy", match=match, **spec)

    with refusing_url() as nobody:
        yield {
            route: policy_bundle(tmp_path_factory.mktemp(route), *rules(route, nobody))
            for route in ("webhook", "plugin")
        }


@pytest.fixture(scope="module")
def cluster(bundles):
    flags = ["--feature-gates=ImageVolume=true"]
    cluster = Cluster(controllers=True, audit=True, flags=flags, users={"auditor": "auditors"})
    with Server(bundles["plugin"], *cluster.tls_flags) as backend:
        url = f"{backend.url}/v1/imagereview"
        settings = {"allowTTL": -1, "denyTTL": -1, "retryBackoff": 500, "defaultAllow": False}
        settings["kubeConfigFile"] = str(cluster.write_kubeconfig("images", {}, server=url))
        file = {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "AdmissionConfiguration",
            "plugins": [{"name": "ImagePolicyWebhook", "configuration": {"imagePolicy": settings}}],
        }
        cluster.flags += [
            "--enable-admission-plugins=ImagePolicyWebhook",
            f"--admission-control-config-file={cluster.write('admission.json', file)}",
        ]
        with cluster, enforcing(cluster, bundles["webhook"]) as server:
            cluster.regate = {"webhook": server, "plugin": backend}
            yield cluster


@pytest.fixture
def namespace(cluster):
    return lambda route, rule: cluster.namespace(f"{route}-{rule}-{secrets.token_hex(4)}")


def refusal(response):
    assert not response.is_success
    return response.json()["message"]


def mark_of(cluster, created):
    return cluster.get(created)["metadata"].get("annotations", {}).get(MARK)


def failed_open_in_log(server, namespace):
    return [each for each in server.logged("failed open") if each["namespace"] == namespace]


@pytest.mark.parametrize("route", ["webhook", "plugin"])
def test_the_verifier_answers(cluster, service, namespace, route):
    annotations = {"ticket.image-policy.k8s.io/break-glass": "INC-1", "team": "a"}
    created = pod("web", namespace(route, "open"), annotations=annotations)
    cluster.create(created)
    assert service.reviews[-1]["spec"] == {
        "namespace": created["metadata"]["namespace"],
        "containers": [{"image": "app:1"}],
        "annotations": {"ticket.image-policy.k8s.io/break-glass": "INC-1"},
    }
    assert mark_of(cluster, created) is None
    prefix = PLUGIN if route == "plugin" else "validate.regate.dev"
    assert audit_annotations(cluster, created)[f"{prefix}/scanned"] == "yes"


@pytest.mark.parametrize("route", ["webhook", "plugin"])
@pytest.mark.parametrize(
    ("rule", "image", "reason"),
    [
        ("open", "unsigned:1", "refused unsigned:1 (it is unsigned)"),
        ("down", "nginx", 'has the denied tag "latest"'),
        ("closed", "errs:1", "did not answer for errs:1 (it sent HTTP status 503"),
    ],
)
def test_denials(cluster, namespace, route, rule, image, reason):
    candidate = pod("web", namespace(route, rule), image=image, annotations={MARK: "true"})
    assert reason in refusal(cluster.create(candidate, check=False))


@pytest.mark.parametrize(("rule", "image"), OUTAGES)
def test_the_webhooks_fail_open_and_leave_a_mark(cluster, namespace, rule, image):
    created = pod("web", home := namespace("webhook", rule), image=image)
    assert "admitted without checking" in cluster.create(created).headers["Warning"]
    assert mark_of(cluster, created) == "true"
    assert audit_annotations(cluster, created)["validate.regate.dev/failed-open"] == "true"
    wait_until(lambda: failed_open_in_log(cluster.regate["webhook"], home), "Regate's log")


@pytest.mark.parametrize(("rule", "image"), OUTAGES)
def test_the_plugin_fails_open_and_says_so(cluster, namespace, rule, image):
    created = pod("web", home := namespace("plugin", rule), image=image)
    cluster.create(created)
    assert audit_annotations(cluster, created)[f"{PLUGIN}/failed-open"] == "true"
    wait_until(lambda: failed_open_in_log(cluster.regate["plugin"], home), "Regate's log")


def test_an_author_cannot_write_the_mark(cluster, namespace):
    created = pod("web", namespace("webhook", "open"), annotations={MARK: "true"})
    cluster.create(created)
    assert mark_of(cluster, created) is None
    cluster.patch(created, {"metadata": {"annotations": {MARK: "true"}}})
    assert mark_of(cluster, created) is None


def test_the_mark_stays_and_an_audit_lists_it(cluster, namespace, tmp_path):
    home = namespace("webhook", "open")
    marked = cluster.create(pod("marked", home, image="errs:1")).json()
    cluster.create(pod("passed", home))
    for value in (None, "false"):
        change = cluster.patch(marked, {"metadata": {"annotations": {MARK: value}}}, check=False)
        assert f"keep the annotation {MARK}" in refusal(change)
    cluster.kubectl("set", "image", "pod/marked", "app=app:1", "-n", home)
    assert mark_of(cluster, marked) == "true"

    bundle = policy_bundle(tmp_path, constraint(kind="ImagePolicy"))
    audit = run_regate("audit", f"-p{bundle}", f"--kubeconfig={cluster.kubeconfig}")
    assert f"{home}/marked" in audit.stdout
    assert f"{home}/passed" not in audit.stdout


def test_the_mark_is_kept_from_status_updates_and_bindings(cluster, namespace):
    marked = cluster.create(pod("web", namespace("webhook", "down"))).json()

    def update_status(changes):
        path, merge = f"{cluster.path(marked)}/status", "application/merge-patch+json"
        headers = {"Content-Type": merge}
        return cluster.request("PATCH", path, json=changes, headers=headers, check=False)

    def bind(annotations):
        binding = {"metadata": {"name": "web", "annotations": annotations}, "target": {"name": "a"}}
        return cluster.request("POST", f"{cluster.path(marked)}/binding", json=binding, check=False)

    assert MARK in refusal(update_status({"metadata": {"annotations": {MARK: None}}}))
    assert MARK in refusal(update_status({"metadata": {"annotations": None}}))
    assert MARK in refusal(bind({MARK: "false"}))
    legacy = {"metadata": {"name": "web", "annotations": {MARK: ""}}, "target": {"name": "a"}}
    path = f"/api/v1/namespaces/{marked['metadata']['namespace']}/bindings"
    assert MARK in refusal(cluster.request("POST", path, json=legacy, check=False))

    # Nodes, network plugins and schedulers carry on while Regate is unreachable.
    configuration = manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "regate"
    )
    [webhook] = cluster.get(configuration)["webhooks"]
    with refusing_url() as nobody:
        client = {"url": nobody.replace("http:", "https:")}
        unreachable = webhook | {"clientConfig": client}
        with cluster.admission(
            [configuration | {"metadata": {"name": "gone"}, "webhooks": [unreachable]}]
        ):
            assert not cluster.patch(
                marked, {"metadata": {"labels": {"a": "b"}}}, check=False
            ).is_success
            assert update_status({"status": {"message": "waiting"}}).is_success
            assert update_status({"metadata": {"annotations": {"example.com/ip": "1"}}}).is_success
            assert bind({"example.com/zone": "a"}).is_success
    assert mark_of(cluster, marked) == "true"


def test_without_the_mutating_webhook_nothing_fails_open(cluster, namespace):
    configuration = manifest(
        "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "regate"
    )
    webhooks = cluster.get(configuration)["webhooks"]
    try:
        cluster.patch(configuration, {"webhooks": []})
        cluster.settle({configuration["kind"]})
        response = cluster.create(pod("web", namespace("webhook", "down")), check=False)
    finally:
        cluster.patch(configuration, {"webhooks": webhooks})
        cluster.settle({configuration["kind"]})
    assert "have /v1/mutate registered" in refusal(response)


def test_ephemeral_containers_and_image_volumes(cluster, namespace):
    cluster.create(pod("web", home := namespace("webhook", "open")))

    def debug(image):
        arguments = ["debug", "web", "--profile=baseline", f"--image={image}", "-n", home]
        return cluster.kubectl(*arguments, check=False)

    assert "it is unsigned" in debug("unsigned:1").stderr
    assert "kubectl debug --copy-to" in debug("errs:1").stderr  # no mark could be stored
    assert debug("app:1").returncode == 0
    volumes = [{"name": "model", "image": {"reference": "unsigned:1"}}]
    assert "it is unsigned" in refusal(cluster.create(pod("b", home, volumes=volumes), check=False))


def test_a_ban_leaves_no_pod_stuck_terminating(cluster, service, namespace):
    home = namespace("webhook", "closed")
    template = {"spec": pod(image="recalled:1", restartPolicy="Never")["spec"]}
    job = manifest("batch/v1", "Job", "batch", namespace=home, spec={"template": template})
    cluster.create(job)

    def pods():
        return cluster.request("GET", f"/api/v1/namespaces/{home}/pods").json()["items"]

    assert eventually(pods, "the Job's pod")[0]["metadata"]["finalizers"]
    service.banned.add("recalled")
    assert refusal(cluster.create(pod("new", home, image="recalled:1"), check=False))
    cluster.kubectl("delete", "job/batch", "-n", home)
    eventually(lambda: not pods(), "the pod to go")


def image_of(stored, field="containers"):
    return stored["spec"][field][0]["image"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_signed_pod_is_stored_with_its_digest(cluster, registry, namespace, name):
    home, image = namespace("webhook", "signed"), f"{registry.host}/shop/{name}:1"
    first, volumes = (
        {"name": "first", "image": image},
        [{"name": "v", "image": {"reference": image}}],
    )
    created = cluster.create(pod("web", home, image=image, initContainers=[first], volumes=volumes))
    cluster.kubectl("debug", "web", "--profile=baseline", f"--image={image}", "-n", home)
    stored = cluster.get(created.json())
    found = {image_of(stored, k) for k in ("containers", "initContainers", "ephemeralContainers")}
    found.add(stored["spec"]["volumes"][0]["image"]["reference"])
    assert found == {f"{image}@{registry.digests[name]}"}
    assert mark_of(cluster, stored) is None


def test_an_update_needs_a_signature_too(cluster, registry, namespace):
    home, shop = namespace("webhook", "signed"), f"{registry.host}/shop"
    unsigned = cluster.create(pod("bad", home, image=f"{shop}/unsigned:1"), check=False)
    assert "has no signature of" in refusal(unsigned)
    created = cluster.create(pod("web", home, image=f"{shop}/two:1")).json()

    def set_image(name):
        return cluster.kubectl(
            "set", "image", "pod/web", f"app={shop}/{name}", "-n", home, check=False
        )

    assert "has no signature of" in set_image("unsigned:1").stderr
    assert "answered 404" in set_image("two:gone").stderr
    assert set_image("three:1").returncode == 0
    assert image_of(cluster.get(created)) == f"{shop}/three:1@{registry.digests['three']}"


def test_a_registry_that_is_down_follows_the_failure_policy(cluster, registry, namespace):
    image = f"{registry.gone}/shop/two:1"
    created = pod("web", namespace("webhook", "signed"), image=image)
    assert "admitted without checking" in cluster.create(created).headers["Warning"]
    assert mark_of(cluster, created) == "true"
    assert audit_annotations(cluster, created)["validate.regate.dev/failed-open"] == "true"
    strict = cluster.create(pod("web", namespace("webhook", "strict"), image=image), check=False)
    assert "the registry did not answer" in refusal(strict)


def test_pull_secrets_and_the_right_that_they_need(cluster, registry, namespace, tmp_path):
    home, other = namespace("webhook", "signed"), namespace("webhook", "signed")
    host = registry.private.host
    image = f"{host}/shop/three@{registry.digests['three']}"
    cluster.create(pull_secret("login", home, host))
    cluster.create(pull_secret("login", other, host, "guess"))
    spec = {"image": image, "imagePullSecrets": [{"name": "login"}]}
    cluster.create(pod("web", home, **spec))
    assert "answered 401" in refusal(cluster.create(pod("web", other, **spec), check=False))

    spec = {"match": {"namespaces": [home]}, "parameters": registry.parameters}
    bundle = policy_bundle(tmp_path, constraint(kind="ImagePolicy", **spec))
    kubeconfig = cluster.kubeconfigs["auditor"]

    def audit_with(verb, resource):
        cluster.grant("auditor", [{"apiGroups": [""], "resources": [resource], "verbs": [verb]}])
        question = ("auth", "can-i", verb, resource, "-A")
        eventually(lambda: not cluster.kubectl(*question, user="auditor", check=False).returncode)
        return run_regate("audit", f"-p{bundle}", f"--kubeconfig={kubeconfig}", "--no-failed-open")

    assert "the Secret 'login' could not be read" in audit_with("list", "pods").stdout
    assert audit_with("get", "secrets").status == 0


def test_the_plugin_takes_a_signed_digest(cluster, registry, namespace):
    home, image = namespace("plugin", "signed"), f"{registry.host}/shop/two"
    assert "add @sha256" in refusal(cluster.create(pod("a", home, image=f"{image}:1"), check=False))
    cluster.create(pod("b", home, image=f"{image}@{registry.digests['two']}"))


def test_the_controllers_definition_takes_signatures(cluster, registry):
    definition = constraint_definition("ImagePolicy", shipped_templates()["ImagePolicy"].value)
    name = cluster.create(definition).json()["metadata"]["name"]
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{name}")
    written = constraint(kind="ImagePolicy", parameters=registry.parameters)
    stored = cluster.create(written, dry_run=True).json()["spec"]["parameters"]
    assert stored["signatures"].items() >= registry.parameters["signatures"].items()
    written["spec"]["parameters"] = {"signatures": registry.parameters["signatures"]}
    assert "must not validate" in refusal(cluster.create(written, dry_run=True, check=False))
