"""Small Gatekeeper objects, and requests to judge by them."""

import json

import yaml

from regate.admission import compile_resources, parse_review
from regate.bundles.resources import parse_resources
from tests.support.requirements import require_shared

ALWAYS = 'violation contains {"msg": "no"} if true'


def template(rules=ALWAYS, *, kind="Check", schema=None, annotations=None, **target):
    crd = {"names": {"kind": kind}}
    if schema:
        crd["validation"] = {"openAPIV3Schema": schema}
    target = target or {"rego": f"package check\n{rules}\n"}
    return {
        "apiVersion": "templates.gatekeeper.sh/v1",
        "kind": "ConstraintTemplate",
        "metadata": {"name": kind.lower(), "annotations": annotations or {}},
        "spec": {
            "crd": {"spec": crd},
            "targets": [{"target": "admission.k8s.gatekeeper.sh", **target}],
        },
    }


def constraint(name="c", *, kind="Check", **spec):
    api_version = "constraints.gatekeeper.sh/v1beta1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def mutator(kind, location, *, name="m", match=None, **parameters):
    spec = {"location": location, "parameters": parameters, "match": match}
    if kind != "AssignMetadata":
        spec["applyTo"] = [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]
    api_version = "mutations.gatekeeper.sh/v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def manifest(kind="Pod", name="web", namespace="shop", *, api="v1", spec=None, **metadata):
    metadata |= {key: text for key, text in (("name", name), ("namespace", namespace)) if text}
    body = {} if spec is None else {"spec": spec}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def namespace(name, **labels):
    return manifest("Namespace", name, None, labels=labels)


def as_yaml(*objects):
    return yaml.safe_dump_all(objects, sort_keys=False, allow_unicode=True)


def load(*objects, **options):
    return compile_resources(parse_resources("p.yaml", as_yaml(*objects).encode()), **options)


def request(obj, operation="CREATE", old=None, **fields):
    if name := (obj or old).get("metadata", {}).get("namespace"):
        fields.setdefault("namespace", name)
    fields |= {"uid": "1", "operation": operation, "object": obj, "oldObject": old}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields}
    return parse_review(json.dumps(review))


def captured(name):
    """A request that a real API server sent."""
    return parse_review(require_shared(f"reviews/{name}.json").read_bytes())
