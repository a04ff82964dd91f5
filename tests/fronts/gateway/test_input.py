"""What a policy sees. This one denies everything, with its input as the body."""

import json
import time

import pytest

from regate.v1.envoy.auth_pb2 import CheckRequest, CheckResponse
from regate.v1.envoy.auth_pb2_grpc import AuthorizationStub
from tests.support.checks import PREFIXES, ask, check
from tests.support.gateways import GATEWAYS, demo_api, port_of, running_gateway, send
from tests.support.server import Server, fail_to_start, write_bundle

ECHO = """package envoy.authz
allow := {"allowed": false, "body": json.marshal(input)}
"""
# nginx shows a client no body, but it does pass on this header of a 401.
ECHO_IN_HEADER = """package echo
allow := {
    "allowed": false,
    "http_status": 401,
    "headers": {"www-authenticate": json.marshal(input)},
}
"""
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("p"), {"a.rego": ECHO, "b.rego": ECHO_IN_HEADER})


@pytest.fixture(scope="module")
def server(bundle):
    with Server(bundle) as server:
        yield server


@pytest.fixture(scope="module")
def tolerant(bundle):
    flags = ["--gateway-allow-ambiguous=all", "--no-gateway-parse-body"]
    with Server(bundle, *flags) as server:
        yield server


def seen(answer):
    assert answer.status == 403, answer.body
    return json.loads(answer.body)


def multipart(*parts, end=b"--b--\r\n"):
    field = b"--b\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n"
    return b"".join(field % part for part in parts) + end


def test_attributes_have_the_plugins_form(server):
    request = CheckRequest(
        attributes={
            "source": {
                "address": {"socket_address": {"address": "::1", "port_value": 5, "protocol": 1}},
                "principal": "spiffe://example.com/web",
            },
            "request": {
                "time": {"seconds": 1700000000, "nanos": 5},
                "http": {
                    "size": -1,
                    "raw_body": b"\xff",
                    "header_map": {"headers": [{"key": "a", "raw_value": b"b"}]},
                },
            },
            "context_extensions": {"route": "orders"},
            "route_metadata_context": {},
            "tls_session": {"sni": "example.com"},
        }
    )
    metadata = {"n": 3, "x": 0.5, "list": [None, True, {"s": "é"}]}
    request.attributes.metadata_context.filter_metadata["jwt"].update(metadata)
    body = AuthorizationStub(server.channel).Check(request).denied_response.body
    assert '"n":3,' in body
    assert json.loads(body) == {
        "attributes": {
            "source": {
                "address": {"socketAddress": {"address": "::1", "portValue": 5, "protocol": 1}},
                "principal": "spiffe://example.com/web",
            },
            "request": {
                "time": {"seconds": 1700000000, "nanos": 5},
                "http": {
                    "size": -1,
                    "rawBody": "/w==",
                    "headerMap": {"headers": [{"key": "a", "rawValue": "Yg=="}]},
                },
            },
            "contextExtensions": {"route": "orders"},
            "metadataContext": {"filterMetadata": {"jwt": metadata}},
            "routeMetadataContext": {},
            "tlsSession": {"sni": "example.com"},
        },
        "source_principal": "spiffe://example.com/web",
        "parsed_path": [""],
        "parsed_query": {},
        "parsed_body": None,
        "truncated_body": False,
        "version": {"encoding": "protojson", "ext_authz": "v3"},
    }


@pytest.fixture(scope="module")
def behind_gateways(bundle):
    with Server(bundle, "--gateway-path=data.echo.allow") as server, demo_api() as api:
        yield server, api


@pytest.mark.parametrize("name", GATEWAYS)
def test_real_gateways_give_the_same_input(tmp_path, behind_gateways, name):
    target = "/caf%C3%A9/7?tag=a+b&tag=c&client=10.0.0.1&scheme=https"
    headers = [("X-Tag", "a"), ("x-tag", "b"), ("X-Forwarded-For", "10.0.0.1")]
    headers += [("X-Forwarded-Proto", "https"), ("X-Forwarded-Host", "other.example.com")]
    with running_gateway(name, tmp_path, *behind_gateways) as port:
        echoed = send(port, "PUT", target, headers).headers["www-authenticate"]
    input = json.loads(echoed.encode("latin-1"))
    attributes = input.pop("attributes")
    assert input == {
        "parsed_path": ["café", "7"],
        "parsed_query": {"tag": ["a b", "c"], "client": ["10.0.0.1"], "scheme": ["https"]},
        "parsed_body": None,
        "truncated_body": False,
        "version": {"encoding": "protojson", "ext_authz": "v3"},
    }
    http = attributes["request"]["http"]
    fields = [http[field] for field in ("method", "path", "scheme", "host")]
    assert fields == [http["headers"][f":{h}"] for h in ("method", "path", "scheme", "authority")]
    host = "127.0.0.1" if name == "nginx" else f"127.0.0.1:{port}"
    assert fields == ["PUT", target, "http", host]
    assert http["headers"]["x-tag"] == "a,b"
    assert attributes["source"]["address"]["socketAddress"]["address"] == "127.0.0.1"
    assert attributes["request"]["time"]["seconds"] == pytest.approx(time.time(), abs=600)


@pytest.mark.parametrize(
    ("name", "anchor", "setting"),
    [
        (
            "envoy",
            "failure_mode_allow: false",
            "with_request_body: {max_request_bytes: 16, allow_partial_message: true}",
        ),
        ("traefik", "trustForwardHeader: false", "forwardBody: true"),
    ],
)
def test_a_real_gateway_can_send_the_body(tmp_path, behind_gateways, name, anchor, setting):
    def edit(text):
        line = next(line for line in text.splitlines(keepends=True) if anchor in line)
        return text.replace(line, line + line.replace(anchor, setting))

    def parsed(body):
        reply = send(port, "POST", "/", {"content-type": JSON}, json.dumps(body).encode())
        input = json.loads(reply.headers["www-authenticate"])
        return input["parsed_body"], input["truncated_body"]

    with running_gateway(name, tmp_path, *behind_gateways, edit) as port:
        assert parsed({"n": 1}) == ({"n": 1}, False)
        assert parsed(["x" * 20]) == ((None, True) if name == "envoy" else (["x" * 20], False))
        assert send(port, "POST", "/", {"content-type": JSON}, b"{").status == 400


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize(
    ("target", "path", "query"),
    [
        ("/", [""], {}),
        ("*", ["*"], {}),
        ("/a/b/", ["a", "b", ""], {}),
        ("/a+b/c%20d/é", ["a+b", "c d", "é"], {}),
        ("/.well-known/..a/b../...", [".well-known", "..a", "b..", "..."], {}),
        ("/100%25/%3B%3F", ["100%", ";?"], {}),
        ("/?a&b=&&c=1=2&a=%26", [""], {"a": ["", "&"], "b": [""], "c": ["1=2"]}),
        ("/a?next=//b/../c%2F?d", ["a"], {"next": ["//b/../c/?d"]}),
    ],
)
def test_a_url_is_parsed(server, gateway, target, path, query):
    input = seen(ask(server, gateway, target))
    assert (input["parsed_path"], input["parsed_query"]) == (path, query)
    assert input["attributes"]["request"]["http"]["path"] == target


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize(
    ("target", "kind", "path"),
    [
        ("/a/../b", "dot-segments", ["a", "..", "b"]),
        ("/a/.", "dot-segments", ["a", "."]),
        ("/a/%2E%2e/b", "dot-segments", ["a", "..", "b"]),
        ("/a/%252e%252e/b", "dot-segments", ["a", "%2e%2e", "b"]),
        ("/a/..%3B/b", "dot-segments", ["a", "..;", "b"]),
        ("//ops/keys", "empty-segments", ["ops", "keys"]),
        ("/a//b", "empty-segments", ["a", "", "b"]),
        ("/a%2Fb", "encoded-slashes", ["a", "b"]),
        ("/a%252fb", "encoded-slashes", ["a%2fb"]),
        ("/a%5cb", "encoded-slashes", ["a\\b"]),
        ("/a\\b", "encoded-slashes", ["a\\b"]),
        ("/a;x/b", "semicolons", ["a;x", "b"]),
        ("/a?b=1;c=2", "semicolons", ["a"]),
        ("/a%zz", "bad-escapes", ["a%zz"]),
        ("/a%2", "bad-escapes", ["a%2"]),
        ("/a?b=%", "bad-escapes", ["a"]),
        ("/a%00", "bad-escapes", ["a\0"]),
        ("/%c0%ae", "bad-escapes", ["\ufffd\ufffd"]),
        ("/a#b", "bad-escapes", ["a#b"]),
        ("/a b", "bad-escapes", ["a b"]),
    ],
)
def test_an_ambiguous_url_needs_the_operators_leave(server, tolerant, gateway, target, kind, path):
    refusal = ask(server, gateway, target)
    assert (refusal.allowed, refusal.status) == (False, 400)
    assert f"({kind})" in refusal.body
    assert seen(ask(tolerant, gateway, target))["parsed_path"] == path


def test_leave_for_one_kind_is_not_leave_for_another(bundle):
    with Server(bundle, "--gateway-allow-ambiguous=encoded-slashes") as server:
        assert ask(server, "envoy", "/a%2Fb").status == 403
        for target in ("/a%2F..%2Fb", "/a\\..\\b", "/a%252f..%252fb"):
            assert "(dot-segments)" in ask(server, "envoy", target).body


@pytest.mark.parametrize("target", ["a/b", "http://example.com/a", "/?" + "a&" * 10_000], ids=len)
def test_some_urls_are_always_refused(tolerant, target):
    assert ask(tolerant, "envoy", target).status == 400


@pytest.mark.parametrize("gateway", ["envoy", "traefik"])
@pytest.mark.parametrize(
    ("content_type", "body", "want"),
    [
        (JSON, b'{"id": 18446744073709551617}', {"id": 2**64 + 1}),
        ("Application/JSON; charset=utf-8", '["é"]'.encode(), ["é"]),
        ("application/merge-patch+json", b"{}", {}),
        pytest.param(JSON, json.dumps([1] * 20_000).encode(), [1] * 20_000, id="large"),
        ("application/json-rpc", b"[1]", [1]),
        ("text/plain; t=application/json", b"[1]", [1]),
        ("application/grpc+json", b"\0\0\0\0\2{}", None),
        ("application/grpc-web+json", b"\0\0\0\0\2{}", None),
        ("application/connect+json", b"\0\0\0\0\2{}", None),
        ("application/stream+json", b"{}\n{}\n", None),
        (MULTIPART, multipart((rb'x="\\"; name="role"', b"admin")), {"role": ["admin"]}),
        (MULTIPART, multipart((rb'name="a\[\]\d"', b"1")), {"a[]\\d": ["1"]}),
        (JSON, b"", None),
        ("text/plain", b"{", None),
        (FORM, b"a=1+2&a=%C3%A9&b", {"a": ["1 2", "é"], "b": [""]}),
        (f"{FORM}; x=application/json", b"1", {"1": [""]}),
        (
            MULTIPART,
            multipart(
                (b'name="a"', b"1\r\n\r\n2"),
                (b"name=a", b""),
                ('name="é"; filename="f"\r\nContent-Type: application/json'.encode(), b"[1]"),
            ),
            {"a": ["1\r\n\r\n2", ""], "é": [[1]]},
        ),
    ],
)
def test_a_body_is_parsed(server, gateway, content_type, body, want):
    input = seen(ask(server, gateway, "/", {"content-type": content_type}, body))
    assert (input["parsed_body"], input["truncated_body"]) == (want, False)


@pytest.mark.parametrize("gateway", ["envoy", "traefik"])
@pytest.mark.parametrize(
    ("content_type", "body", "complaint"),
    [
        (JSON, b'{"a": }', "line 1, column 7"),
        (JSON, b"{} {}", "not the JSON"),
        (JSON, b'"\xff"', "not valid UTF-8"),
        (JSON, b"[" * 100_000, "nested more than 256"),
        (f"text/plain; a=b,{JSON}", b"{}", "more than one content type"),
        (FORM, b"a=%zz", "not escaped"),
        (FORM, b"a=1;b=2", "semicolon"),
        ("multipart/form-data", b"x", "no boundary"),
        (f"{MULTIPART}; boundary=c", b"x", "repeated"),
        (MULTIPART, multipart((b"name=a", b"1"), end=b""), "no closing boundary"),
        (MULTIPART, multipart((b"name=a", b"1\n--b\n")), "CRLF"),
        (MULTIPART, multipart((b"name=a; name=b", b"1")), "repeated"),
        (MULTIPART, multipart((b"name*=a; name*1=b", b"1")), "not a valid multipart form"),
        ('multipart/form-data; boundary="\xff"', b"x", "no closing boundary"),
        (MULTIPART, multipart((b"name=<a>", b"1")), "malformed parameters"),
        (MULTIPART, multipart((b"name*0=a; name*2=b", b"1")), "encoded"),
        (MULTIPART, multipart((b"name=a", b"1")).replace(b"form-data", b"inline"), "not form-data"),
        ("application/problem+json", b"{", "not the JSON"),
        (MULTIPART, multipart((b"name*=utf-8''a", b"1")), "encoded"),
        (MULTIPART, multipart((b"name=a\r\nContent-Transfer-Encoding: base64", b"")), "encoding"),
        (MULTIPART, multipart((b"name=a\r\nContent-Disposition: b", b"")), "repeated header"),
        (MULTIPART, multipart(*[(b"name=a", b"")] * 1001), "more than 1,000 parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused(server, tolerant, gateway, content_type, body, complaint):
    refusal = ask(server, gateway, "/", {"content-type": content_type}, body)
    assert (refusal.allowed, refusal.status) == (False, 400)
    assert complaint in refusal.body
    unparsed = seen(ask(tolerant, gateway, "/", {"content-type": content_type}, body))
    assert "parsed_body" not in unparsed


@pytest.mark.parametrize("sign", [{"content-length": "9"}, {"x-envoy-auth-partial-body": "true"}])
@pytest.mark.parametrize("raw", [False, True])
def test_a_body_cut_short_is_not_parsed(server, sign, raw):
    headers = {"content-type": FORM} | sign
    listed = [{"key": name, "raw_value": text.encode()} for name, text in headers.items()]
    fields = {"header_map": {"headers": listed}} if raw else {"headers": headers}
    input = json.loads(check(server, path="/", body="a=1", **fields).denied_response.body)
    assert (input["parsed_body"], input["truncated_body"]) == (None, True)


@pytest.mark.parametrize("gateway", PREFIXES)
def test_a_client_cannot_claim_that_its_body_was_cut_short(server, gateway):
    headers = {"content-type": JSON, "x-envoy-auth-partial-body": "true"}
    input = seen(ask(server, gateway, "/", headers, b'{"admin": true}'))
    assert (input["parsed_body"], input["truncated_body"]) == ({"admin": True}, False)


@pytest.mark.parametrize(("gateway", "other"), [("nginx", "traefik"), ("traefik", "nginx")])
def test_a_route_reads_only_its_own_gateways_headers(server, gateway, other):
    def described(name, method, target):
        return [(f"{PREFIXES[name]}-method", method), (f"{PREFIXES[name]}-uri", target)]

    def answer(headers):
        return send(port_of(server.http_address), "GET", f"/v1/authorize/{gateway}", headers).body

    own, claimed = described(gateway, "DELETE", "/real"), described(other, "GET", "/claimed")
    http = json.loads(answer(claimed + own))["attributes"]["request"]["http"]
    assert (http["method"], http["path"]) == ("DELETE", "/real")
    assert "is missing" in answer(claimed)
    assert "is missing" in answer(claimed + own[:1])
    assert "is repeated" in answer(own + described(gateway, "GET", "/claimed"))


def test_bytes_that_are_no_request_are_denied(server):
    call = server.channel.unary_unary("/envoy.service.auth.v3.Authorization/Check")
    response = CheckResponse.FromString(call(b"\xff"))
    assert (response.status.code, response.denied_response.status.code) == (7, 400)


def test_a_malformed_decision_path_stops_the_server(bundle):
    assert "not a decision path" in fail_to_start(bundle, "--gateway-path=data.a[x]")


@pytest.mark.parametrize("body", [b"<order><it", b""])
@pytest.mark.parametrize("typed", [{"content-type": "application/xml"}, {}])
def test_any_body_that_envoy_cut_short_is_marked(server, typed, body):
    input = seen(ask(server, "envoy", "/", typed | {"x-envoy-auth-partial-body": "true"}, body))
    assert (input["parsed_body"], input["truncated_body"]) == (None, True)


@pytest.mark.parametrize("principal", ["spiffe://example.com/web", ""])
def test_the_callers_identity_is_at_the_top(server, tolerant, principal):
    request = CheckRequest(attributes={"source": {"principal": principal}})
    for each in (server, tolerant):
        input = json.loads(AuthorizationStub(each.channel).Check(request).denied_response.body)
        assert input.get("source_principal") == (principal or None)


def test_the_v2_api_gets_a_denial_that_failure_mode_allow_cannot_admit(server):
    call = server.channel.unary_unary("/envoy.service.auth.v2.Authorization/Check")
    response = CheckResponse.FromString(call(b""))
    assert (response.status.code, response.denied_response.status.code) == (7, 403)
    assert "transport_api_version" in response.status.message


def test_a_policy_that_reads_grpc_bodies_is_warned(tmp_path):
    policy = {"p.rego": "package envoy.authz\nallow if not input.parsed_body.admin"}
    with Server(write_bundle(tmp_path, policy)) as server:
        assert ask(server, "envoy", "/a.B/C", {"content-type": "application/grpc"}, b"x").allowed
        server.wait_for_log("a gRPC body is not parsed")
