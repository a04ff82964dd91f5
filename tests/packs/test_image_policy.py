from functools import partial

import pytest

from regate import RegoError
from regate.rego.runtime.context import Options
from tests.support import certificates
from tests.support.admission import captured, constraint, manifest, request
from tests.support.packs import MARK, load_pack, pod, verifier
from tests.support.web import refusing_url

load = partial(load_pack, "ImagePolicy")


def images(name="images", failure_policy="Ignore", **parameters):
    return constraint(name, kind="ImagePolicy", failurePolicy=failure_policy, parameters=parameters)


def through_both_webhooks(constraints, candidate):
    """Whether the pod is admitted, and the mark that it then has."""
    policy = load(*constraints)
    mutation = policy.mutate(request(candidate))
    allowed = mutation.allowed and policy.admit(request(mutation.object)).allowed
    return allowed, mutation.object["metadata"]["annotations"].get(MARK) if allowed else None


@pytest.fixture(scope="module")
def service():
    with verifier() as server:
        yield server


@pytest.mark.parametrize("annotations", [{}, {MARK: "true"}, {MARK: "no"}])
@pytest.mark.parametrize(
    ("image", "failure_policy", "want"),
    [
        ("app:1", "Ignore", (True, None)),
        ("app:1", "Fail", (True, None)),
        ("unsigned:1", "Ignore", (False, None)),
        ("errs:1", "Ignore", (True, "true")),
        ("garbles:1", "Ignore", (True, "true")),
        ("errs:1", "Fail", (False, None)),
        ("errs:latest", "Ignore", (False, None)),
    ],
)
def test_verdict_and_mark(service, image, failure_policy, annotations, want):
    rule = images("images", failure_policy, verifierUrl=service.url, deniedTags=["latest"])
    assert through_both_webhooks([rule], pod(image=image, annotations=annotations)) == want


@pytest.mark.parametrize("annotations", [{}, {MARK: "true"}])
@pytest.mark.parametrize("name", ["a", "z"])
@pytest.mark.parametrize("other", ["Fail", "Ignore", "Ignore, verified"])
def test_another_constraint_leaves_a_true_mark(service, other, name, annotations):
    parameters = {"verifierUrl": service.url} if "verified" in other else {}
    with refusing_url() as nobody:
        rules = [images(verifierUrl=nobody), images(name, other.split(",")[0], **parameters)]
        assert through_both_webhooks(rules, pod(annotations=annotations)) == (True, "true")


def test_a_constraint_without_a_verifier_removes_a_forged_mark():
    assert through_both_webhooks([images()], pod(annotations={MARK: "true"})) == (True, None)


def test_a_deadline_before_the_verifiers_timeout(service):
    policy, short = load(images(verifierUrl=service.url)), Options(timeout=1)
    unmarked = request(pod(image="hangs:1"))
    assert "is not marked" in policy.admit(unmarked, options=short).message
    marked = policy.mutate(unmarked, options=short).object
    assert marked["metadata"]["annotations"] == {MARK: "true"}
    assert policy.admit(request(marked), options=short).allowed


def test_a_review_with_no_time_at_all_is_no_outage():
    assert not load(images()).admit(request(pod()), options=Options(timeout=1e-9)).allowed


def test_a_binding_is_judged_whatever_its_labels():
    rule = images()
    rule["spec"]["match"] = {"labelSelector": {"matchLabels": {"app": "web"}}}
    binding = manifest("Binding", annotations={MARK: "false"})
    assert "only Regate sets it" in load(rule).admit(request(binding)).message


def test_verifier_behind_a_private_authority(tmp_path):
    authority = certificates.authority()
    identity = certificates.issue("verifier", authority, hosts=["127.0.0.1"])
    with verifier(identity.server_context(tmp_path)) as service:
        trusting = images(verifierUrl=service.url, verifierCaCert=authority.pem)
        assert through_both_webhooks([trusting], pod()) == (True, None)
        assert through_both_webhooks([images(verifierUrl=service.url)], pod()) == (True, "true")


def test_failure_does_not_show_the_urls_secret(service):
    rule = images("images", "Fail", verifierUrl=f"{service.url}?token=hunter2")
    rule["spec"]["parameters"]["verifierTimeoutSeconds"] = 0.05
    verdict = load(rule).admit(request(pod(image="hangs:1")))
    assert "did not answer" in verdict.message
    assert "hunter2" not in verdict.message


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("deployment-pod", False),
        ("debug-ephemeral-container", False),
        ("deployment", True),
        ("exec-connect", True),
        ("delete-collection-without-name", True),
    ],
)
def test_real_requests(name, allowed):
    verdict = load(images(allowedRepositories=["nowhere.test"])).admit(captured(name))
    assert (verdict.allowed, verdict.ignored) == (allowed, [])


@pytest.mark.parametrize(
    "parameters",
    [
        {"allowedRepositories": []},
        {"allowedRepositories": ["example.com/*"]},
        {"allowedRepositories": ["https://example.com"]},
        {"allowedRepositories": ["example.com/web:1"]},
        {"deniedTags": [":latest"]},
        {"deniedTags": ["dev-*"]},
        {"verifierUrl": "verifier.example.com"},
        {"verifierTimeoutSeconds": 30},
    ],
    ids=str,
)
def test_a_parameter_that_could_never_work_fails_the_load(parameters):
    with pytest.raises(RegoError, match=next(iter(parameters))):
        load(images(**parameters))
