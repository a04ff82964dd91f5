"""What `regate run` and its settings do where plain `opa` cannot be the judge."""

import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_health.v1.health_pb2 import DESCRIPTOR, HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

from regate.server.settings.documents import ConfigError, read_document
from regate.v1.envoy.auth_pb2 import CheckRequest, CheckResponse
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support.bundle_server import archive
from tests.support.certificates import authority, issue
from tests.support.commands import run_regate
from tests.support.deployments import site
from tests.support.opa_server import opa_server
from tests.support.server import PATIENCE, Server, json_request, wait_until, write_bundle
from tests.support.settings import run_settings_of

FAST = {"min_delay_seconds": 0.05, "max_delay_seconds": 0.05}
NOT_WAITING = ["--no-wait-for-bundles", "--no-bundle-cache"]
GATEWAY = "package envoy.authz\nallow := true"
AUTHZ = """package system.authz
default allow := false
allow if {
	input.identity in {"app", "CN=app"}
	input.path == ["regate.v1.PolicyService", "Decide"]
}
allow if { input.identity == "slow"; count(numbers.range(1, 300000)) > 0 }
allow := 1 if input.identity == "clash"
allow := 2 if input.identity == "clash"
"""


@pytest.fixture
def here(tmp_path):
    with site(tmp_path, "regate") as here:
        yield here


def check(channel, **http):
    call = channel.unary_unary("/envoy.service.auth.v3.Authorization/Check")
    request = CheckRequest(attributes={"request": {"http": {"path": "/", **http}}})
    wire = call(request.SerializeToString(), timeout=PATIENCE, wait_for_ready=True)
    return CheckResponse.FromString(wire).status.code == 0


def code_of(call, *arguments, token=None):
    try:
        metadata = [("authorization", f"Bearer {token}")] if token else None
        answer = call(*arguments, metadata=metadata, timeout=PATIENCE)
        list(answer) if hasattr(answer, "__next__") else None
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def listening_ports(process):
    inodes = {each.readlink().name for each in Path(f"/proc/{process.pid}/fd").iterdir()}
    tables = (Path(f"/proc/net/{name}") for name in ("tcp", "tcp6"))
    rows = [
        line.split() for each in tables if each.exists() for line in each.read_text().splitlines()
    ]
    ours = (row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in inodes)
    return {int(row[1].rpartition(":")[2], 16) for row in ours}


def test_only_opas_ports_are_open_and_the_plugins_has_only_the_check(here):
    here.write({"p.rego": GATEWAY})
    port, gateway = int(here.address.partition(":")[2]), here.free_address()
    with here.run("p.rego") as server:
        assert listening_ports(server.process) == {port}
    plugin = f"--set=plugins.envoy_ext_authz_grpc.addr={gateway}"
    with here.run("p.rego", plugin), grpc.insecure_channel(gateway) as channel:
        assert check(channel)
        assert code_of(PolicyServiceStub(channel).Decide, json_request("data")) == "UNIMPLEMENTED"


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ([], ["127.0.0.1:8181"]),
        (["--v0-compatible"], ["0.0.0.0:8181"]),
        (
            ["-a", "example,http://[::1]:1", "-a=unix://@x"],
            ["example:8181", "[::1]:1", "unix-abstract:x"],
        ),
        (["--set=plugins.envoy_ext_authz_grpc=null"], ["0.0.0.0:9191", "127.0.0.1:8181"]),
    ],
)
def test_the_default_addresses_are_opas(monkeypatch, flags, want):
    monkeypatch.setenv("REGATE_HTTP", "0.0.0.0:1")
    monkeypatch.setenv("REGATE_GRPC", "0.0.0.0:2")
    assert [str(address) for _, address in run_settings_of(*flags).ports] == want


def test_a_flag_outranks_a_variable_and_that_outranks_the_configuration(monkeypatch):
    for name, value in {"LOG_LEVEL": "debug", "WORKERS": "2", "MAX_REQUEST_SIZE": "5"}.items():
        monkeypatch.setenv(f"REGATE_{name}", value)
    settings = run_settings_of("-l", "error", "--set=server.decoding.max_length=9")
    assert (settings.log_level, settings.workers, settings.max_request_size) == ("error", 2, 5)


@pytest.mark.parametrize(
    "text",
    [
        r"x.l={a,1,true},x.n=null,x.z=007,x.f=1.5,x.e=a\,b=c,x.t=TRUE,x.s={},x.i=-3",
        r"x.m[1].a=b,x.m[1].c=d,x.k\.k=v,x.u=http://a/b?c=d,x.empty=",
        "x.v=${SET},x.w=a${UNSET},x.${SET}=é",
    ],
)
def test_set_is_read_as_opa_reads_it(monkeypatch, text):
    monkeypatch.setenv("SET", "given")
    with opa_server("--set", text) as url:
        want = httpx.get(f"{url}/v1/config", trust_env=False).json()["result"]["x"]
    assert read_document(None, [text]).plain() == {"x": want}


@pytest.mark.parametrize("text", ["hunter2", "a.b=1,hunter2", "a={hunter2", "=hunter2", "a."])
def test_a_malformed_set_is_refused_and_not_repeated(text):
    with pytest.raises(ConfigError, match="--set: ") as caught:
        read_document(None, [text])
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("argument", "want"),
    [
        ("--authorisation=basic", "--authorization"),
        ("--set=decision_log.console=true", "decision_log"),
        ("--set=status.consol=true", "--set: status.consol: unknown key; did you mean console?"),
        ("--unix-socket-perm=999", "--unix-socket-perm"),
        ("--addr=https://127.0.0.1:1", "needs --tls-cert-file"),
        ("http://[::1/bundle", "not a valid URL"),
        ("--config-file=", "--config-file names no file"),
        ("--set=default_decision=data.a[", "--set: default_decision: "),
    ],
)
def test_a_mistake_is_named(argument, want):
    done = run_regate("run", "--server", argument)
    assert (done.status, want in done.stderr) == (1, True), done.stderr


def test_what_has_no_effect_is_named_in_the_log(here):
    here.write({"own.rego": "package own"})
    here.management.bundles["/bundles/all"] = archive({"p.rego": "package p"})
    flags = ["--h2c", "--authentication=token", "--set=caching.inter_query_builtin_value_cache.x=1"]
    flags += ["--set=also_http=127.0.0.1:1", "--tls-cipher-suites=TLS_NO_SUCH_SUITE"]
    with here.run(*flags, here.service, "--set=bundles.all=null", "--ready-timeout=30", "own.rego"):
        reasons = "\n".join(each["reason"] for each in here.logged("policy is not fully"))
    for part in ("--h2c", "--authentication=token", "value_cache: has no", "own.rego is dropped"):
        assert part in reasons
    assert "the key also_http has no effect" in reasons
    assert "TLS_NO_SUCH_SUITE" in reasons


def test_no_secret_is_shown(here):
    url = here.management.url.replace("//", "//user:hunter2@")
    service = {
        "url": url,
        "headers": {"X-Key": "hunter2"},
        "credentials": {"bearer": {"token": "hunter2"}},
    }
    logs = {"console": True, "request_context": {"http": {"headers": ["Authorization"]}}}
    logs["resource"] = "logs?signature=hunter2"
    pasted = {"client_tls": {"cert": "opa.json", "private_key": "-----BEGIN KEY-----\nhunter2"}}
    config = {
        "services": {"acme": service, "pasted": {"url": url, "credentials": pasted}},
        "distributed_tracing": {"address": "user:hunter2@127.0.0.1:1"},
        "keys": {"k": {"key": "hunter2", "algorithm": "HS256"}},
        "bundles": {"b": {"resource": "b?signature=hunter2"}, "c": {"service": "pasted"}},
        "status": {"service": "acme", "console": True, "prometheus": True},
        "decision_logs": logs,
        "bundle_token": "hunter2",
        "nd_builtin_cache": True,
    }
    here.write({"opa.json": config, "p.rego": "package p\nversion := opa.runtime().version"})
    with here.run("-c", "opa.json", "-l", "debug", "p.rego") as server:
        server.ask("POST", "/v1/data?input=1", {}, headers={"Authorization": "Bearer hunter2"})
        wait_until(lambda: any(b"404" in each for each in here.management.posts.get("/status", ())))
        wait_until(lambda: here.logged("Decision Log") and "found PEM text" in here.log_text())
        shown = [
            server.request("GET", path).text for path in ("/v1/config", "/v1/status", "/metrics")
        ]
    assert "hunter2" not in "".join([*shown, here.log_text(), str(here.management.posts)])


def test_what_opa_persisted_serves_until_there_is_a_download(here):
    (kept := here.folder / ".opa/bundles/b").mkdir(parents=True)
    (kept / "bundle.tar.gz").write_bytes(archive({"p.rego": "package p\nx := 1"}))
    with here.run(here.service, "--set=bundles.b.persist=true") as server:
        assert server.result("p/x") == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_discovery_opens_the_plugins_port_and_keeps_the_last_good_configuration(here, workers):
    gateway, published = here.free_address(), here.management.bundles
    published["/bundles/b"] = archive({"p.rego": GATEWAY})
    good = {"bundles": {"b": {}}, "plugins": {"envoy_ext_authz_grpc": {"addr": gateway}}}
    here.write({"opa.json": {"discovery": {"resource": "d", "polling": FAST}}})
    with (
        here.run("-c", "opa.json", here.service, env={"REGATE_WORKERS": str(workers)}) as server,
        grpc.insecure_channel(gateway, [("grpc.max_reconnect_backoff_ms", 200)]) as channel,
    ):
        published["/d"] = archive({"data.json": good | {"builtins": ["os"], "decision_log": "log"}})
        server.wait_for("/health?bundles")
        assert check(channel)
        wait_until(lambda: "bundle: builtins: unknown key" in here.log_text())
        for bad, complaint in [
            ({"bundles": {"b": {"signng": {}}}}, "did you mean signing"),
            ({"services": {"acme": {"allow_insecure_tls": True}}}, "neither the discovery service"),
            ({"decision_logs": {"plugin": "kafka"}}, "decision_logs.plugin"),
            ({"services": [{"name": "a", "url": "http://127.0.0.1:1"}] * 2}, "have one name"),
        ]:
            published["/d"] = archive({"data.json": bad})
            wait_until(lambda text=complaint: text in here.log_text(), complaint)
            assert check(channel)
        published["/d"] = archive({"c.rego": 'package c\ntoken := "hunter2" + unsafe'})
        wait_until(lambda: "var unsafe is unsafe" in here.log_text())
    assert "hunter2" not in here.log_text()
    assert not (here.folder / "log").exists()


def test_a_discovered_port_and_collector_are_tried_until_they_work(here):
    gateway, credentials = here.free_address(), {"bearer": {"token_path": "token"}}
    found = {
        "services": {"logs": {"url": here.management.url, "credentials": credentials}},
        "decision_logs": {"service": "logs", "reporting": FAST},
        "plugins": {"envoy_ext_authz_grpc": {"addr": gateway}},
    }
    here.write({"opa.json": {"discovery": {"resource": "d", "polling": FAST}}, "p.rego": GATEWAY})
    with here.run("-c", "opa.json", here.service, "p.rego") as server:
        with socket.create_server(("127.0.0.1", int(gateway.partition(":")[2]))):
            here.management.bundles["/d"] = archive({"data.json": found})
            wait_until(lambda: here.logged("the discovered port is not open"))
            server.wait_for("/health?bundles")
            server.ask("GET", "/health?plugins", want=500)
        server.wait_for("/health?plugins")
        with grpc.insecure_channel(gateway) as channel:
            assert check(channel)
        here.write({"token": "late"})
        ((record,),) = wait_until(lambda: here.management.posted("/logs"))
    assert record["result"] is True


def test_grpc_is_healthy_only_once_the_bundles_are_live(here):
    here.write({"opa.json": {"bundles": {"b": {"polling": FAST}}}})
    with Server("-c", here.folder / "opa.json", here.service, *NOT_WAITING) as server:
        statuses = HealthStub(server.channel).Watch(HealthCheckRequest(), timeout=PATIENCE)
        assert next(statuses).status == HealthCheckResponse.NOT_SERVING
        here.management.bundles["/bundles/b"] = archive({"p.rego": GATEWAY})
        assert next(statuses).status == HealthCheckResponse.SERVING
        statuses.cancel()


@pytest.mark.parametrize(("authentication", "want"), [("token", "OK"), ("tls", "UNIMPLEMENTED")])
def test_the_plugins_port_is_no_silent_way_around_the_http_port(here, authentication, want):
    issuer, gateway = authority(), here.free_address()
    chain, key = issue("server", issuer, hosts=["127.0.0.1"]).write(here.folder)
    here.write({"p.rego": 'package system.authz\nallow if input.method == "POST"'})
    flags = [f"--tls-cert-file={chain}", f"--tls-private-key-file={key}", "--authorization=basic"]
    flags += [f"--tls-ca-cert-file={issuer.write(here.folder, 'ca')[0]}", "p.rego"]
    plugin = f"--set=plugins.envoy_ext_authz_grpc.addr={gateway}"
    with here.started(*flags, f"--authentication={authentication}", plugin):
        wait_until(lambda: here.logged("listening"))
        with grpc.insecure_channel(gateway) as channel:
            assert code_of(PolicyServiceStub(channel).Decide, json_request("data")) == want
    assert ("also serves Regate's own" in here.log_text()) is (want == "OK")


def test_serve_waits_for_discovery_and_reports_its_status(here):
    found = {
        "bundles": {"b": {}},
        "status": {"service": "acme"},
        "default_decision": "envoy/authz/allow",
    }
    here.management.bundles |= {
        "/d": archive({"data.json": found}),
        "/bundles/b": archive({"p.rego": GATEWAY}),
    }
    with Server(here.service, "--set=discovery.resource=d", "--no-bundle-cache") as server:
        assert server.http.post("/").json() is True
        (report, *_) = wait_until(lambda: here.management.posted("/status"))
    assert {each["state"] for each in report["plugins"].values()} == {"OK"}
    assert report["bundles"]["b"]["type"] == "snapshot"


def test_the_authorization_policy_guards_grpc_but_not_envoys_check(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"authz.rego": AUTHZ, "p.rego": GATEWAY})
    flags = ["--authentication=token", "--authorization=basic", "--decision-log", tmp_path / "log"]
    with Server(bundle, *flags) as server:
        stub, request = server.stub, json_request("envoy/authz/allow")
        codes = [
            code_of(stub.Decide, request, token=each)
            for each in ("app", "slow", "x", None, "clash")
        ]
        assert codes == ["OK", "OK", "UNAUTHENTICATED", "UNAUTHENTICATED", "INTERNAL"]
        assert code_of(stub.DecideStream, iter([request]), token="app") == "UNAUTHENTICATED"
        assert code_of(stub.DecideStream, iter([request]), token="slow") == "OK"
        assert check(server.channel)
        for token, status in [("slow", 200), ("app", 401), ("clash", 500)]:
            headers = {"Authorization": f"Bearer {token}"}
            assert (
                server.http.post("/v1/data/envoy", json={}, headers=headers).status_code == status
            )
        assert not server.logged("policy is not fully")
        assert server.stop() == 0
    assert "system/authz" not in (tmp_path / "log").read_text()


def test_a_certificate_identifies_a_grpc_client(tmp_path):
    issuer = authority()
    chain, key = issue("server", issuer, hosts=["127.0.0.1"]).write(tmp_path)
    bundle = write_bundle(tmp_path / "bundle", {"authz.rego": AUTHZ})
    tls = ["--tls-cert", chain, "--tls-key", key, "--tls-ca-cert", issuer.write(tmp_path, "ca")[0]]
    with Server(bundle, *tls, "--authentication=tls", "--authorization=basic") as server:
        for name, want in [("app", "OK"), ("other", "UNAUTHENTICATED")]:
            with server.connect(issue(name, issuer)) as channel:
                assert code_of(PolicyServiceStub(channel).Decide, json_request("x")) == want


def test_a_grpc_body_is_parsed_with_its_descriptors(tmp_path):
    descriptors = FileDescriptorSet()
    DESCRIPTOR.CopyToProto(descriptors.file.add())
    (tmp_path / "set.pb").write_bytes(descriptors.SerializeToString())
    rules = 'package envoy.authz\nallow if input.parsed_body.service == "open"'
    rules += "\nallow if input.truncated_body"
    plugin = {"proto-descriptor": str(tmp_path / "set.pb"), "enable-performance-metrics": True}
    files = {"bundle/p.rego": rules, "opa.json": {"plugins": {"envoy_ext_authz_grpc": plugin}}}
    with Server(write_bundle(tmp_path, files) / "bundle", "-c", tmp_path / "opa.json") as server:

        def is_allowed(message, missing=0):
            body = b"\0" + (len(message) + missing).to_bytes(4) + message
            headers = {"content-type": "application/grpc"}
            return check(
                server.channel, path="/grpc.health.v1.Health/Check", headers=headers, raw_body=body
            )

        wire = {
            name: HealthCheckRequest(service=name).SerializeToString() for name in ("open", "shut")
        }
        assert [is_allowed(each) for each in (wire["open"], wire["shut"], b"\xff")] == [
            True,
            False,
            False,
        ]
        assert is_allowed(wire["shut"], missing=1)
        metrics = server.http.get("/metrics").text
    assert 'grpc_request_duration_seconds_count{handler="check"} 3' in metrics
    assert 'error_counter{reason="request_parse_error"} 1' in metrics


def test_spans_go_over_grpc(here):
    received, collector = [], grpc.server(ThreadPoolExecutor(1))
    export = grpc.unary_unary_rpc_method_handler(lambda wire, _: received.append(wire) or b"")
    service = "opentelemetry.proto.collector.trace.v1.TraceService"
    collector.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(service, {"Export": export})]
    )
    address = f"127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
    collector.start()
    tracing = f"{{type: grpc, address: '{address}', encryption: off, "
    tracing += "resource: {service_namespace: shop}}"
    here.write({"opa.yaml": f"distributed_tracing: {tracing}"})
    try:
        with here.run("-c", "opa.yaml") as server:
            server.result("x")
            server.process.terminate()
            wait_until(lambda: received, "the spans")
    finally:
        collector.stop(0).wait()
    (spans,) = otlp.ExportTraceServiceRequest.FromString(received[0]).resource_spans
    attributes = {each.key: each.value.string_value for each in spans.resource.attributes}
    assert (attributes["service.name"], attributes["service.namespace"]) == ("opa", "shop")


def test_workers_share_every_port_and_the_loose_files(here):
    here.write({"policy/p.rego": "package p\nx := data.n", "policy/n.json": {"n": 1}})
    diagnostic = f"http://{here.free_address()}"
    flags = ["-w", "policy", "--addr=unix://s.sock", f"--diagnostic-addr={diagnostic}"]
    with here.run(*flags, env={"REGATE_WORKERS": "2"}) as server:
        wait_until(lambda: here.logged("listening"))
        server.ask("PUT", "/v1/data/kept", 1, want=204, uds=str(here.folder / "s.sock"))
        here.write({"policy/n.json": {"n": 2}})
        wait_until(lambda: {server.result("p/x") for _ in range(10)} == {2})
        assert server.result("kept") == 1
        assert (
            'handler="v1/data",method="put"} 1'
            in server.request("GET", "/metrics", url=diagnostic).text
        )
