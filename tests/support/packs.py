"""For the shipped packs: pods, a loopback image verifier, and a way to put a bundle in force."""

import json
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from regate.net import make_host
from tests.support.admission import as_yaml, constraint, load, manifest
from tests.support.cluster import eventually
from tests.support.commands import run_regate
from tests.support.server import Server, wait_until, write_bundle
from tests.support.web import in_background

MARK = "alpha.image-policy.k8s.io/failed-open"
_HOST = make_host()


@cache
def _compiled(kind):
    return load(constraint(kind=kind), host=_HOST)


def load_pack(kind, *objects):
    """A policy that compiles its pack only once for all the tests."""
    return load(*objects, host=_HOST, previous=_compiled(kind))


def pod(name="web", namespace="shop", *, image="app:1", annotations=None, **spec):
    spec = {"containers": [{"name": "app", "image": image}], **spec}
    return manifest("Pod", name, namespace, spec=spec, annotations=annotations or {})


def deployment(template):
    labels = {"app": "web"}
    spec = {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
    }
    namespace = template["metadata"]["namespace"]
    return manifest("Deployment", "web", namespace, api="apps/v1", spec=spec)


class _Verifier(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.reviews.append(review)
        names = {each["image"].partition(":")[0] for each in review["spec"]["containers"]}
        if "hangs" in names:
            self.server.stopping.wait()
            return
        allowed = not names & self.server.banned
        status = {"allowed": allowed, "reason": "" if allowed else "it is unsigned"}
        status["auditAnnotations"] = {"scanned": "yes"}
        body = b"<html>" if "garbles" in names else json.dumps({"status": status}).encode()
        with suppress(OSError):
            self.send_response_only(503 if "errs" in names else 200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)


@contextmanager
def verifier(tls=None):
    """It refuses the images named in `banned`, and fails on `hangs`, `errs` and `garbles`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Verifier) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/review"
        server.banned, server.reviews = {"unsigned"}, []
        with in_background(server):
            yield server


def exported(*arguments):
    """The objects that `regate export` prints."""
    outcome = run_regate("export", *map(str, arguments))
    assert outcome.status == 0, outcome.stderr
    return list(yaml.safe_load_all(outcome.stdout))


def policy_bundle(folder, *objects):
    return write_bundle(folder, {"policy.yaml": as_yaml(*objects)})


@contextmanager
def enforcing(cluster, bundle):
    """A running `regate serve`, behind the webhooks that `regate export webhooks` prints."""
    with Server(bundle, "--kubeconfig", cluster.kubeconfig, *cluster.tls_flags) as server:
        wait_until(lambda: server.http.get("/health").is_success, "the inventory")
        webhooks = exported("webhooks", bundle, "--url", server.url, "--ca-file", cluster.ca_file)
        with cluster.admission(webhooks):
            yield server


def audit_annotations(cluster, created):
    """What the API server's audit log holds for the creation of an object."""
    wanted = {key: created["metadata"][key] for key in ("name", "namespace")}.items()
    events = eventually(
        lambda: [
            event
            for event in cluster.audit_events()
            if event["verb"] == "create" and wanted <= event.get("objectRef", {}).items()
        ],
        "the audit log",
    )
    return events[-1]["annotations"]
