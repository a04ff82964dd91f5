"""`http.send` and the real `opa` ask the same servers."""

from urllib.parse import quote

import pytest

from regate.rego.values import string_bytes
from tests.support.certificates import authority, issue
from tests.support.judged_calls import assert_same_as_opa, call, opa_outcomes, regate_outcome
from tests.support.opa import call_text, evaluate_expressions
from tests.support.web import refusing_url, serving


@pytest.fixture
def server():
    with serving() as running:
        yield running


def sends(url, variations):
    return [("http.send", {"method": "get", "url": url} | each) for each in variations]


def test_what_is_sent(server):
    headers = [{"x-a_b": " é\t", "X-B": ""}, {"host": "other.test"}, {"Content-Length": "9"}]
    headers += [{"Accept-Encoding": "br"}, {"Range": "bytes=0-"}, {"x-a": "1", "X-A": "1"}, {}]
    paths = ["", "?a=1", "/a b/é", "/a%2Fb/../c//", "/?", "/#part", "/a|b?c=[d]&e=%20"]
    with_user = server.url(host="us%20er:p%40ss@127.0.0.1")
    outcomes = assert_same_as_opa(
        sends(
            server.url(),
            [
                *({"method": name} for name in ("", "post", "PUT", "delete", "purge", "head")),
                *({"headers": each} for each in headers),
                *({"url": server.url(path)} for path in paths),
                {"method": "post", "body": {"b": frozenset({2, 1}), "a": "<é>", 1: None}},
                {"method": "post", "body": None},
                {"body": "text", "raw_body": '"quoted"'},
                {"body": 1, "raw_body": ""},
                {"url": with_user},
                {"url": with_user, "headers": {"authorization": "mine"}},
                *({"timeout": each} for each in ("1m", 0, -1, "60000000000", 6 * 10**10)),
                {"enable_redirect": 1, "caching_mode": "other", "cache": True},
            ],
        )
    )
    assert {outcome[0] for outcome in outcomes.values()} == {"value"}


def test_what_is_received(server):
    types = ["application/json; charset=utf-8", "Application/JSON", "application/problem+json"]
    types += ["application/jsonl", "text/json", "application/yaml", "application/x-yaml", ""]
    scripts = [
        {"headers": {"Content-Type": kind}, "body": body}
        for kind in types
        for body in ('{"a": 1.50}', "a: [b]", "", "{")
    ]
    scripts += [{"status": status} for status in (204, 302, 404, 500)]
    scripts += [{"status": 299, "reason": "Quite Fine"}, {"missing_bytes": 1}]
    scripts += [{"gzip": True}, {"chunked": True}, {"gzip": True, "chunked": True}]
    scripts += [{"headers": {"X-A": ["1", "2"], "Connection": "close", "Pragma": "no-cache"}}]
    scripts += [{"headers": {"Content-Encoding": "gzip"}, "body": "not packed"}]
    variations = [{"url": server.url(**script)} for script in scripts]
    for forced in ("force_json_decode", "force_yaml_decode"):
        variations += [
            {"url": server.url(headers={}, body=body), forced: True} for body in ("[1]", "a: b")
        ]
    assert_same_as_opa(sends("", variations))


def test_untidy_bodies(server):
    bodies = ['{"a": "Jos\xe9"}', '{"a": 1} ok', ' {"a": 1}\n{"b": 2}', "12ab", "[1]\xff", "[NaN]"]
    bodies += ['\xef\xbb\xbf{"a": 1}', '["\\ud83d", "\\/", 1.50]', "[\0]\0", "a: 1\n---\nb: ["]
    urls = [
        server.url(headers={"Content-Type": f"application/{kind}"}, body=body)
        for kind in ("json", "yaml")
        for body in bodies
    ]
    calls = sends("", [{"url": url} for url in urls])
    answers = evaluate_expressions([f"{call_text(name, [each])}.body" for name, each in calls])
    assert [call(*each)["body"] for each in calls] == [answer.value for answer in answers]


def test_text_outside_ascii(server):
    request = {"method": "get", "url": server.url(body="\xff") + "&q=é a"}
    assert string_bytes(call("http.send", request)["raw_body"]) == b"\xff"
    assert server.requests[0]["target"].endswith("&q=%C3%A9%20a")


def test_redirects(server):
    headers = {"Authorization": "a", "Cookie": "c", "X-A": "x", "Content-Type": "text/plain"}
    elsewhere = server.url("/far", host="localhost")
    back = server.url("/b", host="localhost", status=307, headers={"Location": server.url("/c")})
    variations = [
        {
            "method": method,
            "url": server.url("/a/b", status=status, headers={"Location": location}),
            "enable_redirect": follows,
            "headers": headers,
            "raw_body": "content",
        }
        for status in (301, 303, 307, 308)
        for method, follows in (("post", True), ("get", True), ("get", False))
        for location in ("../next?x=1", server.url("/near"), elsewhere, back, "", "ftp://localhost")
    ]
    assert_same_as_opa(sends("", variations))


def test_failures(server):
    with refusing_url() as refusing:
        urls = [refusing, "", "words", "ftp://127.0.0.1/", "http:///x", server.url("/%zz")]
        urls += ["http://127.0.0.1:99999/", server.url("/\n"), server.url(drop_first=10**6), 1]
        variations = [{"url": url} for url in urls]
        variations += [
            {"headers": each} for each in ([], {"a": 1}, {"a b": ""}, {"a": "b\r\nc: d"})
        ]
        variations += [{"timeout": each} for each in ("soon", "1d", 1.5, None)]
        variations += [{"method": "a b"}, {"unknown": 1}, {"enable_redirect": "true"}, {"cache": 1}]
        variations += [{"force_cache": True}, {"max_retry_attempts": -1}, {"force_json_decode": 1}]
        variations += [{"force_cache": True, "force_cache_duration_seconds": "1"}]
        variations += [{"tls_ca_cert": "words"}, {"tls_client_cert": "a", "tls_client_key": "b"}]
        variations += [{"cache_ignored_headers": [1], "headers": {}}]
        variations += [{"url": server.url(drip=""), "timeout": "50ms"}]
        variations += [{"url": server.url(drip=f"{start}\r\n\r\n")} for start in ("SSH-2", "\x15")]
        calls = sends(server.url(), [*variations, {"raise_error": 0}])
        outcomes = assert_same_as_opa([*calls, ("http.send", {"url": server.url()})])
        assert {outcome[0] for outcome in outcomes.values()} == {"error"}

        calm = sends(server.url(), [each | {"raise_error": False} for each in variations])
        for each, (_, wanted) in zip(calm, opa_outcomes(calm), strict=True):
            _, got = regate_outcome(*each)
            assert (got["status_code"], got["error"]["code"]) == (0, wanted["error"]["code"]), each
        assert_same_as_opa(calm[:1])  # the message too


def test_tls(tmp_path):
    root, stranger = authority(), authority("Stranger")
    middle = authority("Middle", root)
    client = issue("client", root)
    ca_file, _ = root.write(tmp_path, "ca")
    cert_file, key_file = client.write(tmp_path, "client")
    trust = {"tls_ca_cert": root.pem}
    variations = [
        {},
        trust,
        {"tls_ca_cert": root.pem.replace("\n", "\\n")},
        {"tls_ca_cert": f"# é\r\n{stranger.pem}{root.pem}".replace("\n", "\r\n")},
        {"tls_ca_cert": stranger.pem},
        {"tls_ca_cert": middle.pem},
        {"tls_ca_cert": stranger.pem, "tls_ca_cert_file": str(ca_file)},
        {"tls_ca_cert_file": str(tmp_path / "missing")},
        {"tls_ca_cert_file": str(tmp_path)},
        {"tls_use_system_certs": True},
        trust | {"tls_use_system_certs": True},
        {"tls_insecure_skip_verify": True},
        trust | {"tls_server_name": "a.test"},
        trust | {"tls_server_name": "b.test"},
        trust | {"headers": {"Host": "a.test"}},
        trust | {"headers": {"Host": "b.test"}},
        trust | {"headers": {"Host": "b.test"}, "tls_server_name": "a.test"},
        trust | {"tls_client_cert": client.pem, "tls_client_key": client.key_pem},
        trust | {"tls_client_cert": client.pem, "tls_client_key": root.key_pem},
        trust | {"tls_client_cert": client.pem, "tls_client_key_file": str(key_file)},
        trust | {"tls_client_cert_file": str(cert_file), "tls_client_key_file": str(key_file)},
        trust,  # again, after a connection that had a client certificate
    ]
    hosts = ["127.0.0.1", "a.test"]
    contexts = {
        "plain": issue("server", root, hosts=hosts).server_context(tmp_path),
        "mutual": issue("server", root, hosts=hosts).server_context(tmp_path, root),
        "intermediate": issue("server", middle, hosts=hosts).server_context(tmp_path),
        "expired": issue("server", root, hosts=hosts, days=(-2, -1)).server_context(tmp_path),
        "common name only": issue("a.test", root).server_context(tmp_path),
    }
    kinds = set()
    for label, context in contexts.items():
        with serving(tls=context) as server:
            calls = enumerate(sends(server.url(), variations))
            outcomes = assert_same_as_opa({(label, index): each for index, each in calls})
            kinds |= {outcome[0] for outcome in outcomes.values()}
    assert kinds == {"value", "error"}


def test_unix_sockets(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "a.sock"
    option = f"socket={quote(str(path), safe='')}"
    urls = [f"unix://label/a?{option}", f"unix://label/?z=1&{option}&a=%20", "unix://label/"]
    urls += [f"unix://label/?{option}-missing"]
    with serving(socket_path=path) as server:
        assert_same_as_opa(sends("", [{"url": url} for url in urls]))
        assert len(server.requests) == 4
