"""A real `regate serve --controller` on a `Cluster`, and questions about what it has written."""

import json

from tests.support.cluster import eventually
from tests.support.commands import run_regate
from tests.support.control_plane import free_port
from tests.support.server import Server

WEBHOOK_KINDS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")


def install(cluster, definitions=None):
    """Regate's own definitions, by default."""
    definitions = (
        definitions or json.loads(run_regate("export", "crds", "-o", "json").stdout)["items"]
    )
    for each in definitions:
        cluster.create(each)
    eventually(lambda: all(is_true(cluster.get(each), "Established") for each in definitions))


def controller(cluster, *arguments, user="admin", **options):
    flags = ["--controller", "--kubeconfig", cluster.kubeconfigs[user]]
    return Server(*flags, *arguments, **options)


def webhook_flags(cluster, port=None):
    """For a controller that keeps the webhooks pointed at itself."""
    address = f"127.0.0.1:{port or free_port()}"
    return [
        *("--http", address, "--webhook-url", f"https://{address}", "--webhook-timeout", "20s"),
        *("--webhook-ca-cert", cluster.ca_file, *cluster.tls_flags),
    ]


def condition(obj, name):
    conditions = obj.get("status", {}).get("conditions") or ()
    return next((each for each in conditions if each["type"] == name), {})


def is_true(obj, name):
    return condition(obj, name).get("status") == "True"


def status_when(cluster, obj, holds):
    """Its status, once that is of its present generation and `holds`."""

    def current():
        stored = cluster.get(obj)
        status = stored.get("status", {})
        seen = [each["observedGeneration"] for each in status.get("byPod", ())]
        return seen == [stored["metadata"]["generation"]] and holds(status) and status

    return eventually(current, f"the status of {obj['kind']} {obj['metadata']['name']}")


def loaded(cluster, obj):
    return status_when(cluster, obj, lambda status: "errors" not in status["byPod"][0])


def broken(cluster, obj):
    """The message of its error."""
    status = status_when(cluster, obj, lambda status: "errors" in status["byPod"][0])
    return status["byPod"][0]["errors"][0]["message"]


def apply_and_wait(cluster, *objects):
    for each in objects:
        cluster.create(each)
        loaded(cluster, each)


def refusal(cluster, obj):
    """What the API server says against a dry run, or nothing."""
    response = cluster.create(obj, dry_run=True, check=False)
    return "" if response.is_success else response.json()["message"]


def remove_webhooks(cluster):
    cluster.kubectl("delete", ",".join(WEBHOOK_KINDS), "regate", "--ignore-not-found")
    cluster.settle(WEBHOOK_KINDS)
