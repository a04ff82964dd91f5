"""Regate's CEL beside the API server's."""

from tests.support.cel import ERRORS, OBJECT, TRUE, both_ways, regates_results, results
from tests.support.cluster import cluster_fixture, manifest

cluster = cluster_fixture()

ADMISSION = "admissionregistration.k8s.io/v1"
AT_ONCE = 40  # an answer has room for only so many warnings


def define_samples(cluster):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Sample", "plural": "samples"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    version, kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    cluster.create(manifest(version, kind, "samples.example.com", spec=spec))


def api_servers_results(cluster, expressions):
    batches = {f"p{n}": expressions[n : n + AT_ONCE] for n in range(0, len(expressions), AT_ONCE)}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["samples"]}
    objects, found = [], {}
    for name, batch in batches.items():
        match = {"resourceRules": [rule], "objectSelector": {"matchLabels": {name: ""}}}
        spec = {
            "failurePolicy": "Ignore",
            "matchConstraints": match,
            "validations": both_ways(batch),
        }
        binding = {"policyName": name, "validationActions": ["Warn"]}
        objects.append(manifest(ADMISSION, "ValidatingAdmissionPolicy", name, spec=spec))
        objects.append(manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding))
    with cluster.admission(objects):
        for name, batch in batches.items():
            sample = OBJECT | {"metadata": OBJECT["metadata"] | {"labels": {name: ""}}}
            warnings = cluster.create(sample, dry_run=True).headers.get_list("Warning")
            found |= results(batch, (each.rstrip('"') for each in warnings))
    return found


def test_expressions_have_the_api_servers_results(cluster):
    define_samples(cluster)
    expected = dict.fromkeys(TRUE, True) | dict.fromkeys(ERRORS)
    assert api_servers_results(cluster, [*expected]) == expected
    assert regates_results([*expected]) == expected
