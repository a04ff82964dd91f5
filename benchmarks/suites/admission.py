"""A Pod judged by the Gatekeeper library's 49 templates, beside OPA's server on the same rules.

The reviews are those that a real API server sent for five kinds of workload, under changing names.
Every constraint judges every Pod, and the library's sample parameters deny each several times.
One connection sends one review at a time.
"""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from benchmarks import library, servers
from benchmarks.load import compare_latency, cpu_note, post
from benchmarks.report import require_agreement
from tests.support.requirements import require_shared
from tests.support.server import write_bundle

ADMIT, DENIALS = "/v1/admit", "/v1/data/admit/denials"
WORKLOADS = ["cronjob", "daemonset", "deployment", "job", "statefulset"]
OTHERS = 1_000


def run(quick):
    samples, reviews = library.samples(), pod_reviews()
    files, inputs = library.regate_files(samples), [{"input": each} for each in reviews]
    with TemporaryDirectory() as name:
        folder = Path(name)
        crowd = {**files, "others.yaml": _other_constraints(samples)}
        rego = library.opa_files(samples)
        with (
            servers.regate(write_bundle(folder / "regate", files)) as regate,
            servers.regate(write_bundle(folder / "crowded", crowd)) as crowded,
            servers.opa(write_bundle(folder / "opa", rego), "--v0-compatible") as opa,
        ):
            want = [
                {f"[{constraint}] {message}" for constraint, message in answer["result"]}
                for answer in opa.post(DENIALS, inputs)
            ]
            for server in (regate, crowded):
                require_agreement(ADMIT, list(map(_denials, server.post(ADMIT, reviews))), want)
            sides = [(regate, ADMIT, reviews), (crowded, ADMIT, reviews), (opa, DENIALS, inputs)]
            rounds = [
                [post(*side, connections=1, seconds=2 if quick else 3) for side in sides]
                for _ in range(1 if quick else 4)
            ]
    ours, ours_crowded, theirs = zip(*rounds, strict=True)
    work, note = f"{len(samples)} templates", f"{median(map(len, want)):.0f} violations a Pod"
    yield compare_latency(work, ours, theirs, "p50", note)
    yield compare_latency(work, ours, theirs, "p99", cpu_note(ours, theirs))
    work = f"with {OTHERS:,} constraints for other kinds"
    note = f"beside Regate without them; {cpu_note(ours_crowded, ours)}"
    yield compare_latency(work, ours_crowded, ours, "p50", note)


def pod_reviews():
    texts = [require_shared(f"reviews/{name}-pod.json").read_text() for name in WORKLOADS]
    reviews = [json.loads(text) for text in texts * 10]
    for number, review in enumerate(reviews):
        request = review["request"]
        request["uid"] = f"{request['uid'][:-4]}{number:04}"
        request["name"] = request["object"]["metadata"]["name"] = f"pod-{number}"
    return reviews


def _other_constraints(samples):
    def constraint(number):
        sample = samples[number % len(samples)].constraint
        match = {"kinds": [{"apiGroups": ["example.com"], "kinds": [f"Kind{number}"]}]}
        spec = {**sample["spec"], "match": match}
        return {**sample, "metadata": {"name": f"other-{number}"}, "spec": spec}

    return yaml.safe_dump_all(map(constraint, range(OTHERS)))


def _denials(review):
    return set(review["response"].get("status", {}).get("message", "").splitlines())
