"""Small admission policies, for tests of what surrounds them: inventory, audit and exports."""

import json

import yaml

from regate.admission import compile_resources
from regate.bundles.resources import Resource
from tests.support.cluster import manifest

REFUSE = 'violation contains {"msg": "refused"} if true'


def template(kind, rego=REFUSE, *, cel=None, needs=(), fresh=False):
    """`needs` lists alternatives, each a list of `(group, version, kind)`."""
    code = [{"engine": "Rego", "source": {"rego": f"package t\n{rego}"}}] if rego else []
    code += [{"engine": "K8sNativeValidation", "source": cel}] if cel else []
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {
        "crd": {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "code": code}],
    }
    made = manifest("templates.gatekeeper.sh/v1", "ConstraintTemplate", kind.lower(), spec=spec)
    listed = [[{"groups": [g], "versions": [v], "kinds": [k]} for g, v, k in one] for one in needs]
    made["metadata"]["annotations"] = {
        "metadata.gatekeeper.sh/requires-sync-data": json.dumps(listed),
        "regate.dev/fresh-inventory": str(fresh).lower(),
    }
    return made


def constraint(kind, name="c", match=None, **spec):
    spec |= {"match": match} if match else {}
    return manifest("constraints.gatekeeper.sh/v1beta1", kind, name, spec=spec)


def kinds(groups, *names, **match):
    """A `match`. `groups` is one group or a list."""
    groups = [groups] if isinstance(groups, str) else groups
    return {"kinds": [{"apiGroups": groups, "kinds": list(names)}], **match}


def config(*synced, **spec):
    """`synced` are `(group, version, kind)`."""
    only = [dict(zip(("group", "version", "kind"), each, strict=True)) for each in synced]
    spec |= {"sync": {"syncOnly": only}}
    return manifest("config.gatekeeper.sh/v1alpha1", "Config", "config", spec=spec)


def policy_of(*objects, **options):
    return compile_resources([Resource(each, "policy.yaml") for each in objects], **options)


def bundle_of(folder, *objects):
    """The path of a bundle that holds these objects."""
    folder.mkdir(exist_ok=True)
    (folder / "policy.yaml").write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return str(folder)
