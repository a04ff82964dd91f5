"""The processes of a Kubernetes control plane, on loopback. Tests use `cluster.Cluster`."""

import secrets
import shutil
import socket
import subprocess

from tests.support.requirements import require_program

CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,"
    "garbagecollector,namespace,serviceaccount,clusterrole-aggregation,pvc-protection"
)
# Where util-linux is installed, a component dies even with a test run that was killed.
_TIED = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []


def free_port():
    """One below the ephemeral range, so that no outgoing connection takes it during a restart."""
    while True:
        port = 20000 + secrets.randbelow(12000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Component:
    """A program that can be started again with the same flags. Of two flags, the later wins."""

    def __init__(self, name, folder, *flags):
        self.name = name
        self.log = folder / f"{name}.log"
        self._command = [*_TIED, require_program(name), *flags]
        self._process = None

    def start(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def assert_running(self):
        assert self._process.poll() is None, f"{self.name} exited:\n{self.log.read_text()[-3000:]}"


def etcd(folder, url):
    peer = f"http://127.0.0.1:{free_port()}"
    return Component(
        "etcd",
        folder,
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        "--heartbeat-interval=20",
        "--election-timeout=100",
    )


def api_server(folder, port, etcd_url, flags):
    return Component(
        "kube-apiserver",
        folder,
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        f"--tls-cert-file={folder}/tls.crt",
        f"--tls-private-key-file={folder}/tls.key",
        f"--client-ca-file={folder}/ca.crt",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--allow-privileged=true",
        "--service-cluster-ip-range=10.96.0.0/24",
        f"--service-account-issuer=https://127.0.0.1:{port}",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
        "--enable-priority-and-fairness=false",
        *flags,
    )


def controller_manager(folder, kubeconfig):
    return Component(
        "kube-controller-manager",
        folder,
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--use-service-account-credentials",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        f"--controllers={CONTROLLERS}",
    )
