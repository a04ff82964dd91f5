"""The FluxTenancy pack: its Rego behind the webhook, and its CEL with Regate stopped."""

import pytest

from tests.support.admission import constraint
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.packs import enforcing, exported, policy_bundle

KINDS = {
    "Alert": ("notification.toolkit", "alerts"),
    "ArtifactGenerator": ("source.extensions", "artifactgenerators"),
    "ExternalArtifact": ("source.toolkit", "externalartifacts"),
    "HelmRelease": ("helm.toolkit", "helmreleases"),
    "ImagePolicy": ("image.toolkit", "imagepolicies"),
    "ImageUpdateAutomation": ("image.toolkit", "imageupdateautomations"),
    "Kustomization": ("kustomize.toolkit", "kustomizations"),
    "Receiver": ("notification.toolkit", "receivers"),
}
VERSIONS = ["v1", "v9beta1"]
THEIRS = {"kind": "GitRepository", "namespace": "bank", "name": "apps"}
SHARED = THEIRS | {"name": "shared"}
SHARED_IMAGES = {"namespace": "bank", "name": "images"}
ACCOUNT = {"serviceAccountName": "deployer"}
ROAMING = {"targetNamespace": "bank", "storageNamespace": "bank", "kubeConfig": {}}
STRICT = {
    "sharedSources": [SHARED, SHARED_IMAGES | {"kind": "ImageRepository"}],
    "confineTargetNamespace": True,
    "confineStorageNamespace": True,
    "forbidKubeConfig": True,
}

# The namespace, the kind, the spec, and how the denial starts. Only `strict` has parameters.
CASES = [
    ("plain", "Kustomization", ACCOUNT | {"sourceRef": {"name": "apps"}}, None),
    ("plain", "Kustomization", ACCOUNT | {"sourceRef": THEIRS | {"namespace": "plain"}}, None),
    ("plain", "Kustomization", ACCOUNT | {"sourceRef": THEIRS | {"namespace": ""}}, None),
    ("plain", "Kustomization", None, "set spec.serviceAccountName"),
    ("plain", "Kustomization", {"serviceAccountName": ""}, "set spec.serviceAccountName"),
    ("plain", "HelmRelease", {"kubeConfig": {}}, "set spec.serviceAccountName"),
    ("plain", "Kustomization", ACCOUNT | {"sourceRef": SHARED}, "spec.sourceRef"),
    ("plain", "Kustomization", ACCOUNT | {"dependsOn": [{"name": "a"}, THEIRS]}, "spec.dependsOn"),
    ("plain", "HelmRelease", ACCOUNT | {"dependsOn": [THEIRS]}, "spec.dependsOn"),
    (
        "plain",
        "HelmRelease",
        ACCOUNT | {"chart": {"spec": {"sourceRef": THEIRS}}},
        "spec.chart.spec",
    ),
    ("plain", "HelmRelease", ACCOUNT | {"chartRef": THEIRS}, "spec.chartRef"),
    ("plain", "HelmRelease", ACCOUNT | {"chart": {}, "values": {"sourceRef": THEIRS}}, None),
    ("plain", "HelmRelease", ACCOUNT | ROAMING, None),
    ("plain", "Alert", {"eventSources": [{"name": "*"}]}, None),
    ("plain", "Alert", {"eventSources": [THEIRS]}, "spec.eventSources"),
    ("plain", "Receiver", {"resources": [THEIRS]}, "spec.resources"),
    ("plain", "ImagePolicy", {"imageRepositoryRef": SHARED_IMAGES}, "spec.imageRepositoryRef"),
    ("plain", "ImageUpdateAutomation", {"sourceRef": THEIRS}, "spec.sourceRef"),
    ("plain", "ExternalArtifact", {"sourceRef": THEIRS}, "spec.sourceRef"),
    ("plain", "ArtifactGenerator", {"sources": [{"name": "a"}] * 999 + [THEIRS]}, "spec.sources"),
    ("plain", "ArtifactGenerator", {"artifacts": [{"namespace": "{app}"}]}, "spec.artifacts"),
    ("strict", "Kustomization", ACCOUNT | {"sourceRef": SHARED, "targetNamespace": "strict"}, None),
    ("strict", "HelmRelease", ACCOUNT | {"chart": {"spec": {"sourceRef": SHARED}}}, None),
    ("strict", "HelmRelease", ACCOUNT | {"chartRef": SHARED}, None),
    ("strict", "ImagePolicy", {"imageRepositoryRef": SHARED_IMAGES}, None),
    ("strict", "ArtifactGenerator", {"sources": [SHARED] * 1000}, None),
    ("strict", "Kustomization", ACCOUNT | {"sourceRef": THEIRS}, "spec.sourceRef"),
    (
        "strict",
        "Kustomization",
        ACCOUNT | {"sourceRef": SHARED | {"kind": "Bucket"}},
        "spec.source",
    ),
    (
        "strict",
        "Kustomization",
        ACCOUNT | {"sourceRef": SHARED | {"namespace": "x"}},
        "spec.source",
    ),
    ("strict", "ImageUpdateAutomation", {"sourceRef": SHARED}, "spec.sourceRef"),
    ("strict", "Receiver", {"resources": [SHARED]}, "spec.resources"),
    ("strict", "Kustomization", ACCOUNT | {"targetNamespace": "bank"}, "spec.targetNamespace"),
    ("strict", "Kustomization", ACCOUNT | {"healthChecks": [THEIRS]}, "spec.healthChecks"),
    ("strict", "HelmRelease", ACCOUNT | {"storageNamespace": "bank"}, "spec.storageNamespace"),
    ("strict", "HelmRelease", ACCOUNT | {"kubeConfig": {}}, "remove spec.kubeConfig"),
    ("flux-system", "Kustomization", {"sourceRef": THEIRS}, None),
]

cluster = cluster_fixture()


def definition(kind):
    group, plural = f"{KINDS[kind][0]}.fluxcd.io", KINDS[kind][1]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"served": True, "schema": schema, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [served | {"name": name, "storage": name == "v1"} for name in VERSIONS],
    }
    name = f"{plural}.{group}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def flux(namespace, kind, spec, *, version="v1", name="case"):
    fields = {} if spec is None else {"spec": spec}
    return manifest(
        f"{KINDS[kind][0]}.fluxcd.io/{version}", kind, name, namespace=namespace, **fields
    )


def denial(response):
    """The pack's own words, without those that the API server puts before them."""
    if response.is_success:
        return None
    return response.json()["message"].split("denied request: ")[-1].split("] ", 1)[-1]


def outcomes(cluster, old):
    """The answer to each case, and to what happens to an object from before the policy."""
    found = {
        (index, version): denial(
            cluster.create(flux(*case[:3], version=version), dry_run=True, check=False)
        )
        for index, case in enumerate(CASES)
        for version in VERSIONS
    }
    change = {"spec": {"path": "./other"}}
    found["changed"] = denial(cluster.patch(old, change, check=False))
    status = ["--subresource=status", "--type=merge", '-p{"status": {"ready": true}}']
    cluster.kubectl("patch", "kustomization", old["metadata"]["name"], "-n", "plain", *status)
    cluster.delete(old)
    found["changed while terminating"] = denial(cluster.patch(old, change, check=False))
    found["released"] = denial(cluster.patch(old, {"metadata": {"finalizers": []}}, check=False))
    return found


@pytest.fixture(scope="module")
def answers(cluster, tmp_path_factory):
    bundle = policy_bundle(
        tmp_path_factory.mktemp("policy"),
        constraint("plain", kind="FluxTenancy", match={"excludedNamespaces": ["flux-*", "strict"]}),
        constraint(
            "strict", kind="FluxTenancy", match={"namespaces": ["strict"]}, parameters=STRICT
        ),
    )
    for name in ("plain", "strict", "flux-system"):
        cluster.namespace(name)
    for kind in KINDS:
        cluster.create(definition(kind))
    old = {
        name: flux("plain", "Kustomization", {"path": "."}, name=name) for name in ("rego", "cel")
    }
    for each in old.values():
        each["metadata"]["finalizers"] = ["finalizers.fluxcd.io/held"]
        eventually(lambda: cluster.create(each, check=False).is_success)  # noqa: B023
    with enforcing(cluster, bundle) as server:
        rego = outcomes(cluster, old["rego"])
    assert server.process.poll() is not None
    with cluster.admission(exported("vap", "--strict", bundle)):
        return {"rego": rego, "cel": outcomes(cluster, old["cel"])}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("index", range(len(CASES)))
def test_rego_and_cel_give_the_same_verdict_in_the_same_words(answers, index, version):
    said, want = answers["rego"][index, version], CASES[index][3]
    assert (said or "").startswith(want) if want else said is None
    assert answers["cel"][index, version] == said


@pytest.mark.parametrize("language", ["rego", "cel"])
def test_an_object_from_before_the_policy_can_be_deleted_but_not_changed(answers, language):
    found = answers[language]
    assert found["changed"].startswith("set spec.serviceAccountName")
    assert found["changed while terminating"] == found["changed"]
    assert found["released"] is None
