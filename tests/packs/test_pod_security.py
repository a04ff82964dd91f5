from collections import defaultdict
from functools import partial

import pytest

from regate import RegoError
from tests.support.admission import captured, constraint, namespace, request
from tests.support.corpora import read_corpus
from tests.support.packs import load_pack, pod

load = partial(load_pack, "PodSecurity")

LABEL = "pod-security.kubernetes.io/enforce"
CONFIGURATION = {
    "apiVersion": "pod-security.admission.config.k8s.io/v1",
    "kind": "PodSecurityConfiguration",
    "defaults": {"enforce": "baseline", "enforce-version": "latest", "warn": ""},
    "exemptions": {"usernames": [], "runtimeClasses": [], "namespaces": ["kube-system"]},
}


def as_plugin(name):
    plugins = [{"name": name, "configuration": CONFIGURATION}]
    version = "apiserver.config.k8s.io/v1"
    return {"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins}


def test_verdicts_of_the_kubernetes_test_suite():
    by_standard = defaultdict(list)
    for entry in read_corpus("pod-security.jsonl.gz"):
        for case in entry["cases"]:
            by_standard[case["level"], case["version"]].append((entry, case["allowed"]))
    namespaces = [
        namespace(f"{level}-{version}", **{LABEL: level, f"{LABEL}-version": version})
        for level, version in by_standard
    ]
    policy = load(constraint(kind="PodSecurity"), *namespaces)
    wrong, judged = [], 0
    for (level, version), cases in by_standard.items():
        for entry, allowed in cases:
            verdict = policy.admit(request(entry["pod"], namespace=f"{level}-{version}"))
            judged += 1
            if verdict.allowed != allowed or any(each.failure for each in verdict.violations):
                wrong.append((entry["name"], level, version, verdict.message))
    assert (judged, wrong) == (4537, [])


@pytest.mark.parametrize("file", [CONFIGURATION, as_plugin("PodSecurity"), as_plugin("defaults")])
def test_the_api_servers_own_file(file):
    policy = load(file)
    assert policy.admit(request(pod())).allowed
    assert policy.admit(request(pod(namespace="kube-system", hostPID=True))).allowed
    assert policy.admit(request(pod(hostPID=True))).message == (
        '[pod-security] violates PodSecurity "baseline:latest": remove spec.hostPID'
    )


@pytest.mark.parametrize(
    ("name", "allowed", "warned"),
    [
        ("deployment-pod", False, False),
        ("debug-ephemeral-container", False, False),
        ("deployment", True, True),
        ("cronjob", True, True),
        ("statefulset", True, True),
        ("scale-subresource", True, False),
        ("exec-connect", True, False),
        ("delete-foreground", True, False),
    ],
)
def test_real_requests(name, allowed, warned):
    defaults = {"enforce": "restricted", "warn": "restricted"}
    policy = load(constraint(kind="PodSecurity", parameters={"defaults": defaults}))
    verdict = policy.admit(captured(name))
    assert (verdict.allowed, bool(verdict.warnings)) == (allowed, warned)
    assert not any(each.failure for each in verdict.violations)


@pytest.mark.parametrize(
    ("parameters", "field"),
    [
        ({"defaults": {"enforce": "Restricted"}}, "enforce"),
        ({"defaults": {"enforce-version": "1.30"}}, "enforce-version"),
        ({"defaults": {"enforced": "restricted"}}, "enforced"),
        ({"exemptions": {"usernames": [""]}}, "usernames"),
    ],
)
def test_a_typo_fails_the_load(parameters, field):
    with pytest.raises(RegoError, match=field):
        load(constraint(kind="PodSecurity", parameters=parameters))
