"""Providers, for validation and mutation, against a real HTTPS server."""

import pytest

from regate import builtin, make_host
from regate.admission import ProviderSettings, review_response
from regate.rego.errors import RegoError, WouldBlockError
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from tests.support import certificates
from tests.support.admission import (
    as_yaml,
    constraint,
    expansion,
    load,
    load_stored,
    manifest,
    mutator,
    request,
    template,
)
from tests.support.commands import run_regate
from tests.support.providers import pinning, provider, providing
from tests.support.server import Server, write_bundle

ASK = """response := external_data({
    "provider": "tags", "keys": [c.image | some c in input.review.object.spec.containers]})
"""
SHOWS = template(ASK + 'violation contains {"msg": "", "details": response} if true')
# It overlooks `system_error`.
CARELESS = template(ASK + 'violation contains {"msg": e[1]} if some e in response.errors')
IMAGES = "spec.containers[name: *].image"
AUTHORITY = certificates.authority()
FAILURES = {
    "a system error": ((200, {"response": {"systemError": "no registry"}}), "no registry"),
    "a bad status": ((503, {"response": {"idempotent": True}}), "status 503"),
    "a redirect": ((307, ""), "status 307"),
    "no JSON": ((200, "<html>"), "not a ProviderResponse"),
    "other JSON": ((200, {"ok": True}), "not a ProviderResponse"),
    "odd items": ((200, {"response": {"items": [["a", "b"]]}}), "not a ProviderResponse"),
}


@pytest.fixture
def server(tmp_path):
    with providing(tmp_path) as server:
        yield server


def pod(*images):
    containers = [{"name": f"c{index}", "image": each} for index, each in enumerate(images)]
    return manifest(spec={"containers": containers})


def pin(name="m", **fields):
    return mutator(
        "Assign", IMAGES, name=name, assign={"externalData": {"provider": "tags"} | fields}
    )


def images_of(verdict):
    return [each["image"] for each in verdict.object["spec"]["containers"]]


def keys_sent(server):
    return [each["request"]["keys"] for each in server.requests]


def test_the_protocol_and_the_result_are_gatekeepers(server):
    [found] = load(SHOWS, constraint(), server.provider).admit(request(pod("a", "bad"))).violations
    assert server.requests == [
        {
            "apiVersion": "externaldata.gatekeeper.sh/v1beta1",
            "kind": "ProviderRequest",
            "request": {"keys": ["a", "bad"]},
        }
    ]
    assert found.details == {
        "responses": [["a", "a@1"]],
        "errors": [["bad", "unsigned"]],
        "status_code": 200,
        "system_error": "",
    }


def test_only_keys_that_are_not_cached_are_sent(server):
    policy = load(CARELESS, constraint(), server.provider)
    verdicts = [
        policy.admit(request(pod(*each))) for each in (["a"], ["bad", "a"], ["a", "bad"], [])
    ]
    assert [each.message for each in verdicts] == ["", "[c] unsigned", "[c] unsigned", ""]
    assert keys_sent(server) == [["a"], ["bad"]]


@pytest.mark.parametrize("seconds", [0, 1e-9])
def test_with_no_cache_a_review_still_asks_once(server, seconds):
    objects = (CARELESS, constraint("one"), constraint("two"), server.provider)
    policy = load(*objects, providers=ProviderSettings(cache_seconds=seconds))
    assert all(policy.admit(request(pod("a"))).allowed for _ in range(2))
    assert keys_sent(server) == [["a"], ["a"]]


def test_a_changed_provider_is_asked_afresh_by_the_same_template(server):
    host = make_host()
    first = load(CARELESS, constraint(), server.provider, host=host)
    moved = provider(server.url("/v2"), server.authority)
    second = load(CARELESS, constraint(), moved, host=host, previous=first)
    assert second.templates["Check"] is first.templates["Check"]
    assert all(each.admit(request(pod("a"))).allowed for each in (first, second, first))
    assert len(server.requests) == 2


@pytest.mark.parametrize(("answer", "reason"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_never_an_allow(server, answer, reason):
    server.answers = lambda _: answer
    policy = load(CARELESS, constraint(), pin(), server.provider)
    for verdict in (policy.admit(request(pod("a"))), policy.mutate(request(pod("a")))):
        assert "the Provider tags failed" in verdict.message
        assert reason in verdict.message
        assert not verdict.patch


def test_items_that_come_with_a_system_error_are_not_cached(server):
    server.answers = lambda _: (200, {"response": {"items": [{"key": "a"}], "systemError": "x"}})
    policy = load(CARELESS, constraint(), server.provider)
    assert not any(policy.admit(request(pod("a"))).allowed for _ in range(2))


def test_a_template_can_report_a_failure_and_a_constraint_can_ignore_it(server):
    server.answers = lambda _: FAILURES["a system error"][0]
    careful = template(ASK + 'violation contains {"msg": response.system_error} if true')
    assert load(careful, constraint(), server.provider).admit(request(pod("a"))).message == (
        "[c] no registry"
    )
    lenient = load(CARELESS, constraint(failurePolicy="Ignore"), server.provider)
    verdict = lenient.admit(request(pod("a")))
    assert verdict.allowed
    assert "no registry" in verdict.audit_annotations["ignored-failures"]


@pytest.mark.parametrize(
    "question", ['"tags"', '{"provider": "tags"}', '{"provider": "tags", "keys": [1]}']
)
def test_a_malformed_question_fails_the_check(server, question):
    asks = template(f'violation contains {{"msg": "x"}} if external_data({question}).errors[_]')
    verdict = load(asks, constraint(), server.provider).admit(request(pod("a")))
    assert "takes a provider and a list of keys" in verdict.message


def test_a_provider_that_is_not_declared_is_warned_of_and_fails():
    policy = load(CARELESS, constraint(), pin())
    assert ["no Provider" in each.message for each in policy.warnings] == [True, True]
    for verdict in (policy.admit(request(pod("a"))), policy.mutate(request(pod("a")))):
        assert "no Provider named tags" in verdict.message


def test_the_server_must_have_a_certificate_from_the_ca_bundle(server):
    policy = load(CARELESS, constraint(), provider(server.url(), AUTHORITY))
    assert "certificate" in policy.admit(request(pod("a"))).message
    assert not server.requests


@pytest.mark.parametrize("host", [make_host(allowed_hosts=["localhost"]), Host()])
def test_a_provider_is_held_to_the_hosts_that_are_allowed(server, host):
    assert (
        not load(CARELESS, constraint(), server.provider, host=host)
        .admit(request(pod("a")))
        .allowed
    )
    assert not server.requests


def test_a_provider_that_hangs_is_left_in_time(server):
    server.answers = lambda _: None
    quick = provider(server.url(), server.authority, timeout=1)
    verdict = load(CARELESS, constraint(), quick).admit(
        request(pod("a")), None, Options(timeout=60)
    )
    assert "the Provider tags failed" in verdict.message
    # The review's own limit comes first here, and still leaves time to use the default.
    policy = load(pin(failurePolicy="UseDefault", default="d"), server.provider)
    assert images_of(policy.mutate(request(pod("a")), None, Options(timeout=0.5))) == ["d"]


def test_a_review_leaves_the_event_loop_only_if_it_must_wait(server):
    policy, inline = load(CARELESS, constraint(), pin(), server.provider), Options(inline_budget=60)
    for judge in (policy.admit, policy.mutate):
        with pytest.raises(WouldBlockError):
            judge(request(pod("a")), None, inline)
    assert not server.requests
    policy.admit(request(pod("a")))
    assert policy.admit(request(pod("a")), None, inline).allowed


def test_calls_can_be_recorded_and_replayed(server):
    server.answers = lambda keys: pinning(keys) if server.requests[1:] else (500, "")
    recorded = {}

    def answers(policy, around):
        options, asked = Options(around_nondeterministic=around), request(pod("a"))
        judges = (policy.admit, policy.mutate)
        return [review_response(asked, judge(asked, None, options)) for judge in judges]

    objects = (CARELESS, constraint(), pin(), server.provider)
    live = answers(load(*objects), lambda name, _, call: recorded.setdefault(name, call()))
    assert [each["response"]["allowed"] for each in live] == [False, True]
    assert answers(load(*objects, host=Host()), lambda name, *_: recorded[name]) == live


def test_an_operators_own_built_in_of_that_name_still_works():
    @builtin("external_data")
    def own(_question):
        return {"errors": [["a", "mine"]]}

    assert (
        load(CARELESS, constraint(), builtins=[own]).admit(request(pod("a"))).message == "[c] mine"
    )


def test_a_mutator_sends_each_key_once_and_caches_nothing(server):
    policy = load(pin(), server.provider)
    verdict = policy.mutate(request(pod("a", "b", "a")))
    assert images_of(verdict) == ["a@1", "b@1", "a@1"]
    assert not policy.mutate(request(verdict.object)).patch
    policy.mutate(request(pod("a")))
    assert keys_sent(server) == [["a", "b"], ["a@1", "b@1"], ["a"]]


def test_a_provider_is_asked_for_what_the_other_mutators_leave(server):
    def fix(name):
        return mutator("Assign", IMAGES, name=name, assign={"value": "fixed"})

    assert images_of(load(fix("a"), pin(), server.provider).mutate(request(pod("x")))) == [
        "fixed@1"
    ]
    assert images_of(load(pin(), fix("z"), server.provider).mutate(request(pod("x")))) == ["fixed"]
    assert images_of(load(pin(), pin("z"), server.provider).mutate(request(pod("x")))) == ["x@1"]
    assert keys_sent(server) == [["fixed"], ["x"]]


@pytest.mark.parametrize(
    ("fields", "images"),
    [
        ({}, None),
        ({"failurePolicy": "Ignore"}, ["a@1", "bad"]),
        ({"failurePolicy": "UseDefault", "default": "d"}, ["a@1", "d"]),
    ],
)
def test_a_mutator_follows_its_failure_policy(server, fields, images):
    verdict = load(pin(**fields), server.provider).mutate(request(pod("a", "bad")))
    said = "[m] could not be applied: the Provider tags failed: unsigned"
    if images:
        assert images_of(verdict) == images
        assert verdict.audit_annotations == {"ignored-failures": said}
    else:
        assert (verdict.message, verdict.patch) == (said, [])


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ({"items": [{"key": "a", "value": "b"}]}, "not marked idempotent"),
        ({"idempotent": True}, "it gave no value for 'a'"),
        ({"idempotent": True, "items": [{"key": "a", "value": 1}]}, "of type number"),
    ],
)
def test_a_mutator_takes_only_an_idempotent_string(server, response, reason):
    server.answers = lambda _: (200, {"response": response})
    assert reason in load(pin(), server.provider).mutate(request(pod("a"))).message


def test_the_key_can_be_the_users_name_and_no_object_can_forge_it(server):
    source = {"externalData": {"provider": "tags", "dataSource": "Username"}}
    owner = mutator("AssignMetadata", "metadata.annotations.owner", assign=source)
    policy = load(owner, mutator("Assign", "spec.owner", assign=source), server.provider)
    forged = manifest(spec={"owner": "root", "other": {"placeholder": "x"}})
    mutated = policy.mutate(request(forged, userInfo={"username": "ada"})).object
    assert mutated["metadata"]["annotations"] == {"owner": "ada@1"}
    assert mutated["spec"] == {"owner": "ada@1", "other": {"placeholder": "x"}}


def test_a_generated_object_is_mutated_by_a_provider_too(server):
    policy = load(expansion(), pin(), server.provider)
    good, bad = (
        manifest("Deployment", api="apps/v1", spec={"template": pod(e)}) for e in ("a", "bad")
    )
    assert images_of(policy.admit(request(good)).generated["pods"]) == ["a@1"]
    assert policy.admit(request(bad)).message.startswith("[m] [Implied by pods] could not be")


URL = "https://127.0.0.1:1/"
BROKEN = [
    (provider("http://127.0.0.1:1/", AUTHORITY, "odd"), "spec.url"),
    (provider("https://%", AUTHORITY, "odd"), "spec.url"),
    (provider(URL, AUTHORITY, "odd", caBundle=None), "caBundle"),
    (provider(URL, AUTHORITY, "odd", caBundle=""), "spec.caBundle"),
    (provider(URL, AUTHORITY, "odd", caBundle=AUTHORITY.pem), "spec.caBundle"),
    (provider(URL, AUTHORITY, "odd", caBundle="bm8="), "spec.caBundle"),
    (provider(URL, AUTHORITY, "odd", timeout=-1), "spec.timeout"),
    (pin("odd", failurePolicy="UseDefault"), "needs a `default`"),
    (pin("odd", dataSource="Labels"), "dataSource"),
    (
        mutator(
            "AssignMetadata",
            "metadata.labels.a",
            name="odd",
            assign={"externalData": {"provider": "a"}},
        ),
        "must be Username",
    ),
]


@pytest.mark.parametrize(("broken", "complaint"), BROKEN)
def test_a_broken_object_fails_a_bundle_and_is_refused_in_a_cluster(broken, complaint):
    with pytest.raises(RegoError, match=complaint):
        load(broken)
    assert complaint in load_stored().admit(request(broken)).message


def test_a_template_from_a_cluster_can_ask_a_provider_beside_a_broken_one(server):
    policy = load_stored(CARELESS, constraint(), BROKEN[0][0], server.provider)
    assert list(policy.faults) == ["odd"]
    assert [policy.admit(request(pod(each))).message for each in ("a", "bad")] == [
        "",
        "[c] unsigned",
    ]


def test_the_commands_and_the_server_show_a_client_certificate(tmp_path):
    client = certificates.issue("regate", AUTHORITY, hosts=["127.0.0.1"])
    certificate, key = map(str, client.write(tmp_path))
    flags = ("--provider-cert", certificate, "--provider-key", key)
    case = {"object": "pod.yaml", "assertions": [{"message": "unsigned"}]}
    tests = [{"template": "policy/t.yaml", "constraint": "policy/c.yaml", "cases": [case]}]
    with providing(tmp_path, AUTHORITY) as server:
        files = {
            "policy/t.yaml": as_yaml(CARELESS, server.provider),
            "policy/c.yaml": as_yaml(constraint()),
            "ca.crt": AUTHORITY.pem,
            "pod.yaml": as_yaml(pod("bad")),
            "suite.yaml": {
                "apiVersion": "test.gatekeeper.sh/v1alpha1",
                "kind": "Suite",
                "tests": tests,
            },
        }
        write_bundle(tmp_path, files)
        review = ("review", "-p", str(tmp_path / "policy"), str(tmp_path / "pod.yaml"))
        assert "could not be checked" in run_regate(*review).stdout
        assert "[c] unsigned" in run_regate(*review, *flags).stdout
        assert run_regate(*review, *flags[:2]).status == 2
        assert run_regate("verify", str(tmp_path / "suite.yaml"), *flags).status == 0
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        body["request"] = request(pod("bad")).review
        with Server(tmp_path / "policy", "--tls-cert", certificate, "--tls-key", key) as regate:
            answer = regate.http.post("/v1/admit", json=body).json()
    assert answer["response"]["status"]["message"] == "[c] unsigned"
