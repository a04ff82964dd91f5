"""Latency added behind nginx's auth_request by the example policy, beside OPA's REST API.

OPA's Envoy plugin is a separate build, and nginx can call both. Regate serves its own route, and
builds the whole input. For OPA, nginx writes just the fields that the policy reads and posts them
to /v0/data, which answers 404 for an undefined rule. nginx drops a connection whose answer had a
body, as OPA's do, so neither side gets keep-alive. One client sends one request at a time.
"""

import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from string import Template

import click

from benchmarks.report import compare, require_agreement
from tests.support.control_plane import free_port
from tests.support.gateways import (
    LOOPBACK,
    copy_example,
    listening,
    mint_token,
    nginx_command,
    send,
)
from tests.support.server import Server

ORDERS = "/tenants/acme/orders"
VERDICT = "package verdict\n\nallowed if data.envoy.authz.allow.allowed\n"
NGINX = Template(r"""
map $request_uri $segments {
    ~^/([^/]*)$ '"$1"';
    ~^/([^/]*)/([^/]*)/([^/]*)$ '"$1","$2","$3"';
}
server {
    listen 127.0.0.1:$alone_port;
    location / { empty_gif; }
}
server {
    listen 127.0.0.1:$regate_port;
    location / { auth_request /_authorize; empty_gif; }
    location = /_authorize {
        internal;
        proxy_pass http://$regate_address/v1/authorize/nginx;
        proxy_pass_request_body off;
        proxy_set_header X-Original-Method $request_method;
        proxy_set_header X-Original-URI $request_uri;
    }
}
server {
    listen 127.0.0.1:$opa_port;
    location / { auth_request /_authorize; empty_gif; }
    location = /_authorize {
        internal;
        proxy_pass http://$opa_address/v0/data/verdict/allowed;
        proxy_method POST;
        proxy_pass_request_headers off;
        proxy_set_body '{"parsed_path": [$segments], "attributes": {"request": {"http": {
            "method": "$request_method", "headers": {"authorization": "$http_authorization"}}}}}';
        proxy_intercept_errors on;
        error_page 404 = @undefined;
    }
    location @undefined { return 403; }
}
""")
MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6}


def run(quick):
    if missing := [name for name in ("nginx", "wrk", "openssl") if not shutil.which(name)]:
        raise click.ClickException(f"not on PATH: {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as scratch:
        example = copy_example(Path(scratch))
        token = mint_token(example, "ada", "acme", "editor")
        with _behind_nginx(example) as ports:
            _check_agreement(ports, token)
            yield from _measure("RS256 token, role and tenant", ports, ORDERS, token, quick)
            yield from _measure("public route", ports, "/health", "", quick)


@contextmanager
def _behind_nginx(example):
    """Yields nginx's port for each of `alone`, `regate` and `opa`."""
    policy, opa_port = example / "policy", free_port()
    (policy / "verdict.rego").write_text(VERDICT)
    flags = [f"--addr={LOOPBACK}:{opa_port}", "--skip-version-check", "--log-level=error"]
    opa = ["opa", "run", "--server", *flags, "--bundle", policy]
    with Server(policy) as regate, listening(opa, opa_port):
        ports = {side: free_port() for side in ("alone", "regate", "opa")}
        (file := example / "bench.conf").write_text(
            NGINX.safe_substitute(
                {f"{side}_port": port for side, port in ports.items()},
                regate_address=regate.http_address,
                opa_address=f"{LOOPBACK}:{opa_port}",
            )
        )
        with listening(nginx_command(example, file), ports["opa"]):
            yield ports


def _check_agreement(ports, token):
    for method, path, bearer, allowed in [
        ("GET", ORDERS, token, True),
        ("GET", "/health", "", True),
        ("DELETE", ORDERS, token, False),
        ("GET", "/tenants/globex/orders", token, False),
        ("GET", ORDERS, token[:-8] + "A" * 8, False),
        ("GET", ORDERS, "", False),
    ]:
        headers = {"authorization": f"Bearer {bearer}"} if bearer else {}
        ours, theirs = (
            {200: True, 401: False, 403: False}.get(status, status)
            for side in ("regate", "opa")
            for status in [send(ports[side], method, path, headers).status]
        )
        require_agreement(f"{method} {path}", ours, theirs)
        require_agreement(f"{method} {path}, against the policy's intent", ours, allowed)


def _measure(work, ports, path, token, quick):
    rounds = [
        {side: _latencies(port, path, token) for side, port in ports.items()}
        for _ in range(1 if quick else 4)
    ]
    base = min(each["alone"]["50"] for each in rounds)
    for percentile in ("50", "99"):
        added = ([each[side][percentile] - base for each in rounds] for side in ("regate", "opa"))
        yield compare(f"{work}: added p{percentile}", "µs", *added, note=f"nginx alone {base:.0f}")


def _latencies(port, path, token):
    """Microseconds, by percentile, over one second."""
    header = ["--header", f"Authorization: Bearer {token}"] if token else []
    command = ["wrk", "-t1", "-c1", "-d1s", "--latency", *header, f"http://{LOOPBACK}:{port}{path}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise click.ClickException(f"requests failed during a measurement:\n{report}")
    found = re.findall(r"^\s+(\d+)%\s+([\d.]+)(us|ms|s)", report, re.MULTILINE)
    return {percentile: float(number) * MICROSECONDS[unit] for percentile, number, unit in found}
