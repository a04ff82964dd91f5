"""Small Gatekeeper objects and reviews, for tests of the server."""

import yaml

from tests.support.cluster import manifest
from tests.support.server import write_bundle


def template(kind, rules, **metadata):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    crd = {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}}
    source = {"version": "v1", "rego": f"package {kind.lower()}\n{rules}"}
    target = {
        "target": "admission.k8s.gatekeeper.sh",
        "code": [{"engine": "Rego", "source": source}],
    }
    return {
        "apiVersion": "templates.gatekeeper.sh/v1",
        "kind": "ConstraintTemplate",
        "metadata": {"name": kind.lower(), **metadata},
        "spec": {"crd": crd, "targets": [target]},
    }


def constraint(kind, name, kinds=("ConfigMap",), *, match=None, **spec):
    match = {"kinds": [{"apiGroups": [""], "kinds": list(kinds)}], **(match or {})}
    return manifest("constraints.gatekeeper.sh/v1beta1", kind, name, spec={"match": match, **spec})


NEEDS_LABEL = template(
    "NeedsLabel",
    """
violation contains {"msg": sprintf("add the label %s", [label]), "details": {"label": label}} if {
    label := input.parameters.label
    not input.review.object.metadata.labels[label]
}
""",
)
STAMP = manifest(
    "mutations.gatekeeper.sh/v1",
    "AssignMetadata",
    "stamp",
    spec={
        "match": {"kinds": [{"apiGroups": [""], "kinds": ["ConfigMap"]}]},
        "location": "metadata.annotations.stamp",
        "parameters": {"assign": {"value": "seen"}},
    },
)


def needs_label(label, **options):
    return constraint("NeedsLabel", f"needs-{label}", parameters={"label": label}, **options)


def write_objects(folder, *objects):
    """Make these the whole of a bundle, in one step. Returns the folder."""
    write_bundle(folder, {".next": yaml.safe_dump_all(objects)})
    (folder / ".next").replace(folder / "objects.yaml")
    return folder


def config_map(*labels, name="settings", **fields):
    return manifest("v1", "ConfigMap", name, labels=dict.fromkeys(labels, "yes"), **fields)


def review_of(object):
    group, _, version = object["apiVersion"].rpartition("/")
    request = {
        "uid": "review-1",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "operation": "CREATE",
        "namespace": "shop",
        "object": object,
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def image_review_of(*images, **spec):
    spec = {"containers": [{"image": image} for image in images], "namespace": "shop", **spec}
    return {"apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview", "spec": spec}
