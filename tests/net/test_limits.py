"""What a policy can reach and learn, and how long and large an exchange may get."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from regate.net import make_host
from regate.rego.errors import BuiltinError, OverBudgetError, RegoError
from regate.rego.runtime.host import Host
from tests.support.certificates import authority, issue
from tests.support.judged_calls import assert_same_as_opa, call, new_decision, opa_outcomes
from tests.support.opa import call_text, evaluate_expressions
from tests.support.web import refusing_url, serving

DRIPS = ["HTTP/1.1 200 OK\r\nX-Slow: ", "HTTP/1.1 200 OK\r\n\r\n"]


@pytest.fixture
def server():
    with serving() as running:
        yield running


def get(url, host=None, *, seconds=60, **options):
    context = new_decision(host, timeout=seconds)
    return call("http.send", {"method": "get", "url": url} | options, context=context)


@pytest.mark.parametrize(
    ("allowed", "written", "reaches"),
    [
        (["127.0.0.1"], "127.0.0.1", True),
        (["LocalHost"], "localHOST", True),
        ([], "127.0.0.1", False),
        (["localhost"], "127.0.0.1", False),
        (["localhost"], "localhost:1@127.0.0.1", False),
        (["127.0.0"], "127.0.0.1", False),
    ],
)
def test_allowed_hosts(server, allowed, written, reaches):
    response = get(server.url(host=written), make_host(allowed_hosts=allowed), raise_error=False)
    assert len(server.requests) == reaches
    assert reaches or "unallowed host" in response["error"]["message"]


def test_the_limit_holds_across_redirects(server):
    url = server.url(status=302, headers={"Location": server.url(host="localhost")})
    with pytest.raises(BuiltinError, match="unallowed host: localhost"):
        get(url, make_host(allowed_hosts=["127.0.0.1"]), enable_redirect=True)
    assert len(server.requests) == 1


def test_a_socket_is_allowed_by_its_path(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "a.sock")
    url = f"unix://localhost/?socket={quote(path)}"
    with serving(socket_path=path):
        with pytest.raises(RegoError, match="unallowed host"):
            get(url, make_host(allowed_hosts=["localhost"]), raise_error=False)
        assert get(url, make_host(allowed_hosts=[path]))["status_code"] == 200


def test_lookups():
    names = ["127.0.0.1", "0::1", "::ffff:127.0.0.1", "localhost", ""]
    assert_same_as_opa([("net.lookup_ip_addr", name) for name in names])
    limited = new_decision(make_host(allowed_hosts=["127.0.0.1"]))
    with pytest.raises(BuiltinError, match="unallowed host: localhost"):
        call("net.lookup_ip_addr", "localhost", context=limited)
    with pytest.raises(OverBudgetError):
        call("net.lookup_ip_addr", "localhost", context=new_decision(inline_budget=60))


def test_a_bare_host_has_no_network(server):
    with pytest.raises(BuiltinError, match="no access to the network"):
        get(server.url(), Host())


def test_one_string_is_not_a_list_of_names():
    with pytest.raises(TypeError, match="allowed_env"):
        make_host(allowed_env="HOME")


def test_the_runtime_shows_only_allowed_variables(monkeypatch):
    monkeypatch.setenv("SHOWN", "1")
    monkeypatch.setenv("HIDDEN", "2")
    monkeypatch.delenv("UNSET", raising=False)
    context = new_decision(make_host(allowed_env=["SHOWN", "UNSET"]))
    assert call("opa.runtime", context=context)["env"] == {"SHOWN": "1"}
    assert call("opa.runtime")["env"] == {}


def test_tls_variables_must_be_allowed(tmp_path, monkeypatch):
    root = authority()
    client = issue("client", root)
    variables = {"ca_cert": root.pem, "client_cert": client.pem, "client_key": client.key_pem}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    options = {f"tls_{name}_env_variable": name for name in variables}
    tls = issue("server", root, hosts=["127.0.0.1"]).server_context(tmp_path, root)
    with serving(tls=tls) as server:
        assert get(server.url(), make_host(allowed_env=[*variables]), **options)["body"]
        for name in variables:
            with pytest.raises(RegoError, match=f'may not read .* "{name}"'):
                get(server.url(), make_host(allowed_env=[*variables.keys() - {name}]), **options)


def test_a_replaced_authority_file_takes_effect(tmp_path):
    root, host = authority(), make_host()
    path = str(root.write(tmp_path)[0])
    with serving(tls=issue("a", root, hosts=["127.0.0.1"]).server_context(tmp_path)) as server:
        assert get(server.url(), host, tls_ca_cert_file=path)["body"]
        authority("Another").write(tmp_path)
        with pytest.raises(BuiltinError, match="failed to verify certificate"):
            get(server.url(), host, tls_ca_cert_file=path)


@pytest.mark.parametrize("start", DRIPS)
def test_a_dripping_server_meets_the_timeout(server, start):
    with pytest.raises(BuiltinError, match="timed out"):
        get(server.url(drip=start), timeout="200ms")


@pytest.mark.parametrize("start", DRIPS)
def test_the_decisions_deadline_cannot_be_swallowed(server, start):
    with pytest.raises(RegoError, match="eval_cancel_error"):
        get(server.url(drip=start), seconds=0.2, timeout=0, raise_error=False)


def test_retries_stop_at_the_decisions_deadline():
    with refusing_url() as url, pytest.raises(RegoError, match="eval_cancel_error"):
        get(url, seconds=0.3, max_retry_attempts=10**9)


def test_only_the_timeout_ends_a_redirect_loop(server):
    url = server.url(status=302, headers={"Location": "#again"})
    with pytest.raises(BuiltinError, match="timed out"):
        get(url, enable_redirect=True, timeout="1s")


def test_the_default_timeout_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("HTTP_SEND_TIMEOUT", "100ms")
    with pytest.raises(BuiltinError, match="timed out"):
        get(server.url(drip=""), seconds=4)
    monkeypatch.setenv("HTTP_SEND_TIMEOUT", "100")
    with pytest.raises(RegoError, match="invalid value for HTTP_SEND_TIMEOUT"):
        get(server.url(), raise_error=False)


@pytest.mark.parametrize(
    "script",
    [
        {"headers": {"X Foo": "1"}},
        {"headers": {"X-Foo ": "1"}},
        {"headers": {"X" * 1000: [""] * 200}},
        {"drip": "HTTP/1.1  200 OK\r\nContent-Length: 1\r\n\r\n"},
        {"body": "[1e999999]"},
        {"body": "[1e999999] and more"},
    ],
)
def test_a_response_that_only_opa_can_read_ends_the_decision(server, script):
    request = {"method": "get", "url": server.url(**script), "raise_error": False}
    [status] = evaluate_expressions([f"{call_text('http.send', [request])}.status_code"])
    assert status.value == 200
    with pytest.raises(RegoError):
        call("http.send", request)


def test_a_key_that_only_opa_trusts_ends_the_decision(tmp_path):
    root = authority(key=rsa.generate_private_key(65537, 1024))
    with serving(tls=issue("a", root, hosts=["127.0.0.1"]).server_context(tmp_path)) as server:
        request = {"method": "get", "url": server.url(), "tls_ca_cert": root.pem}
        assert opa_outcomes([("http.send", request)])[0][0] == "value"
        with pytest.raises(RegoError, match="too weak"):
            call("http.send", request)


@pytest.mark.parametrize("script", [{}, {"gzip": True}, {"chunked": True}])
def test_a_response_past_the_size_limit_ends_the_decision(server, script):
    host = make_host(max_response_bytes=1000)
    assert len(get(server.url(body="x", repeat=1000, **script), host)["raw_body"]) == 1000
    with pytest.raises(RegoError, match="limit of 1,000 bytes"):
        get(server.url(body="x", repeat=1001, **script), host)


def test_a_body_nested_too_deeply_is_not_taken_for_null(server):
    with pytest.raises(RegoError, match="eval_limit_error"):
        get(server.url(body="[" * 300 + "]" * 300))


def test_a_slow_call_holds_up_no_other(server):
    host = make_host()
    with ThreadPoolExecutor(9) as threads:
        slow = threads.submit(get, server.url(drip=DRIPS[1]), host, timeout=0)
        paths = [f"/{number}" for number in range(40)]
        answers = list(threads.map(lambda path: get(server.url(path), host)["body"][1], paths))
        was_waiting = not slow.done()
        server.stopping.set()
    assert answers == paths
    assert was_waiting


def test_a_connection_is_reused_until_the_server_closes_it(server):
    host = make_host()
    get(server.url(), host)
    get(server.url(then_close=True), host)
    assert server.hung_up.wait(30)
    get(server.url(), host)
    first, second, third = (request["peer"] for request in server.requests)
    assert first == second != third


def test_only_a_safe_request_is_repeated_when_a_reused_connection_drops(server):
    host = make_host()
    get(server.url(), host)
    assert get(server.url(drop_first=2), host)["status_code"] == 200
    with pytest.raises(BuiltinError):
        get(server.url(drop_first=4), host, method="post")
    assert len(server.requests) == 4


def test_a_password_stays_out_of_errors():
    with refusing_url() as url, pytest.raises(BuiltinError, match=r"user:\*\*\*@127"):
        get(url.replace("//", "//user:password@"))


def test_heavy_libraries_wait_for_first_use():
    code = (
        "import sys, regate.net, regate.rego.builtins; regate.net.make_host();"
        "print(*{'cryptography', 'httpcore', 'zoneinfo'}.intersection(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
