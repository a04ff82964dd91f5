"""The controller's audit of a real cluster, under the Gatekeeper library's 49 templates.

Each constraint keeps its sample's kinds and parameters, and judges every namespace. Of ten objects,
eight are Pods, one is a Deployment and one an Ingress. The peer of a time is the same audit of a
tenth of the objects, times ten. The peer of a latency is the same server between audits.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from time import monotonic

import yaml

from benchmarks import library
from benchmarks.load import compare_latency, post
from benchmarks.report import compare, require_agreement
from benchmarks.servers import LOAD_SECONDS, Running
from benchmarks.suites.admission import ADMIT, pod_reviews
from tests.support.admission_bundle import constraint
from tests.support.cluster import Cluster, manifest
from tests.support.controller import controller, install, loaded
from tests.support.server import wait_until

NAMESPACES = 100
MEGABYTES, DELAY = 500, 2  # the targets


def run(quick):
    total, reviews = 5_000 if quick else 50_000, pod_reviews()
    with Cluster() as cluster:
        _apply_policy(cluster)
        yield compare("a change, until it is enforced", "s", _delays(cluster, reviews[0]), [DELAY])
        _fill(cluster, range(total // 10), reviews)
        small, _ = _audit(cluster, total // 10)
        _fill(cluster, range(total // 10, total), reviews)
        seconds, megabytes = _audit(cluster, total)
        yield compare(f"an audit of {total:,} objects", "s", [seconds], [10 * small])
        note = "the server and the audit's process together, beside the target"
        yield compare("peak memory", "MB", [megabytes], [MEGABYTES], note=note)
        during, between = _latencies(cluster, reviews, seconds=1 if quick else 3)
    for percentile in ("p50", "p99"):
        yield compare_latency("admission during an audit", during, between, percentile)


def _apply_policy(cluster):
    install(cluster)
    samples = library.samples()
    with controller(cluster, "--audit-interval", "0s"):
        for each in [yaml.safe_load(sample.template) for sample in samples]:
            cluster.create(each)
            loaded(cluster, each)
        for sample in samples:
            spec = sample.constraint["spec"] | {"match": {"kinds": sample.kinds}}
            cluster.create(sample.constraint | {"spec": spec})
    for number in range(NAMESPACES):
        cluster.namespace(f"team-{number}")


def _delays(cluster, review):
    delays, parameters = [], {"labels": [{"key": "owner"}]}
    with controller(cluster, "--audit-interval", "0s", "--no-events") as server:
        for name in (f"new-{number}" for number in range(10)):
            rule = constraint("K8sRequiredLabels", name, ["Pod"], parameters=parameters)
            started = monotonic()
            cluster.create(rule)
            wait_until(lambda name=name: name in server.http.post(ADMIT, json=review).text)
            delays.append(monotonic() - started)
            cluster.delete(rule)
    return delays


def _fill(cluster, numbers, reviews):
    pods = [each["request"]["object"] for each in reviews]
    with ThreadPoolExecutor(8) as pool:
        for _ in pool.map(lambda n: cluster.create(_object(n, pods[n % len(pods)])), numbers):
            pass


def _object(number, pod):
    name, labels = f"app-{number}", {"app": f"app-{number}"}
    place = {"namespace": f"team-{number // 10 % NAMESPACES}", "labels": labels}
    if number % 10 == 0:
        spec = pod["spec"] | {"restartPolicy": "Always"}
        template = {"metadata": {"labels": labels}, "spec": spec}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        return manifest("apps/v1", "Deployment", name, **place, spec=spec)
    if number % 10 == 1:
        spec = {"rules": [{"host": f"{name}.example.com"}]}
        return manifest("networking.k8s.io/v1", "Ingress", name, **place, spec=spec)
    spec = {k: v for k, v in pod["spec"].items() if not k.startswith("serviceAccount")}
    return manifest("v1", "Pod", name, **place, spec=spec)


def _audit(cluster, count):
    """The seconds of a first audit, which also writes every report, and the peak megabytes."""
    peaks, done = [0], Event()
    with _controller(cluster) as server:

        def sample():
            while not done.wait(0.2):
                with suppress(OSError, TypeError):  # it has just ended
                    peaks.extend(each.megabytes("VmHWM") for each in _audits_of(server))

        Thread(target=sample, daemon=True).start()
        record = server.wait_for_log("audit finished")
        done.set()
        require_agreement("every object is audited", record["objects"] >= count, True)
        return record["seconds"], max(peaks) + Running(server.process.pid).megabytes("VmHWM")


def _latencies(cluster, reviews, seconds):
    with _controller(cluster) as server:
        running, during = Running(server.process.pid, server.http_address), []
        wait_until(lambda: _audits_of(server), "the audit to begin")
        while len(during) < 8 and _audits_of(server):
            during.append(post(running, ADMIT, reviews, connections=1, seconds=seconds))
        server.wait_for_log("audit finished")
        return during, [
            post(running, ADMIT, reviews, connections=1, seconds=seconds) for _ in during
        ]


def _controller(cluster):
    return controller(cluster, "--audit-interval", "1h", "--no-events", patience=LOAD_SECONDS)


def _audits_of(server):
    found = []
    for children in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [Running(int(pid)) for pid in children.read_text().split()]
    return found
