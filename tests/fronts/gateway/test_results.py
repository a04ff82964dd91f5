"""What a gateway is told. This policy answers with whatever a header asks it to."""

import json

import pytest
from google.protobuf.json_format import MessageToDict

from tests.support.checks import ask, check
from tests.support.gateways import GATEWAYS, demo_api, running_gateway, send
from tests.support.server import Server, wait_until, write_bundle

POLICY = """package envoy.authz

headers := input.attributes.request.http.headers

allow := json.unmarshal(headers.result)

allow := value if {
    headers.conflict
    some value in [true, false]
}

allow if {
    span := numbers.range(1, to_number(headers.work))
    count([1 | some a in span; some b in span; a == 3 * b]) > 0
}
"""


def giving(result):
    return {"result": json.dumps(result)}


def allowing(**fields):
    return giving({"allowed": True, **fields})


def denying(**fields):
    return giving({"allowed": False, **fields})


FAILURES = [
    ({"conflict": "1"}, "eval_conflict_error"),
    *((giving(result), "a boolean or an object") for result in (1, "true", None, [True])),
    (giving({}), 'no "allowed"'),
    (giving({"allowed": "true"}), "allowed must be a boolean"),
    (giving({"allowed": 1}), "allowed must be a boolean"),
    (allowing(headers="a"), "headers must be an object"),
    (allowing(headers={"a": 1}), "'a' in headers must be a string"),
    (allowing(headers={"a": "b\r\nx-split: 1"}), "HTTP forbids"),
    (allowing(headers={"a": ["b\n"]}), "HTTP forbids"),
    (allowing(headers={"a: b\r\nx-split": "1"}), "HTTP forbids"),
    (allowing(headers={"": "1"}), "HTTP forbids"),
    (allowing(response_headers_to_add={"a": "\0"}), "HTTP forbids"),
    (denying(headers={"a": "b\r\n\r\nbody"}), "HTTP forbids"),
    (allowing(request_headers_to_remove="a"), "must be an array"),
    (allowing(query_parameters_to_set={"a": None}), "must be a string"),
    (allowing(dynamic_metadata=[]), "dynamic_metadata must be an object"),
    (denying(body={}), "body must be a string"),
    *((denying(http_status=status), "http_status") for status in ("401", 100, 600, True, 401.5)),
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("policy"), {"p.rego": POLICY})


@pytest.fixture(scope="module")
def server(bundle):
    with Server(bundle) as server:
        yield server


@pytest.fixture(scope="module")
def dry_run(bundle):
    with Server(bundle, "--gateway-dry-run") as server:
        yield server


@pytest.fixture(params=GATEWAYS)
def gateway(request):
    return request.param


@pytest.mark.parametrize(
    ("headers", "allowed", "status"),
    [
        (giving(True), True, 200),
        (allowing(http_status=500, unknown=1), True, 200),
        pytest.param({"work": "400"}, True, 200, id="too-slow-to-run-inline"),
        (giving(False), False, 403),
        (denying(), False, 403),
        *((denying(http_status=code), False, code) for code in (200, 204, 302, 401, 429, 451)),
        pytest.param({}, False, 403, id="undefined"),
    ],
    ids=str,
)
def test_a_result_allows_or_denies(server, gateway, headers, allowed, status):
    assert ask(server, gateway, "/", headers)[:2] == (allowed, status)


def test_a_denial_carries_headers_and_a_body(server, gateway):
    headers = [{"set-cookie": ["a=1", "b=2"]}, {"content-type": "text/html"}]
    answer = ask(server, gateway, "/", denying(http_status=401, body="é", headers=headers))
    assert answer.body == "é"
    assert [pair for pair in answer.headers if pair[0] in ("set-cookie", "content-type")] == [
        ("set-cookie", "a=1"),
        ("set-cookie", "b=2"),
        ("content-type", "text/html"),
    ]


@pytest.mark.parametrize(("headers", "cause"), FAILURES, ids=str)
def test_a_failure_denies_and_only_the_log_says_why(server, gateway, headers, cause):
    server.lines.clear()
    answer = ask(server, gateway, "/", headers)
    assert (answer.allowed, answer.status, answer.body) == (False, 403, "")
    assert not {"a", "x-split"} & dict(answer.headers).keys()
    assert cause in server.wait_for_log("a gateway check failed")["error"]


def test_a_timeout_denies(bundle):
    with Server(bundle, "--decision-timeout=50ms") as server:
        for gateway in GATEWAYS:
            assert ask(server, gateway, "/", {"work": "100000"})[:2] == (False, 403)
        assert "time limit" in server.wait_for_log("a gateway check failed")["error"]


def test_envoy_is_told_every_field_of_an_allow(server):
    result = allowing(
        headers={"x-user": "ada"},
        response_headers_to_add={"x-seen": "1"},
        request_headers_to_remove=["cookie"],
        query_parameters_to_set={"tag": ["a", "b"]},
        query_parameters_to_remove=["debug"],
        dynamic_metadata={"tier": {"n": 0.5, "at": 2**60, "tags": [None]}},
    )
    answer = MessageToDict(check(server, path="/", headers=result))
    assert len(answer["dynamicMetadata"].pop("decision_id")) == 36
    assert answer == {
        "status": {},
        "okResponse": {
            "headers": [{"header": {"key": "x-user", "value": "ada"}}],
            "responseHeadersToAdd": [{"header": {"key": "x-seen", "value": "1"}}],
            "headersToRemove": ["cookie"],
            "queryParametersToSet": [{"key": "tag", "value": "a"}, {"key": "tag", "value": "b"}],
            "queryParametersToRemove": ["debug"],
        },
        "dynamicMetadata": {"tier": {"n": 0.5, "at": 2**60, "tags": [None]}},
    }


@pytest.mark.parametrize(("depth", "allowed"), [(31, True), (32, False)])
def test_metadata_too_deep_for_protobuf_denies(server, depth, allowed):
    metadata = json.loads('{"a":' * depth + "1" + "}" * depth)
    assert ask(server, "envoy", "/", allowing(dynamic_metadata=metadata)).allowed is allowed


def test_only_envoy_can_rewrite_the_request(server):
    result = allowing(headers={":path": "/other"})
    assert [ask(server, name, "/", result).allowed for name in GATEWAYS] == [True, False, False]
    assert ask(server, "nginx", "/", allowing(query_parameters_to_remove=["a"])).allowed
    warning = server.wait_for_log("a field of the result is for Envoy only")
    assert warning["field"] == "query_parameters_to_remove"


def test_real_gateways_act_on_a_result(tmp_path, server, gateway):
    with demo_api() as api, running_gateway(gateway, tmp_path, server, api) as port:
        assert send(port, "GET", "/", denying(http_status=429)).status == 429
        assert send(port, "GET", "/", {"conflict": "1"}).status == 403
        assert "path" not in send(port, "GET", "/", denying(http_status=200)).body
        result = allowing(
            response_headers_to_add={"x-seen": "1"},
            query_parameters_to_set={"a": "2"},
            query_parameters_to_remove=["b"],
        )
        reply = send(port, "GET", "/?a=1&b=1", result)
        want = ("/?a=2", "1") if gateway == "envoy" else ("/?a=1&b=1", None)
        assert (json.loads(reply.body)["path"], reply.headers["x-seen"]) == want


@pytest.mark.parametrize(
    ("target", "headers", "status"),
    [
        ("/", denying(http_status=401, headers={"a": "b"}, body="no"), 401),
        ("/", {}, 403),
        ("/", {"conflict": "1"}, 403),
        ("/", giving(7), 403),
        ("/a/../b", giving(True), 400),
    ],
    ids=str,
)
def test_a_dry_run_allows_and_logs_the_denial(dry_run, gateway, target, headers, status):
    dry_run.lines.clear()
    answer = ask(dry_run, gateway, target, headers)
    assert (answer.allowed, answer.body) == (True, "")
    assert "a" not in dict(answer.headers)
    [record] = wait_until(lambda: dry_run.logged("dry run: a denial"))
    assert record["http_status"] == status


def test_a_dry_run_keeps_the_headers_of_an_allow(dry_run, gateway):
    assert ("a", "b") in ask(dry_run, gateway, "/", allowing(headers={"a": "b"})).headers
