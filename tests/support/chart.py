"""Helm, and a stand-in for the kubelet that runs the chart's container."""

import json
import os
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import yaml

from tests.support.cluster import PATIENCE, manifest
from tests.support.control_plane import free_port
from tests.support.requirements import ROOT, require_program
from tests.support.server import Server

CHART = ROOT / "deploy/helm/regate"
HOME = "regate-system"
# The API server then looks for a Service's endpoints, finds none, and so dials nothing.
NO_SERVICE_NETWORK = ["--enable-aggregator-routing=true"]


def helm(command, *flags, values=None, cluster=None, name="regate", chart=CHART, check=True):
    """The finished process. A release lives in the namespace `<name>-system`."""
    subject = [name] if command in ("uninstall", "rollback") else [name, chart]
    words = [require_program("helm"), command, *subject, "-n", f"{name}-system", *flags]
    env = {"KUBECONFIG": str(cluster.kubeconfig if cluster else os.devnull), "HELM_QPS": "1000"}
    with TemporaryDirectory() as home:
        done = subprocess.run(
            [*map(str, words), *(["-f-"] if values else [])],
            input=json.dumps(values),
            env=env | {"HOME": home},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    assert not (check and done.returncode), done.stderr
    return done


def rendered(*flags, **values):
    """The objects that `helm template` prints."""
    return list(filter(None, yaml.safe_load_all(helm("template", *flags, values=values).stdout)))


def installed(cluster, version, kind, name="regate", namespace=HOME):
    return cluster.get(manifest(version, kind, name, namespace=namespace))


def webhooks(cluster, phase="Validating", name="regate"):
    """By name."""
    kind = f"{phase}WebhookConfiguration"
    found = installed(cluster, "admissionregistration.k8s.io/v1", kind, name) or {}
    return {each["name"]: each for each in found.get("webhooks", ())}


@contextmanager
def running_pod(cluster, name="regate", *, is_called=True):
    """A `Server` with the Deployment's arguments, files and service account.

    Only addresses and paths change. If it `is_called`, a URL stands in for the Service.
    """
    namespace, folder = f"{name}-system", Path(mkdtemp(dir=cluster.folder))
    pod = installed(cluster, "apps/v1", "Deployment", name, namespace)["spec"]["template"]["spec"]
    [container] = pod["containers"]
    token = cluster.kubectl("create", "token", pod["serviceAccountName"], "-n", namespace).stdout
    address = f"127.0.0.1:{free_port()}"
    outside_a_pod = {
        "/tmp/": f"{folder}/",
        "/etc/regate/": f"{folder}/",
        "in-cluster": cluster.write_kubeconfig(name, {"token": token.strip()}),
        ":8443": address,
        ":8282": "127.0.0.1:0",
        ":9191": ":0",
    }
    arguments = container["args"][1:]
    for old, new in outside_a_pod.items():
        arguments = [argument.replace(old, str(new)) for argument in arguments]
    if is_called and "--observe-only" not in arguments:
        arguments.append(f"--webhook-url=https://{address}")
    for volume in pod["volumes"]:
        (mount := folder / volume["name"]).mkdir()
        for file, content in _files_of(cluster, namespace, volume).items():
            (mount / file).write_bytes(content)
    env = {each["name"]: each.get("value", f"{name}-0") for each in container.get("env", ())}
    with Server(*arguments, env=env) as server:
        yield server


def _files_of(cluster, namespace, volume):
    if source := volume.get("configMap"):
        data = installed(cluster, "v1", "ConfigMap", source["name"], namespace)["data"]
        return {file: text.encode() for file, text in data.items()}
    if source := volume.get("secret"):
        data = installed(cluster, "v1", "Secret", source["secretName"], namespace)["data"]
        return {file: b64decode(text) for file, text in data.items()}
    return {}
