"""Writes, proxies and unusual objects, against a real API server."""

import json
import select
import socket
import socketserver
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.rego.values.json_codec import decode_json, encode_json
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.web import in_background, serving

cluster = cluster_fixture()

APPLY = {"query": {"fieldManager": "regate"}, "content_type": "application/apply-patch+yaml"}
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
VERSION = {
    "name": "v1",
    "served": True,
    "storage": True,
    "schema": {"openAPIV3Schema": ANYTHING},
    "subresources": {"status": {}},
}
DEFINITION = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "things.example.com",
    spec={
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": "Thing", "plural": "things"},
        "versions": [VERSION],
    },
)


@pytest.fixture
def client(cluster):
    with closing(ClusterClient.connect(str(cluster.kubeconfig))) as client:
        yield client


@pytest.fixture
def things(cluster, client):
    client.request("PATCH", cluster.path(DEFINITION), body=DEFINITION, **APPLY)
    path = "/apis/example.com/v1/things"
    eventually(lambda: client.find(path))
    return path


def thing(name, spec):
    return manifest("example.com/v1", "Thing", name, spec=spec)


def test_an_object_is_applied_given_a_status_and_deleted(client, things):
    path, merge = f"{things}/a", "application/merge-patch+json"
    applied = client.request("PATCH", path, body=thing("a", {"n": 1}), **APPLY)
    assert [each["manager"] for each in applied["metadata"]["managedFields"]] == ["regate"]
    client.request("PATCH", f"{path}/status", body={"status": {"ok": True}}, content_type=merge)
    assert (client.get(path)["spec"], client.get(path)["status"]) == ({"n": 1}, {"ok": True})
    client.request("DELETE", path)
    assert client.find(path) is None


def test_one_of_many_threads_takes_a_lease(cluster, client):
    lease = manifest("coordination.k8s.io/v1", "Lease", "leader", namespace="default")
    stored, path = (
        client.request("POST", cluster.collection(lease), body=lease),
        cluster.path(lease),
    )

    def take(name):
        try:
            client.request("PUT", path, body=stored | {"spec": {"holderIdentity": name}})
        except ClusterError as error:
            return error.status
        return name

    with ThreadPoolExecutor(8) as threads:
        outcomes = list(threads.map(take, "abcdefgh"))
    assert [each for each in outcomes if each != 409] == [
        client.get(path)["spec"]["holderIdentity"]
    ]


def test_a_forbidden_write_names_the_right(cluster):
    client = ClusterClient.connect(str(cluster.kubeconfigs["user"]))
    with closing(client), pytest.raises(ClusterError, match="right to write") as raised:
        client.request("POST", "/api/v1/namespaces", body=manifest("v1", "Namespace", "a"))
    assert raised.value.status == 403


@pytest.mark.parametrize(
    "spec",
    [b"[0.00001,1e-7]", b"[" * 300 + b"]" * 300, b'"%b"' % (b"x" * 500_000)],
    ids=["numbers", "deep", "gzipped"],
)
def test_an_object_comes_back_as_the_cluster_spells_it(client, things, spec):
    client.request("POST", things, body=thing("b", decode_json(spec, max_depth=300)))
    found = client.get(f"{things}/b")
    client.request("DELETE", f"{things}/b")
    assert encode_json(found["spec"]) == spec


def connect_with(cluster, settings):
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= settings
    return closing(ClusterClient.connect(str(cluster.write("changed", config))))


@contextmanager
def tunnel(port, tls):
    """A proxy that joins every CONNECT to one loopback port. Gives its URL and what it was sent."""
    requests = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            near = tls.wrap_socket(self.request, server_side=True) if tls else self.request
            with near, socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                requests.append(near.recv(2**16).decode())
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while True:
                    source = select.select([near, far], [], [])[0][0]
                    if not (received := source.recv(2**16)):
                        return
                    (far if source is near else near).sendall(received)

    with (
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server,
        in_background(server),
    ):
        yield (
            f"{'https' if tls else 'http'}://a:b@127.0.0.1:{server.server_address[1]}",
            requests,
        )


@pytest.mark.parametrize("is_https", [False, True])
def test_a_proxy_and_a_server_name(cluster, monkeypatch, is_https):
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.ca_file))
    tls = cluster.identity.server_context(cluster.folder) if is_https else None
    with tunnel(int(cluster.url.rpartition(":")[2]), tls) as (url, requests):
        settings = {"server": "https://api.test", "proxy-url": url}
        with connect_with(cluster, settings | {"tls-server-name": "127.0.0.1"}) as client:
            assert client.get("/api")["versions"] == ["v1"]
        with connect_with(cluster, settings) as client:  # noqa: SIM117
            with pytest.raises(ClusterError, match=r"not valid for 'api\.test'"):
                client.get("/api")
    assert requests[0].startswith("CONNECT api.test:443 ")
    assert "Proxy-Authorization: Basic YTpi" in requests[0]


def test_no_token_goes_over_plain_http_or_after_a_redirect(cluster):
    with serving() as server, connect_with(cluster, {"server": server.url("/prefix/")}) as client:
        script = json.dumps({"status": 307, "headers": {"Location": "/next"}})
        with pytest.raises(ClusterError, match="answered 307 Temporary Redirect for /prefix/api"):
            client.get("/api", {"script": script})
    assert ["authorization" in each for each in server.requests] == [False]
