"""A real etcd and kube-apiserver on loopback. It takes seconds to start, so share one:

    cluster = cluster_fixture(controllers=True)  # at the top of a test module

    def test_denial(cluster, tmp_path):
        namespace = cluster.namespace(labels={"team": "a"})
        with Server(bundle, "--kubeconfig", cluster.kubeconfig, *cluster.tls_flags) as server:
            with cluster.webhook(f"https://{server.addresses['http']}/v1/admit", ["pods"]):
                assert "denied" in cluster.apply(pod, "-n", namespace, check=False).stderr

There is no kubelet and no scheduler: pods stay Pending.
"""

import itertools
import json
import secrets
import subprocess
import tempfile
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support import certificates, control_plane
from tests.support.requirements import require_program
from tests.support.server import wait_until

PATIENCE = 120  # seconds; only a failing test waits this long
# `user` is authenticated and may do nothing until `Cluster.grant` says so.
USERS = {"admin": "system:masters", "user": "developers", "system:kube-controller-manager": "none"}
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["create", "update", "patch", "delete"]}],
}


def cluster_fixture(scope="module", **options):
    """A fixture that yields a started `Cluster(**options)`."""

    @pytest.fixture(scope=scope)
    def fixture():
        with Cluster(**options) as cluster:
            yield cluster

    return fixture


def eventually(condition, what="the condition"):
    """The first true value of `condition()`, asked at a pace that spares the API server."""
    return wait_until(condition, what, PATIENCE, pause=0.05)


def manifest(api_version, kind, name, *, namespace=None, labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


class Cluster:
    """Once constructed it has its `folder`, `authority` and `tls_flags`; once entered, it serves.

    `flags` go to the API server, and may be appended to before entering. `users` adds
    `{name: group}`. With `audit`, `audit_events()` has every write.
    """

    def __init__(self, *, controllers=False, audit=False, flags=(), users=None):
        for program in ("etcd", "kube-apiserver", "kubectl"):
            require_program(program)
        self._controllers = controllers
        self._serial = itertools.count(1)
        self._resources = {}
        self._cleanup = ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._port = control_plane.free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.flags = list(flags)
        self._write_certificates()
        self._write_users(USERS | (users or {}))
        if audit:
            policy = self.write("audit-policy.json", AUDIT_POLICY)
            self.flags += [f"--audit-policy-file={policy}", f"--audit-log-path={self.folder}/audit"]

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def stop_api_server(self):
        self._api_server.stop()

    def start_api_server(self):
        self._api_server.start()
        eventually(self._is_ready, "the API server")

    def restart_api_server(self):
        self.stop_api_server()
        self.start_api_server()

    def write(self, name, content):
        """Write text as it is and anything else as JSON. Returns the path."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def write_kubeconfig(self, name, credentials, *, server=None):
        """`credentials` is a kubeconfig's `user`, such as `{"token": ...}`."""
        target = {"server": server or self.url, "certificate-authority-data": self.ca_bundle}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": target}],
            "users": [{"name": "test", "user": credentials}],
        }
        return self.write(f"{name}.kubeconfig", config)

    def kubectl(self, *arguments, input=None, user="admin", check=True):
        """The finished process, with `stdout` and `stderr` as text."""
        common = [f"--kubeconfig={self.kubeconfigs[user]}", f"--cache-dir={self.folder}/cache"]
        command = ["kubectl", *common, *map(str, arguments)]
        done = subprocess.run(
            command, input=input or "", capture_output=True, text=True, timeout=PATIENCE
        )
        assert not (check and done.returncode), done.stderr
        return done

    def apply(self, manifests, *arguments, **options):
        """`kubectl apply` of YAML text, an object or a list of objects."""
        if isinstance(manifests, list):
            manifests = {"apiVersion": "v1", "kind": "List", "items": manifests}
        text = manifests if isinstance(manifests, str) else json.dumps(manifests)
        return self.kubectl("apply", "--validate=false", "-f-", *arguments, input=text, **options)

    def request(self, method, path, *, user="admin", check=True, headers=None, **options):
        """An `httpx.Response`. This and the calls below are many times quicker than kubectl."""
        headers = {"Authorization": f"Bearer {self.tokens[user]}", **(headers or {})}
        response = self._http.request(method, path, headers=headers, **options)
        assert response.is_success or not check, response.text
        return response

    def create(self, object, *, dry_run=False, **options):
        params = {"dryRun": "All"} if dry_run else {}
        return self.request("POST", self.collection(object), json=object, params=params, **options)

    def get(self, object):
        """What the API server now holds under this object's name, or None."""
        response = self.request("GET", self.path(object), check=False)
        return None if response.status_code == 404 else response.raise_for_status().json()

    def patch(self, object, changes, **options):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.request("PATCH", self.path(object), json=changes, headers=headers, **options)

    def delete(self, object, **options):
        return self.request("DELETE", self.path(object), **options)

    def path(self, object):
        return f"{self.collection(object)}/{object['metadata']['name']}"

    def serves(self, object):
        return self._discover(_root(object), object["kind"]) is not None

    def collection(self, object):
        root, kind = _root(object), object["kind"]
        resource = eventually(lambda: self._discover(root, kind), f"the kind {kind}")
        if resource["namespaced"]:
            root += f"/namespaces/{object['metadata'].get('namespace', 'default')}"
        return f"{root}/{resource['name']}"

    def namespace(self, name=None, *, labels=None):
        """The name of a new namespace that is ready for pods."""
        name = name or f"test-{next(self._serial)}"
        self.create(manifest("v1", "Namespace", name, labels=labels))
        self._add_service_account(name)
        return name

    def grant(self, user, rules):
        """Give a user these RBAC rules in the whole cluster. The authorizer sees them shortly."""
        name, version = f"grant-{next(self._serial)}", "rbac.authorization.k8s.io/v1"
        self.create(manifest(version, "ClusterRole", name, rules=rules))
        role, subjects = {"kind": "ClusterRole", "name": name}, [{"kind": "User", "name": user}]
        self.create(manifest(version, "ClusterRoleBinding", name, roleRef=role, subjects=subjects))

    def audit_events(self):
        lines = (self.folder / "audit").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    @contextmanager
    def webhook(self, url, resources, *, mutating=False, operations=("CREATE", "UPDATE"), **fields):
        """A live webhook named `test.regate.dev` for resources of any group, removed afterwards.

        `fields` are the webhook's own, such as `failurePolicy` or `namespaceSelector`.
        """
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": list(operations)}
        hook = _webhook("test.regate.dev", {"url": url, "caBundle": self.ca_bundle})
        hook |= {"rules": [rule | {"resources": list(resources)}], "timeoutSeconds": 20, **fields}
        with self.admission([_configuration(f"test-{next(self._serial)}", hook, mutating)]):
            yield

    @contextmanager
    def admission(self, objects):
        """Webhook configurations, or admission policies and bindings, in force for the block."""
        created = []
        try:
            for object in objects:
                self.create(object)
                created.append(object)
            self.settle({object["kind"] for object in created})
            yield
        finally:
            for object in created:
                self.delete(object)
            self.settle({object["kind"] for object in created})

    def settle(self, kinds):
        """Wait until the API server acts on every change so far to these kinds of admission object.

        It learns of them in order, so a canary that is added last is the last to take effect.
        """
        for kind in {kind.removesuffix("Binding") for kind in kinds}:
            name = f"canary-{next(self._serial)}.regate.dev"
            probe = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", name, labels={name: ""})
            canary = _canary(kind, name)
            for object in canary:
                self.create(object)
            eventually(lambda: self._is_refused_by_canary(probe), f"{kind}s to load")  # noqa: B023
            for object in canary:
                self.delete(object)

    def _is_refused_by_canary(self, probe):
        response = self.create(probe, dry_run=True, check=False)
        name = probe["metadata"]["name"]
        return any(text in response.text for text in (f'webhook \\"{name}', f"Policy '{name}'"))

    def _write_certificates(self):
        self.authority = certificates.authority()
        self.ca_file = self.write("ca.crt", self.authority.pem)
        self.ca_bundle = b64encode(self.authority.pem.encode()).decode()
        self.identity = certificates.issue("loopback", self.authority, hosts=["127.0.0.1"])
        certificate, key = self.identity.write(self.folder)
        self.tls_flags = ["--tls-cert", str(certificate), "--tls-key", str(key)]
        self.write("accounts.key", certificates.private_pem(certificates.new_key("RSA")))

    def _write_users(self, groups):
        self.tokens = {name: secrets.token_hex(16) for name in groups}
        rows = (f'{self.tokens[name]},{name},{name},"{group}"\n' for name, group in groups.items())
        self.write("tokens.csv", "".join(rows))
        self.kubeconfigs = {
            name: self.write_kubeconfig(name.replace(":", "-"), {"token": token})
            for name, token in self.tokens.items()
        }
        self.kubeconfig = self.kubeconfigs["admin"]

    def _start(self):
        trust = certificates.client_context(self.authority.pem)
        client = httpx.Client(base_url=self.url, verify=trust, trust_env=False, timeout=PATIENCE)
        self._http = self._cleanup.enter_context(client)
        self.etcd_url = etcd_url = f"http://127.0.0.1:{control_plane.free_port()}"
        self._etcd = self._run(control_plane.etcd(self.folder, etcd_url))
        api_server = control_plane.api_server(self.folder, self._port, etcd_url, self.flags)
        self._api_server = self._run(api_server)
        eventually(self._is_ready, "the API server")
        if self._controllers:
            kubeconfig = self.kubeconfigs["system:kube-controller-manager"]
            self._run(control_plane.controller_manager(self.folder, kubeconfig))
        eventually(lambda: self.get(manifest("v1", "Namespace", "default")), "namespaces")
        self._add_service_account("default")

    def _run(self, component):
        self._cleanup.callback(component.stop)
        component.start()
        return component

    def _is_ready(self):
        self._etcd.assert_running()
        self._api_server.assert_running()
        try:
            return self.request("GET", "/readyz", check=False).is_success
        except httpx.TransportError:
            return False

    def _discover(self, root, kind):
        if (root, kind) not in self._resources:
            response = self.request("GET", root, check=False)
            for resource in response.json()["resources"] if response.is_success else ():
                if "/" not in resource["name"]:
                    self._resources[root, resource["kind"]] = resource
        return self._resources.get((root, kind))

    def _add_service_account(self, namespace):
        account = manifest("v1", "ServiceAccount", "default", namespace=namespace)
        if self._controllers:
            eventually(lambda: self.get(account), "the controller manager")
        else:
            self.create(account)


def _root(object):
    version = object["apiVersion"]
    return f"/apis/{version}" if "/" in version else f"/api/{version}"


def _webhook(name, client_config):
    return {
        "name": name,
        "clientConfig": client_config,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


def _configuration(name, webhook, mutating):
    kind = f"{'Mutating' if mutating else 'Validating'}WebhookConfiguration"
    return manifest("admissionregistration.k8s.io/v1", kind, name, webhooks=[webhook])


def _canary(kind, name):
    """Admission objects that refuse a ClusterRole with the label `name`, and nothing else."""
    selector = {"objectSelector": {"matchLabels": {name: ""}}}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    rules = [rule | {"resources": ["clusterroles"]}]
    if kind.endswith("WebhookConfiguration"):
        hook = _webhook(name, {"service": {"namespace": "default", "name": "no-such-service"}})
        return [_configuration(name, hook | selector | {"rules": rules}, "Mutating" in kind)]
    policy = {
        "matchConstraints": {"resourceRules": rules, **selector},
        "validations": [{"expression": "false"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    version = "admissionregistration.k8s.io/v1"
    return [
        manifest(version, kind, name, spec=policy),
        manifest(version, f"{kind}Binding", name, spec=binding),
    ]
