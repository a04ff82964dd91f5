"""Small Gatekeeper objects, and requests to judge by them."""

import json

import yaml

from regate.admission import compile_resources, parse_review
from regate.admission.model.rules import Controlled
from regate.admission.model.stored import StoredResource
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


def expansion(generator="apps/v1/Deployment", generated="/v1/Pod", *, name="pods", **spec):
    """Kinds are written `group/version/kind`."""
    applies = zip(("groups", "versions", "kinds"), generator.split("/"), strict=True)
    spec = {
        "applyTo": [{key: [part] for key, part in applies}],
        "templateSource": "spec.template",
        "generatedGVK": dict(zip(("group", "version", "kind"), generated.split("/"), strict=True)),
    } | spec
    api_version = "expansion.gatekeeper.sh/v1beta1"
    return manifest("ExpansionTemplate", name, None, api=api_version, spec=spec)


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


def load_stored(*objects, **options):
    """As a controller does. Each object's uid is its name, and the first is the oldest."""
    resources = []
    for age, obj in enumerate(objects):
        stamps = {"uid": obj["metadata"]["name"], "creationTimestamp": f"{2000 + age}"}
        resources.append(StoredResource.of(obj | {"metadata": obj["metadata"] | stamps}))
    return compile_resources(resources, controlled=Controlled(), **options)


def request(obj, operation="CREATE", old=None, **fields):
    if name := (obj or old).get("metadata", {}).get("namespace"):
        fields.setdefault("namespace", name)
    fields |= {"uid": "1", "operation": operation, "object": obj, "oldObject": old}
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": fields}
    return parse_review(json.dumps(review))


def captured(name):
    """A request that a real API server sent."""
    return parse_review(require_shared(f"reviews/{name}.json").read_bytes())
