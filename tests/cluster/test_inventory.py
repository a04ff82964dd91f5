"""The client, the watcher and the live inventory, against a real API server."""

import json
import os
import pickle
import sys
import threading
from base64 import b64encode
from contextlib import closing, contextmanager
from functools import partial

import httpx
import pytest

from regate.admission import GroupVersionKind, InventoryError, Request
from regate.admission.inventory.reflector import Reflector
from regate.admission.inventory.source import ClusterInventory
from regate.admission.inventory.watcher import ClusterWatcher
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.rego.errors import OverBudgetError, RegoError
from regate.rego.runtime.context import Options
from tests.support import certificates
from tests.support.cluster import PATIENCE, cluster_fixture, eventually, manifest
from tests.support.cluster_policies import config, constraint, policy_of, template

# Secrets come straight from etcd, so that compacting it expires a list of them.
cluster = cluster_fixture(flags=["--watch-cache-sizes=secrets#0"], users={"lister": "none"})

MAPS = GroupVersionKind("", "v1", "ConfigMap")
ROLES = GroupVersionKind("rbac.authorization.k8s.io", "v1", "ClusterRole")
MISSING = GroupVersionKind("example.com", "v1", "Missing")
WAIT = Options(timeout=PATIENCE)
NEEDS_A_MAP = """violation contains {"msg": "no map"} if {
    not data.inventory.namespace[input.review.namespace].v1.ConfigMap.wanted
}"""


@contextmanager
def watching(kubeconfig, client_class=ClusterClient):
    with (
        closing(client_class.connect(str(kubeconfig))) as client,
        ClusterWatcher(client) as watcher,
    ):
        yield watcher


@pytest.fixture
def watcher(cluster):
    with watching(cluster.kubeconfig) as watcher:
        yield watcher


def config_map(name, namespace, **data):
    return manifest("v1", "ConfigMap", name, namespace=namespace, data=data)


def maps_in(inventory, namespace):
    found = inventory.objects(MAPS, namespace=namespace)
    return {each["metadata"]["name"]: each.get("data", {}) for each in found}


def wait_for_maps(source, namespace, wanted):
    eventually(lambda: maps_in(source.current(), namespace) == wanted, wanted)


def can_read(client):
    return client.get("/api/v1/namespaces/default")["kind"] == "Namespace"


def test_a_client_certificate_logs_in_from_files_beside_the_kubeconfig(cluster):
    certificates.issue("CN=ada,O=system:masters", cluster.authority).write(cluster.folder, "ada")
    user = {"client-certificate": "ada.crt", "client-key": "ada.key"}
    with closing(ClusterClient.connect(str(cluster.write_kubeconfig("ada", user)))) as client:
        assert can_read(client)


def test_a_pod_logs_in_with_its_service_account(cluster, monkeypatch):
    monkeypatch.setattr("regate.kube.kubeconfig._SERVICE_ACCOUNT", cluster.folder)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])
    cluster.write("token", cluster.tokens["admin"])
    with closing(ClusterClient.connect("in-cluster")) as client:
        assert can_read(client)


def test_a_token_file_is_followed(cluster):
    cluster.write("rotating", "expired")
    kubeconfig = cluster.write_kubeconfig("rotating", {"tokenFile": "rotating"})
    with closing(ClusterClient.connect(str(kubeconfig))) as client:
        with pytest.raises(ClusterError, match="refused the credentials"):
            can_read(client)
        cluster.write("rotating", cluster.tokens["admin"] + "\r\n")
        assert can_read(client)


@pytest.mark.parametrize(
    ("issued", "runs"),
    [
        pytest.param(["token"], 1, id="kept"),
        pytest.param(["certificate"], 1, id="certificate"),
        pytest.param(["expired", "token"], 2, id="run-again-once-expired"),
        pytest.param(["revoked", "token"], 2, id="run-again-once-refused"),
    ],
)
def test_an_exec_plugin_logs_in(cluster, tmp_path, issued, runs):
    ada = certificates.issue("CN=ada,O=system:masters", cluster.authority)
    token = {"token": cluster.tokens["admin"]}
    statuses = {
        "token": token,
        "certificate": {"clientCertificateData": ada.pem, "clientKeyData": ada.key_pem},
        "expired": token | {"expirationTimestamp": "2020-01-01T00:00:00Z"},
        "revoked": {"token": "revoked"},
    }
    script = (
        "import json, os, sys\n"
        "print(os.environ['KUBERNETES_EXEC_INFO'], file=open(sys.argv[1], 'a'), flush=True)\n"
        "status = json.loads(os.environ['STATUSES'])[len(open(sys.argv[1]).readlines()) - 1]\n"
        "print(json.dumps({'status': status}))"
    )
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", script, str(tmp_path / "runs")],
        "env": [{"name": "STATUSES", "value": json.dumps([statuses[each] for each in issued])}],
    }
    kubeconfig = cluster.write_kubeconfig("plugin", {"exec": plugin})
    with closing(ClusterClient.connect(str(kubeconfig))) as client:
        assert [can_read(client) for _ in range(3)] == [True] * 3
    requests = [json.loads(line) for line in (tmp_path / "runs").read_text().splitlines()]
    assert [each["kind"] for each in requests] == ["ExecCredential"] * runs


def test_a_server_that_another_authority_signed_is_refused(cluster):
    stranger = b64encode(certificates.authority().pem.encode()).decode()
    text = cluster.kubeconfig.read_text().replace(cluster.ca_bundle, stranger)
    with pytest.raises(ClusterError, match="CERTIFICATE_VERIFY_FAILED"):
        can_read(ClusterClient.connect(str(cluster.write("stranger", text))))


@pytest.mark.parametrize("consistent", [True, False])
def test_a_list_that_expires_between_pages(cluster, consistent):
    namespace = cluster.namespace()
    for name in "abc":
        cluster.create(manifest("v1", "Secret", name, namespace=namespace))
    with closing(ClusterClient.connect(str(cluster.kubeconfig))) as client:
        pages = client.pages(
            f"/api/v1/namespaces/{namespace}/secrets", size=1, consistent=consistent
        )
        assert len(next(pages).items) == 1
        later = cluster.create(manifest("v1", "Secret", "d", namespace=namespace)).json()
        compaction = {"revision": later["metadata"]["resourceVersion"], "physical": True}
        url = f"{cluster.etcd_url}/v3/kv/compaction"
        httpx.post(url, json=compaction, trust_env=False, timeout=PATIENCE).raise_for_status()
        if consistent:
            with pytest.raises(ClusterError) as raised:
                next(pages)
            assert raised.value.status == 410
        else:
            assert [each["metadata"]["name"] for page in pages for each in page.items] == [*"bcd"]


def watch_maps(client, namespace, seconds=PATIENCE):
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    return client.watch(path, next(client.pages(path)).version, seconds=int(seconds))


def sees_a_new_map(cluster, namespace, watch):
    cluster.create(config_map("new", namespace))
    return any(event["object"]["metadata"].get("name") == "new" for event in watch.events)


def open_sockets():
    links = (os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd"))
    return {link for link in links if "socket:" in link}


def test_closing_a_client_leaves_a_request_its_socket(cluster):
    namespace, client = cluster.namespace(), ClusterClient.connect(str(cluster.kubeconfig))
    before = open_sockets()
    with watch_maps(client, namespace) as watch:
        assert can_read(client)
        client.close()
        assert sees_a_new_map(cluster, namespace, watch)
    assert open_sockets() <= before


def test_interrupting_a_watch_that_is_over_ends_no_other(cluster):
    namespace = cluster.namespace()
    with (
        closing(ClusterClient.connect(str(cluster.kubeconfig))) as client,
        watch_maps(client, namespace, seconds=1) as over,
    ):
        list(over.events)
        with watch_maps(client, namespace) as watch:
            over.interrupt()
            assert sees_a_new_map(cluster, namespace, watch)


class SmallPages(ClusterClient):
    def pages(self, path, **options):
        return super().pages(path, size=2, **options)


def test_objects_are_listed_in_pages_and_then_followed(cluster):
    namespace = cluster.namespace()
    for name in "abcde":
        cluster.create(config_map(name, namespace))
    with watching(cluster.kubeconfig, SmallPages) as watcher:
        watcher.prepare(policy_of(config(MAPS, ROLES)))
        listed = watcher.inventory.current()
        assert listed.document["cluster"][ROLES.api_version]["ClusterRole"]["view"]["kind"]
        # U+0085 ends a line for Python, and not for the API server.
        cluster.patch(config_map("a", namespace), {"data": {"text": "é\x85"}})
        cluster.delete(config_map("b", namespace))
        cluster.create(config_map("f", namespace))
        wanted = {"a": {"text": "é\x85"}} | {name: {} for name in "cdef"}
        wait_for_maps(watcher.inventory, namespace, wanted)
        assert maps_in(listed, namespace) == {name: {} for name in "abcde"}
        assert watcher.problems() == []
    eventually(lambda: not [t for t in threading.enumerate() if t.name.startswith("regate-watch")])


@pytest.mark.parametrize("step", ["watcher.ClusterInventory.apply", "reflector.is_kept"])
def test_a_thread_that_raises_starts_again_and_loses_nothing(cluster, watcher, monkeypatch, step):
    namespace, faults = cluster.namespace(), []
    watcher.prepare(policy_of(config(MAPS)))

    def fail_once(*_):
        monkeypatch.undo()
        faults.append(step)
        raise RuntimeError("a bug")

    monkeypatch.setattr(f"regate.admission.inventory.{step}", fail_once)
    cluster.create(config_map("a", namespace))
    wait_for_maps(watcher.inventory, namespace, {"a": {}})
    assert faults == [step]
    eventually(lambda: not watcher.problems())


def test_another_inventory_keeps_up_through_pickled_batches(cluster, watcher):
    namespace = cluster.namespace()
    cluster.create(config_map("before", namespace))
    watcher.prepare(policy_of(config(MAPS)))
    copy = ClusterInventory(ClusterClient.connect(str(cluster.kubeconfig)))
    with watcher.subscribed(lambda batch: copy.apply(pickle.loads(pickle.dumps(batch)))):
        assert maps_in(copy.current(), namespace) == {"before": {}}
        watcher.prepare(policy_of(config(MAPS, ROLES)))
        assert list(copy.current().objects(ROLES))
        cluster.delete(config_map("before", namespace))
        cluster.create(config_map("after", namespace))
        wait_for_maps(copy, namespace, {"after": {}})


@pytest.mark.parametrize(
    ("user", "objects", "complaint"),
    [
        ("admin", [config(MISSING)], r"no Missing \(example.com/v1\)"),
        ("admin", [config(("", "v1", "Binding"))], r"no Binding \(v1\) to list and watch"),
        (
            "admin",
            [template("T", NEEDS_A_MAP), constraint("T")],
            "policy.yaml.*no kind is declared",
        ),
        (
            "user",
            [config(MAPS)],
            'ConfigMap .v1.: configmaps is forbidden: User "user" cannot list',
        ),
    ],
)
def test_a_policy_whose_kinds_cannot_be_had_is_refused(cluster, user, objects, complaint):
    with watching(cluster.kubeconfigs[user]) as watcher, pytest.raises(RegoError, match=complaint):
        watcher.prepare(policy_of(*objects))


def test_a_kind_that_may_be_listed_but_not_watched_is_refused_and_the_rest_stays(cluster):
    rule = {"apiGroups": ["*"], "resources": ["configmaps"], "verbs": ["list", "watch"]}
    cluster.grant("lister", [rule, rule | {"resources": ["clusterroles"], "verbs": ["list"]}])
    eventually(
        lambda: cluster.request("GET", "/api/v1/configmaps", user="lister", check=False).is_success
    )
    with watching(cluster.kubeconfigs["lister"]) as watcher:
        watcher.prepare(policy_of(config(MAPS)))
        with pytest.raises(ClusterError, match="cannot watch"):
            watcher.prepare(policy_of(config(ROLES)))
        namespace = cluster.namespace()
        cluster.create(config_map("a", namespace))
        wait_for_maps(watcher.inventory, namespace, {"a": {}})
        assert not list(watcher.inventory.current().objects(ROLES))
        with pytest.raises(InventoryError, match="forbidden"):
            watcher.inventory.namespace(namespace, WAIT)


def test_every_alternative_that_is_served_is_watched_until_it_is_released(cluster, watcher):
    cluster.create(config_map("a", cluster.namespace()))
    watcher.prepare(policy_of(template("T", needs=[[MISSING, MAPS, ROLES]])))
    narrower = policy_of(config(ROLES))
    watcher.prepare(narrower)
    assert list(watcher.inventory.current().objects(MAPS))
    watcher.release(narrower, after=0)
    eventually(lambda: not list(watcher.inventory.current().objects(MAPS)))
    assert list(watcher.inventory.current().objects(ROLES))


def test_a_config_keeps_namespaces_out_until_a_revision_wants_them(cluster, watcher):
    hidden, shown = cluster.namespace("hidden-1"), cluster.namespace()
    cluster.create(config_map("listed", hidden))
    exclusion = {"excludedNamespaces": ["hidden-*"], "processes": ["sync"]}
    watcher.prepare(policy_of(config(MAPS, match=[exclusion])))
    cluster.create(config_map("watched", hidden))
    cluster.create(config_map("watched", shown))
    wait_for_maps(watcher.inventory, shown, {"watched": {}})
    assert maps_in(watcher.inventory.fresh([MAPS], hidden, WAIT), hidden) == {}
    watcher.prepare(policy_of(config(MAPS)))
    assert maps_in(watcher.inventory.current(), hidden) == {"listed": {}, "watched": {}}


def test_a_bundle_seeds_only_what_the_cluster_is_not_asked_for(cluster, watcher):
    stale = manifest("v1", "Namespace", "default", labels={"trusted": "yes"})
    watcher.prepare(policy_of(config_map("seed", "default"), stale))
    assert maps_in(watcher.inventory.current(), "default") == {"seed": {}}
    assert "trusted" not in watcher.inventory.namespace("default", WAIT)["metadata"]["labels"]
    watcher.prepare(policy_of(config_map("seed", "default"), config(MAPS)))
    assert maps_in(watcher.inventory.current(), "default") == {}


@pytest.fixture
def lagging(cluster, watcher):
    """Gives an inventory that has listed a policy's kinds, and hears of no change after that."""
    with closing(ClusterClient.connect(str(cluster.kubeconfig))) as client:

        def listed(policy):
            watcher.prepare(policy)
            source = ClusterInventory(client)
            with watcher.subscribed(source.apply):
                return source

        yield listed


def test_a_namespace_that_the_watch_has_not_brought_is_fetched(cluster, lagging):
    selector = {"namespaceSelector": {"matchLabels": {"team": "a"}}}
    policy = policy_of(template("T"), constraint("T", match=selector))
    source, inline = lagging(policy), Options(inline_budget=PATIENCE, timeout=PATIENCE)
    request = Request.for_object(config_map("a", cluster.namespace(labels={"team": "a"})))
    assert policy.admit(Request.for_object(config_map("a", "default")), source, inline).allowed
    with pytest.raises(OverBudgetError):
        policy.admit(request, source, inline)
    assert policy.admit(request, source, WAIT).message == "[c] refused"
    assert source.namespace("no-such-namespace", WAIT) is None
    with pytest.raises(InventoryError):
        source.namespace("..", WAIT)


@pytest.mark.parametrize("fresh", [True, False])
def test_a_template_can_have_its_kinds_read_afresh_before_a_denial(cluster, lagging, fresh):
    rules = template("T", NEEDS_A_MAP, needs=[[MISSING, MAPS]], fresh=fresh)
    policy, namespace = policy_of(rules, constraint("T")), cluster.namespace()
    source, request = lagging(policy), Request.for_object(config_map("a", namespace))
    assert source.fresh([MAPS], namespace, WAIT) is source.current()
    assert not policy.admit(request, source, WAIT).allowed
    cluster.create(config_map("wanted", namespace))
    assert policy.admit(request, source, WAIT).allowed == fresh


def test_a_restart_and_a_version_that_is_gone_lose_nothing(cluster, monkeypatch):
    quick = partial(Reflector, longest_pause=0.5)
    monkeypatch.setattr("regate.admission.inventory.watcher.Reflector", quick)
    statuses = []

    class FallsBehind(ClusterClient):
        """Once `behind` is set, its next watch asks for a version from before the restart."""

        behind = False

        @contextmanager
        def watch(self, path, version, **options):
            late, self.behind = self.behind, False
            try:
                with super().watch(path, "1" if late else version, **options) as watch:
                    yield watch
            except ClusterError as error:
                statuses.append(error.status)
                raise

    namespace = cluster.namespace()
    cluster.create(config_map("old", namespace))
    cluster.write("lapsing", cluster.tokens["admin"])
    kubeconfig = cluster.write_kubeconfig("lapsing", {"tokenFile": "lapsing"})
    with closing(FallsBehind.connect(str(kubeconfig))) as client, ClusterWatcher(client) as watcher:
        watcher.prepare(policy_of(config(MAPS)))
        # The bad token keeps the watcher away while the objects change.
        cluster.write("lapsing", "expired")
        cluster.stop_api_server()
        assert "cannot reach the API server" in eventually(watcher.problems)[0]
        cluster.start_api_server()
        cluster.delete(config_map("old", namespace))
        cluster.create(config_map("new", namespace))
        assert maps_in(watcher.inventory.current(), namespace) == {"old": {}}
        client.behind = True
        cluster.write("lapsing", cluster.tokens["admin"])
        eventually(lambda: 410 in statuses, "410 Gone")
        cluster.create(config_map("newer", namespace))
        wait_for_maps(watcher.inventory, namespace, {"new": {}, "newer": {}})
        eventually(lambda: not watcher.problems())
