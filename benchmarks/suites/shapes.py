"""Admitting a pod among 1,000 registered shapes. The peer is Regate with one shape."""

import json
from pathlib import Path
from time import process_time

from benchmarks.report import compare, require_agreement
from regate.admission import Request, compile_resources, shapes
from regate.bundles.resources import Resource

PODS = Path(__file__).parents[2] / "tests/packs/pod_shape/version-1/pods.jsonl"
SERVED = next(line for line in PODS.read_text().splitlines() if "ReplicaSet" in line)
COUNT = 1_000
TENANT = "spec.containers.app.env.TENANT.value=t-[0-9]+"


def _pod(number, variable="TENANT", *, same_image=False):
    pod = json.loads(SERVED)
    app = pod["spec"]["containers"][0]
    app["image"] += "" if same_image else f"-{number}"
    app["env"][0] = {"name": variable, "value": f"t-{number}"}
    return pod


def _own_variable(number):
    name = f"TENANT_{number}"
    return _pod(number, name, same_image=True), [f"spec.containers.app.env.{name}.value"]


# From a shape's number to its pod and what varies in it.
FAMILIES = {
    "nothing varies": lambda number: (_pod(number), []),
    "a tenant's id varies": lambda number: (_pod(number), [TENANT]),
    "each shape varies a path of its own": _own_variable,
    "one shape varies the image, and the others fix it": lambda number: (
        _pod(number),
        [TENANT] if number else ["spec.containers.app.image=other:.*"],
    ),
}


def run(quick):
    for title, make in list(FAMILIES.items())[-1 if quick else 0 :]:
        registrations = [_registration(*make(number)) for number in range(COUNT)]
        policies = [_policy(registrations), _policy(registrations[-1:])]
        request = Request.for_object(make(COUNT - 1)[0])
        require_agreement(title, [each.admit(request).allowed for each in policies], [True, True])
        rounds = [[_microseconds(each, request) for each in policies] for _ in range(15)]
        yield compare(title, "µs", *zip(*rounds, strict=True))


def _registration(pod, varied):
    variations = [shapes.parse_variation(text) for text in varied]
    return shapes.register([Resource(pod, "pod")], variations=variations).constraint


def _policy(registrations):
    merged = shapes.register([Resource(each, "shapes") for each in registrations])
    return compile_resources([Resource(merged.constraint, "shapes")])


def _microseconds(policy, request, repeats=30):
    started = process_time()
    for _ in range(repeats):
        policy.admit(request)
    return (process_time() - started) / repeats * 1e6
