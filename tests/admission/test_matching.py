"""`spec.match`. The expectations are Gatekeeper's documented rules."""

from contextlib import nullcontext

import pytest

from regate import RegoError
from tests.support.admission import (
    captured,
    constraint,
    load,
    manifest,
    namespace,
    request,
    template,
)

POD = request(manifest(labels={"app": "web"}), userInfo={"username": "ada", "groups": ["dev"]})
DEPLOYMENT = request(manifest("Deployment", api="apps/v1"))
NODE = request(manifest("Node", "n1", None))
NAMESPACE = request(namespace("new", tier="test"), namespace="new")
GENERATED = request(manifest(name=None, generateName="web-"))
UNLABELLED = request(manifest(), "UPDATE", manifest(labels={"app": "web"}))
DELETED = request(None, "DELETE", manifest(labels={"app": "web"}))
WEB, PROD, TEST = (
    {"matchLabels": labels} for labels in ({"app": "web"}, {"tier": "prod"}, {"tier": "test"})
)


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def judge(match, subject):
    policy = load(template(), constraint(match=match), namespace("shop", tier="prod"))
    return policy.admit(captured(subject) if isinstance(subject, str) else subject)


@pytest.mark.parametrize(
    ("match", "subject", "matches"),
    [
        (None, POD, True),
        ({"kinds": None, "labelSelector": None}, POD, True),
        ({"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}, POD, True),
        ({"kinds": [{"apiGroups": [""], "kinds": ["Deployment"]}]}, DEPLOYMENT, False),
        ({"kinds": [{"kinds": ["Deployment"]}]}, DEPLOYMENT, True),
        ({"kinds": [{"apiGroups": ["apps"], "kinds": ["*"]}]}, POD, False),
        ({"kinds": [{"kinds": ["Job"]}, {"apiGroups": ["*"], "kinds": ["Pod"]}]}, POD, True),
        ({"kinds": [{"kinds": ["Deployment"]}]}, "scale-subresource", False),
        (
            {"kinds": [{"apiGroups": ["autoscaling"], "kinds": ["Scale"]}]},
            "scale-subresource",
            True,
        ),
        ({"kinds": [{"kinds": ["Pod"]}]}, "debug-ephemeral-container", True),
        ({"kinds": [{"kinds": ["PodExecOptions"]}], "scope": "Namespaced"}, "exec-connect", True),
        ({"namespaces": ["elsewhere"]}, "exec-connect", False),
        ({"labelSelector": WEB}, "exec-connect", False),
        ({"name": "p2"}, "delete-collection-without-name", True),
        ({"scope": "Cluster"}, POD, False),
        ({"scope": "Cluster"}, NAMESPACE, True),
        ({"scope": "Namespaced"}, NAMESPACE, False),
        ({"scope": "Namespaced"}, NODE, False),
        ({"name": "we"}, POD, False),
        ({"name": "we*"}, POD, True),
        ({"name": "*eb"}, POD, True),
        ({"name": "*e*"}, POD, True),
        ({"name": "web*"}, GENERATED, True),
        ({"name": "web-"}, GENERATED, False),
        ({"name": "*-"}, GENERATED, False),
        ({"namespaces": ["a", "sh*"]}, POD, True),
        ({"namespaces": ["sh"]}, POD, False),
        ({"namespaces": ["shop"]}, NODE, True),
        ({"namespaces": ["shop"]}, NAMESPACE, False),
        ({"namespaces": ["new"]}, NAMESPACE, True),
        ({"excludedNamespaces": ["*op"]}, POD, False),
        ({"excludedNamespaces": ["*"]}, NODE, True),
        ({"excludedNamespaces": ["new"]}, NAMESPACE, False),
        ({"namespaces": ["shop"], "excludedNamespaces": ["shop"]}, POD, False),
        ({"labelSelector": {}}, NODE, True),
        ({"labelSelector": WEB}, POD, True),
        ({"labelSelector": WEB}, DEPLOYMENT, False),
        ({"labelSelector": WEB}, UNLABELLED, True),
        ({"labelSelector": WEB}, DELETED, True),
        ({"labelSelector": expression("app", "In", "db", "web")}, POD, True),
        ({"labelSelector": expression("app", "NotIn", "web")}, POD, False),
        ({"labelSelector": expression("app", "NotIn", "web")}, NODE, True),
        ({"labelSelector": expression("app", "Exists")}, NODE, False),
        ({"labelSelector": expression("app", "DoesNotExist")}, NODE, True),
        ({"namespaceSelector": PROD}, POD, True),
        ({"namespaceSelector": TEST}, POD, False),
        ({"namespaceSelector": TEST}, NODE, True),
        ({"namespaceSelector": TEST}, NAMESPACE, True),
        ({"namespaceSelector": PROD}, NAMESPACE, False),
        ({"namespaceSelector": expression("kubernetes.io/metadata.name", "In", "shop")}, POD, True),
        ({"source": "Original"}, POD, True),
        ({"source": "Generated"}, POD, False),
        ({"operations": ["UPDATE"]}, POD, False),
        ({"operations": ["UPDATE", "DELETE"]}, DELETED, True),
        ({"exemptUsers": ["ada"]}, POD, False),
        ({"exemptUsers": ["ad", "dev"]}, POD, True),
        ({"exemptGroups": ["ops", "dev"]}, POD, False),
        ({"exemptGroups": ["dev"]}, NODE, True),
        ({"skipTeardown": True}, POD, True),
        ({"skipTeardown": True}, UNLABELLED, True),
        ({"skipTeardown": True}, "delete-foreground", False),
        ({"skipTeardown": True}, "delete-foreground-finalizer-update", False),
        ({"skipTeardown": True}, "delete-custom-finalizer-update", False),
        ({"skipTeardown": True}, "delete-orphan-owner-update", False),
        ({"skipTeardown": True}, "debug-ephemeral-container", True),
    ],
)
def test_match(match, subject, matches):
    assert [each.message for each in judge(match, subject).violations] == ["no"] * matches


@pytest.mark.parametrize(("before", "after"), [(1, 2), (1, True)])
def test_a_terminating_objects_spec_is_still_judged(before, after):
    old, new = (manifest(spec={"x": x}, deletionTimestamp="now") for x in (before, after))
    assert not judge({"skipTeardown": True}, request(new, "UPDATE", old)).allowed


def test_an_unknown_namespace_is_not_taken_for_unlabelled():
    [violation] = judge({"namespaceSelector": PROD}, request(manifest(namespace="lost"))).violations
    assert violation.failure
    assert "'lost'" in violation.message


@pytest.mark.parametrize(
    ("groups", "kinds", "complaint"),
    [
        ([""], ["pods"], "it names no kind"),
        (["v1"], ["Pod"], "it names no API group"),
        (["apps/v1", "core"], ["Deployment"], "it names no API group"),
        (["", "v1"], ["Pod", "pods"], None),
        (["example.com"], ["widget"], None),
    ],
)
def test_kinds_that_could_never_match_fail_the_load(groups, kinds, complaint):
    written = constraint(match={"kinds": [{"apiGroups": groups, "kinds": kinds}]})
    with pytest.raises(RegoError, match=complaint) if complaint else nullcontext():
        assert load(template(), written).constraints
