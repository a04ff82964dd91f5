import subprocess
import time
from dataclasses import replace
from email.utils import formatdate

import httpx
import pytest

from regate.net import make_host
from regate.rego.errors import BuiltinError, OverBudgetError
from tests.support.judged_calls import call, new_decision
from tests.support.requirements import require_program
from tests.support.web import serving

START = 1_900_000_000
DATE, LATER = "Sun, 17 Mar 2030 17:46:40 GMT", "Sun, 17 Mar 2030 17:47:40 GMT"  # START, START + 60
MINUTE = {"Date": DATE, "Cache-Control": "public, max-age=60"}
CACHE = {"cache": True}
FORCED = {"force_cache": True, "force_cache_duration_seconds": 60}


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def send_at():
    """Each call is a decision of its own, so many seconds after `START`."""
    host = make_host()

    def send(seconds, url, options, **limits):
        at_that_time = replace(host, clock_ns=lambda: (START + seconds) * 10**9)
        context = new_decision(at_that_time, **limits)
        return call("http.send", {"method": "get", "url": url} | options, context=context)

    return send


@pytest.mark.parametrize(
    ("options", "script", "requests"),
    [
        pytest.param({}, {"headers": MINUTE}, [1, 2, 3], id="not-asked-for"),
        pytest.param(CACHE, {"headers": MINUTE}, [1, 1, 2], id="max-age"),
        pytest.param(CACHE, {"headers": {"Expires": LATER}}, [1, 1, 2], id="expires"),
        pytest.param(CACHE, {"headers": {"Expires": "0"}}, [1, 2, 3], id="expired"),
        pytest.param(CACHE, {"headers": {}}, [1, 2, 3], id="no-headers"),
        pytest.param(CACHE, {"headers": {"Cache-Control": "max-age=60"}}, [1, 2, 3], id="no-date"),
        pytest.param(
            CACHE,
            {"headers": MINUTE | {"Cache-Control": ["max-age=60", "No-Store"]}},
            [1, 2, 3],
            id="no-store",
        ),
        pytest.param(CACHE, {"headers": MINUTE, "status": 404}, [1, 1, 2], id="not-found"),
        pytest.param(FORCED, {"headers": {"Cache-Control": "no-store"}}, [1, 1, 2], id="forced"),
        pytest.param(FORCED, {"status": 500}, [1, 2, 3], id="never-a-server-error"),
        pytest.param(FORCED | {"caching_mode": "deserialized"}, {}, [1, 1, 2], id="deserialized"),
    ],
)
def test_how_long_a_response_is_kept(server, send_at, options, script, requests):
    for seconds, count in zip((0, 59, 60), requests, strict=True):
        send_at(seconds, server.url(**script), options)
        assert len(server.requests) == count


@pytest.mark.parametrize(
    ("validator", "condition"), [("ETag", "if-none-match"), ("Last-Modified", "if-modified-since")]
)
@pytest.mark.parametrize("verdict", [304, 200, 403])
def test_a_stale_response_needs_the_servers_word(server, send_at, validator, condition, verdict):
    url = server.url(headers=MINUTE | {validator: DATE}, status_if_conditional=verdict)
    first, second = send_at(0, url, CACHE), send_at(60, url, CACHE)
    assert [request.get(condition) for request in server.requests] == [None, DATE]
    assert (second == first) == (verdict == 304)
    assert second["status_code"] == (200 if verdict == 304 else verdict)


def test_callers_share_a_response_only_by_ignoring_what_tells_them_apart(server, send_at):
    def user_seen(user, trace):
        headers = {"Authorization": user, "X-Trace": trace}
        options = FORCED | {"headers": headers, "cache_ignored_headers": ["X-Trace"]}
        return send_at(0, server.url(), options)["body"][2]["authorization"]

    assert [user_seen("a", "1"), user_seen("b", "2"), user_seen("a", "3")] == ["a", "b", "a"]
    assert len(server.requests) == 2


def test_only_a_cached_response_stays_inline(server, send_at):
    with pytest.raises(OverBudgetError):
        send_at(0, server.url(), FORCED | {"raise_error": False}, inline_budget=60)
    assert not server.requests
    assert send_at(0, server.url(), FORCED) == send_at(1, server.url(), FORCED, inline_budget=60)


@pytest.fixture(scope="module")
def ask_opa(tmp_path_factory):
    """Only OPA's server keeps responses from one query to the next."""
    path = tmp_path_factory.mktemp("opa") / "a.sock"
    policy = path.with_name("twice.rego")
    policy.write_text("package twice\nboth := [http.send(input), http.send(input)]")
    command = [require_program("opa"), "run", "--server", "--skip-version-check", policy, "--addr"]
    transport = httpx.HTTPTransport(uds=str(path), retries=8)
    with (
        subprocess.Popen([*command, f"unix://{path}"], stderr=subprocess.DEVNULL) as process,
        httpx.Client(transport=transport, base_url="http://opa", timeout=60) as client,
    ):
        try:
            yield lambda request: client.post("/v1/data/twice/both", json={"input": request}).json()
        finally:
            process.kill()


@pytest.mark.parametrize(
    "options", [{}, CACHE, FORCED, FORCED | {"caching_mode": "other"}], ids=str
)
def test_opa_sends_as_many_requests(server, ask_opa, options):
    now = formatdate(usegmt=True)
    controls = ["max-age=600", "max-age=0", "max-age=x", "no-store, max-age=600", "no-cache"]
    controls += ["private, no-cache, max-age=600", "s-maxage=600"]
    scripts = [{"headers": {"Date": now, "Cache-Control": each}} for each in controls]
    scripts += [{"headers": {"Expires": formatdate(time.time() + 600, usegmt=True)}}]
    scripts += [{"headers": {"Cache-Control": "max-age=600"}}, {"status": 500}, {"status": 201}]
    scripts += [{"headers": {"ETag": "a"}, "status_if_conditional": code} for code in (200, 304)]
    scripts += [{"drop_first": 10**6}]
    host = make_host()
    for script in scripts:
        request = {"method": "post", "url": server.url(**script), "raise_error": False} | options
        for _ in range(2):
            assert ask_opa(request)["result"]
        by_opa = [each.get("if-none-match") for each in server.requests]
        server.requests.clear()
        for context in [new_decision(host)] * 2 + [new_decision(host)] * 2:
            call("http.send", request, context=context)
        assert [each.get("if-none-match") for each in server.requests] == by_opa, script
        server.requests.clear()


@pytest.mark.parametrize(("retries", "succeeds"), [(1, False), (2, True), (5, True)])
def test_retries(server, send_at, retries, succeeds):
    url, options = server.url(drop_first=2), {"max_retry_attempts": retries, "raw_body": "again"}
    if succeeds:
        assert send_at(0, url, options)["body"][3] == "again"
    else:
        with pytest.raises(BuiltinError):
            send_at(0, url, options)
    assert len(server.requests) == min(retries + 1, 3)
