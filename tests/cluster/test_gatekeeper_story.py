"""Gatekeeper's objects, served to a real API server and tried with kubectl."""

import shutil
import ssl

import pytest

from tests.support.admission_bundle import (
    NEEDS_LABEL,
    STAMP,
    config_map,
    constraint,
    needs_label,
    template,
    write_objects,
)
from tests.support.certificates import issue
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.control_plane import free_port
from tests.support.controller import refusal
from tests.support.library import library_root
from tests.support.server import Server, fail_to_start

cluster = cluster_fixture(audit=True)

UNIQUE_HOST = template(
    "UniqueHost",
    """
violation contains {"msg": sprintf("%s has that host", [name])} if {
    some name, other in data.inventory.namespace[_].v1.ConfigMap
    name != input.review.object.metadata.name
    other.data.host == input.review.object.data.host
}
""",
)
IN_PRODUCTION = {"namespaceSelector": {"matchLabels": {"stage": "production"}}}
ONLY_LABELLED = {"namespaceSelector": {"matchLabels": {"judged": "yes"}}}


def sync(kind="ConfigMap", group=""):
    kinds = [{"group": group, "version": "v1", "kind": kind}]
    return manifest("syncset.gatekeeper.sh/v1alpha1", "SyncSet", kind.lower(), spec={"gvks": kinds})


POLICY = [
    *(NEEDS_LABEL, UNIQUE_HOST, STAMP, sync()),
    constraint("UniqueHost", "unique-host"),
    needs_label("owner"),
    needs_label("tier", enforcementAction="warn"),
    needs_label("pager", match=IN_PRODUCTION),
]


@pytest.fixture
def namespace(cluster):
    return cluster.namespace(labels={"judged": "yes"})


@pytest.fixture(scope="class")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("story")


@pytest.fixture(scope="class")
def server(cluster, folder):
    chain, key = cluster.identity.write(folder)
    flags = ["--kubeconfig", cluster.kubeconfig, "--tls-cert", chain, "--tls-key", key]
    bundle = write_objects(folder / "bundle", *POLICY)
    with (
        Server(bundle, *flags, authority=cluster.authority) as server,
        cluster.webhook(f"{server.url}/v1/admit", ["configmaps"], **ONLY_LABELLED),
        cluster.webhook(f"{server.url}/v1/mutate", ["configmaps"], mutating=True, **ONLY_LABELLED),
    ):
        yield server


def reload(server, folder, *added):
    before = server.status().revision
    write_objects(folder / "bundle", *POLICY, *added)
    eventually(lambda: server.status().revision != before, "the reload")


@pytest.mark.usefixtures("server")
class TestOneServer:
    def test_a_denial(self, cluster, namespace):
        done = cluster.apply(config_map(namespace=namespace), check=False)
        assert done.returncode == 1
        assert "denied the request: [needs-owner] add the label owner" in done.stderr

    def test_a_warning_and_a_mutation(self, cluster, namespace):
        object = config_map("owner", namespace=namespace)
        assert "Warning: [needs-tier] add the label tier" in cluster.apply(object).stderr
        assert cluster.get(object)["metadata"]["annotations"]["stamp"] == "seen"

    def test_a_namespace_selector_sees_a_namespace_made_just_now(self, cluster, namespace):
        production = cluster.namespace(labels={"judged": "yes", "stage": "production"})
        assert "[needs-pager]" in refusal(cluster, config_map("owner", namespace=production))
        assert not refusal(cluster, config_map("owner", namespace=namespace))

    def test_the_inventory_follows_the_cluster(self, cluster, namespace):
        first, second = (
            config_map("owner", name=name, namespace=namespace, data={"host": "a.example"})
            for name in ("first", "second")
        )
        cluster.create(first)
        assert "first has that host" in eventually(lambda: refusal(cluster, second))
        cluster.delete(first)
        eventually(lambda: not refusal(cluster, second))

    def test_a_reload_and_a_constraint_that_no_webhook_calls(
        self, cluster, namespace, server, folder
    ):
        object = config_map("owner", namespace=namespace)
        assert not refusal(cluster, object)
        reload(server, folder, needs_label("cost"), needs_label("app", kinds=["Secret"]))
        assert "[needs-cost]" in refusal(cluster, object)
        eventually(lambda: any("needs-app" in each for each in server.status().warnings))
        (warning,) = server.status().warnings
        assert "needs-app is never called" in warning
        eventually(lambda: warning in [r["reason"] for r in server.logged("policy is not fully")])
        reload(server, folder)
        assert not refusal(cluster, object)
        eventually(lambda: not server.status().warnings)

    def test_a_revision_waits_until_its_kinds_are_listed(self, cluster, server, folder):
        before = server.status().revision
        write_objects(folder / "bundle", *POLICY, sync("Widget", "example.com"))
        assert "no Widget" in eventually(lambda: server.status().last_error.message)
        assert server.status().revision == before
        schema = {"openAPIV3Schema": {"type": "object"}}
        spec = {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
        cluster.create(manifest(*kind, "widgets.example.com", spec=spec))
        eventually(lambda: server.status().revision != before, "the same bundle to load")
        assert not server.status().HasField("last_error")

    def test_a_renewed_certificate(self, cluster, namespace, server, folder):
        renewed = issue("renewed", cluster.authority, hosts=["127.0.0.1"])
        renewed.write(folder)
        address = "127.0.0.1", int(server.url.rpartition(":")[2])
        eventually(lambda: ssl.get_server_certificate(address) == renewed.pem)
        cluster.restart_api_server()  # so that it connects anew
        assert "[needs-owner]" in refusal(cluster, config_map(namespace=namespace))


def test_reading_an_undeclared_inventory_fails_the_load(cluster, tmp_path):
    bundle = write_objects(tmp_path, UNIQUE_HOST, constraint("UniqueHost", "unique-host"))
    assert "no kind is declared" in fail_to_start(bundle, "--kubeconfig", cluster.kubeconfig)


def test_the_thin_webhook_with_its_upstream_up_and_down(cluster, namespace, tmp_path):
    bundle = write_objects(tmp_path, NEEDS_LABEL, needs_label("owner"))
    upstream = f"127.0.0.1:{free_port()}"
    flags = ["--upstream", upstream, *cluster.tls_flags]
    good, bad = config_map("owner", namespace=namespace), config_map(namespace=namespace)
    with (
        Server(*flags, command="webhook") as closed,
        cluster.webhook(f"{closed.url}/v1/admit", ["configmaps"], **ONLY_LABELLED),
    ):
        for _ in range(2):
            with Server(bundle, "--grpc", upstream):
                eventually(lambda: not refusal(cluster, good), "the reconnection")
                assert "[needs-owner]" in refusal(cluster, bad)
            said = cluster.apply(good, check=False).stderr
            assert f"[regate] the policy service at {upstream} is unreachable" in said
    with (
        Server(*flags, "--fail-open", command="webhook") as lenient,
        cluster.webhook(f"{lenient.url}/v1/admit", ["configmaps"], **ONLY_LABELLED),
    ):
        cluster.apply(bad)
    mark = "test.regate.dev/failed-open"
    eventually(lambda: any(mark in each.get("annotations", ()) for each in cluster.audit_events()))


def test_the_whole_library_in_one_server(cluster, namespace, tmp_path):
    templates = sorted(library_root().rglob("template.yaml"))
    assert len(templates) == 49
    for path in templates:
        folder = tmp_path / path.parent.name
        folder.mkdir()
        shutil.copy(path, folder)
        shutil.copy(min(path.parent.glob("samples/**/constraint*.yaml")), folder)
    container = {"name": "app", "image": "nginx", "securityContext": {"privileged": True}}
    pod = manifest("v1", "Pod", "app", namespace=namespace, spec={"containers": [container]})
    with (
        Server(tmp_path, "--kubeconfig", cluster.kubeconfig, *cluster.tls_flags) as server,
        cluster.webhook(f"{server.url}/v1/admit", ["pods"], **ONLY_LABELLED),
    ):
        said = cluster.apply(pod, check=False).stderr
    assert "[psp-privileged-container]" in said
    assert "[psp-allow-privilege-escalation-container]" in said
    assert "could not be checked" not in said
