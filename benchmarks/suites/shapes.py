"""Admitting a pod among 1,000 registered shapes. The peer is Regate with one shape."""

import json
from collections.abc import Sequence
from pathlib import Path
from time import process_time
from typing import NamedTuple

from benchmarks.report import compare, require_agreement
from regate.admission import Request, compile_resources, shapes
from regate.bundles.resources import Resource

PODS = Path(__file__).parents[2] / "tests/packs/pod_shape/version-1/pods.jsonl"
SERVED = next(line for line in PODS.read_text().splitlines() if "ReplicaSet" in line)
COUNT = 1_000
TENANT = "spec.containers.app.env.TENANT.value=t-[0-9]+"


class Template(NamedTuple):
    pod: dict
    varied: Sequence[str] = ()
    required: Sequence[str] = ()
    only_in: Sequence[str] = ()


def _pod(number, variable="TENANT", *, same_image=False):
    pod = json.loads(SERVED)
    app = pod["spec"]["containers"][0]
    app["image"] += "" if same_image else f"-{number}"
    app["env"][0] = {"name": variable, "value": f"t-{number}"}
    pod["metadata"]["namespace"] = f"team-{number}"
    return pod


def _own_variable(number):
    name = f"TENANT_{number}"
    return Template(_pod(number, name, same_image=True), [f"spec.containers.app.env.{name}.value"])


def _bound(number):
    pod = _pod(number)
    pod["spec"]["containers"][0]["env"][1]["value"] = f"/srv/team-{number}/t-{number}"
    required = [
        "spec.containers.app.env.TENANT.value=(?P<tenant>t-[0-9]+)",
        "spec.containers.app.env.HOME.value=/srv/(?P<namespace>[^/]+)/(?P<tenant>.+)",
    ]
    return Template(pod, required=required)


def _own_pattern(number):
    image = rf"spec.containers.app.image=example\.com/shop:1\.4-{number}(@.+)?"
    return Template(_pod(number), required=[TENANT, image])


# From a shape's number to its template.
FAMILIES = {
    "nothing varies": lambda number: Template(_pod(number)),
    "a tenant's id varies": lambda number: Template(_pod(number), [TENANT]),
    "each shape varies a path of its own": _own_variable,
    "one shape varies the image, and the others fix it": lambda number: Template(
        _pod(number), [TENANT] if number else ["spec.containers.app.image=other:.*"]
    ),
    "--require, and only the namespace differs": lambda number: Template(
        _pod(number, same_image=True), required=[TENANT], only_in=[f"team-{number}"]
    ),
    "--require, and only the image's pattern differs": _own_pattern,
    "--require, with a tenant and the namespace bound": _bound,
}


def run(quick):
    for title, make in list(FAMILIES.items())[-1 if quick else 0 :]:
        registrations = [_registration(*make(number)) for number in range(COUNT)]
        policies = [_policy(registrations), _policy(registrations[-1:])]
        request = Request.for_object(make(COUNT - 1).pod)
        require_agreement(title, [each.admit(request).allowed for each in policies], [True, True])
        rounds = [[_microseconds(each, request) for each in policies] for _ in range(15)]
        yield compare(title, "µs", *zip(*rounds, strict=True))


def _registration(pod, varied, required, only_in):
    variations = [*map(shapes.parse_variation, varied), *map(shapes.parse_requirement, required)]
    resources = [Resource(pod, "pod")]
    return shapes.register(resources, variations=variations, only_in=only_in).constraint


def _policy(registrations):
    merged = shapes.register([Resource(each, "shapes") for each in registrations])
    return compile_resources([Resource(merged.constraint, "shapes")])


def _microseconds(policy, request, repeats=30):
    started = process_time()
    for _ in range(repeats):
        policy.admit(request)
    return (process_time() - started) / repeats * 1e6
