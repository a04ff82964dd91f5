"""`opa` and `regate` start with the same arguments, and behave alike.

The deployments are written after those in OPA's documentation, in its Envoy quick start, and in
the chart of kube-mgmt.
"""

import gzip
import json
import signal
import socket
import ssl
import stat
from contextlib import suppress

import grpc
import pytest

from regate.v1.envoy.auth_pb2 import CheckRequest, CheckResponse
from tests.support.bundle_server import archive
from tests.support.certificates import (
    authority,
    client_context,
    issue,
    new_key,
    private_pem,
    public_pem,
)
from tests.support.collector import samples
from tests.support.commands import run_opa
from tests.support.deployments import site, steady
from tests.support.server import PATIENCE, wait_until, write_bundle

DEPLOYMENTS = []
APP = """package app
default allow := false
allow if input.user in data.admins
"""
FAST = {"min_delay_seconds": 1, "max_delay_seconds": 1}
TOKEN_AUTHZ = """package system.authz
default allow := false
allow if input.identity == "admin"
allow if input.path == ["health"]
allow if {
	input.identity == "app"
	input.method == "POST"
	array.slice(input.path, 0, 3) == ["v1", "data", "app"]
}
"""
SERVER_AUTHORITY = authority()
SERVER = issue("server", SERVER_AUTHORITY, hosts=["127.0.0.1"])
CLIENT_AUTHORITY = authority("Clients")
CLIENT = issue(
    r"O=a\+b,C=NL,OU=two,OU=one,CN=app\, inc", CLIENT_AUTHORITY, hosts=["spiffe://x/app"]
)
SIGNER = new_key("RSA")
TLS = ["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]


def deployment(scenario):
    DEPLOYMENTS.append(scenario)
    return scenario


def app_files(*admins, revision="r1"):
    manifest = {"revision": revision, "roots": ["app", "admins"]}
    return {"app.rego": APP, "admins/data.json": list(admins), ".manifest": manifest}


def bearer(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


def trusting(here, client=None, **settings):
    SERVER.write(here.folder)
    context = client_context(SERVER_AUTHORITY.pem)
    if client:
        context.load_cert_chain(*client.write(here.folder, "client"))
    for name, value in settings.items():
        setattr(context, name, value)
    return context


def signed(here, files, key=SIGNER):
    source, output = write_bundle(here.folder / "unsigned", files), here.folder / "signed.tar.gz"
    here.write({"private.pem": private_pem(key), "public.pem": public_pem(SIGNER)})
    flags = ["--signing-key", here.folder / "private.pem", "-o", output]
    assert run_opa("build", "-b", source, *flags).status == 0
    return output.read_bytes()


@deployment
def nothing_loaded_and_all_of_it_pushed(here):
    with here.run() as server:
        assert server.result("app/allow", user="ada") is None
        server.ask("PUT", "/v1/policies/app", APP, want=200)
        server.ask("PUT", "/v1/data/admins", ["ada"], want=204)
        assert server.result("app/allow", user="ada") is True
        server.ask("PATCH", "/v1/data/admins", [{"op": "remove", "path": "/0"}], want=204)
        assert server.result("app/allow", user="ada") is False
        server.ask("PUT", "/v1/policies/old", "package old\nallow { true }", want=400)
        for path in ("/", "/v1/data", "/v1/policies", "/v1/config", "/v1/status", "/health/live"):
            server.ask("GET", path)
        server.ask("GET", "/health?bundles&plugins", want=200)
        server.ask("GET", "/v1/data/system/version/version", want=200)


@deployment
def loose_files_that_clients_may_change(here):
    files = {"policy/app.rego": APP, "policy/any-name.yaml": "admins: [ada]", "more.json": {"a": 1}}
    here.write(files | {"policy/deep/er/x.json": {"b": 2}, "policy/README.md": "text"})
    with here.run("policy", "under.here:more.json") as server:
        assert server.result("app/allow", user="ada") is True
        server.ask("GET", "/v1/data", want=200)
        server.ask("GET", "/v1/policies", want=200)
        server.ask("PUT", "/v1/data/admins", ["bob"], want=204)
        assert server.result("app/allow", user="bob") is True
        server.ask("DELETE", "/v1/policies/policy/app.rego", want=200)
        assert server.result("app/allow", user="bob") is None


@deployment
def a_config_map_volume(here):
    here.write({"volume/..2026/app.rego": APP, "volume/..2026/data.json": {"admins": ["ada"]}})
    (here.folder / "volume/..data").symlink_to("..2026")
    for name in ("app.rego", "data.json"):
        (here.folder / "volume" / name).symlink_to(f"..data/{name}")
    with here.run("--ignore=.*", here.folder / "volume") as server:
        assert server.result("app/allow", user="ada") is True
        server.ask("GET", "/v1/data", want=200)


@deployment
def ignoring_is_only_for_the_command_line(here):
    files = {".manifest": {"roots": ["a"]}, "a/deny.rego": "package a\ndeny := true"}
    here.management.bundles["/bundles/a"] = archive(files)
    write_bundle(here.folder / "b", {".manifest": {"roots": ["b"]}, "b/deny/data.json": True})
    flags = ["--set=bundles.a.service=acme", f"--set=bundles.b.resource=file://{here.folder}/b"]
    with here.run(here.service, *flags, "--ignore=.*,deny*") as server:
        server.wait_for("/health?bundles")
        assert (server.result("a/deny"), server.result("b/deny")) == (True, True)


@deployment
def watched_files(here):
    here.write({"policy/app.rego": APP, "policy/data.json": {"admins": ["ada"]}})
    with here.run("-w", "policy") as server:
        server.ask("PUT", "/v1/policies/own", "package own\nx := 1", want=200)
        here.write({"policy/data.json": {"admins": ["bob"]}})
        server.wait_for("/v1/data/admins", ["bob"])
        here.write({"policy/new.rego": "package new\nx := 2"})
        server.wait_for("/v1/data/new/x", 2)
        server.ask("GET", "/v1/data", want=200)


@deployment
def a_bundle_folder(here):
    write_bundle(here.folder / "bundle", app_files("ada"))
    with here.run("-b", "bundle", "--log-level=error") as server:
        assert server.result("app/allow", user="ada") is True
        server.ask("PUT", "/v1/data/admins", [], want=400)
        server.ask("PUT", "/v1/data/other", 1, want=204)
        server.ask("GET", "/v1/data/system/bundles", want=200)


@deployment
def a_tarball_without_the_flag(here):
    (here.folder / "bundle.tar.gz").write_bytes(archive(app_files("ada")))
    with here.run("bundle.tar.gz") as server:
        assert server.result("app/allow", user="ada") is True
        server.ask("DELETE", "/v1/data/admins", want=400)


@deployment
def a_signed_tarball(here):
    signed(here, app_files("ada"))
    with here.run("--verification-key", "public.pem", "--bundle", "signed.tar.gz") as server:
        assert server.result("app/allow", user="ada") is True
    here.fails("--bundle", "signed.tar.gz")
    with here.run("--skip-verify", "--bundle", "signed.tar.gz") as server:
        assert server.result("app/allow", user="ada") is True
    signed(here, app_files("eve"), new_key("RSA"))
    here.fails("--verification-key", "public.pem", "--bundle", "signed.tar.gz")


@deployment
def a_bundle_server_that_is_down_at_first(here):
    service = {"name": "acme", "url": "${URL}", "credentials": {"bearer": {"token": "${TOKEN}"}}}
    here.write({"opa.json": {"services": [service], "bundles": {"authz": {"polling": FAST}}}})
    with here.run("-c", "opa.json", env={"URL": here.management.url, "TOKEN": "t0"}) as server:
        for flags in ("", "?bundles", "?plugins", "?plugins&exclude-plugin=bundle"):
            server.ask("GET", f"/health{flags}")
        assert server.result("app/allow", user="ada") is None
        here.management.bundles["/bundles/authz"] = archive(app_files("ada"))
        server.wait_for("/health?bundles")
        assert server.result("app/allow", user="ada") is True
        here.management.bundles["/bundles/authz"] = archive(app_files("bob", revision="r2"))
        server.wait_for("/v1/data/system/bundles/authz/manifest/revision", "r2")
        assert server.result("app/allow", user="ada") is False
        server.ask("GET", "/v1/config", want=200)
    here.note(sorted({headers["Authorization"] for _, headers in here.management.requests}))
    assert not (here.folder / ".opa").exists()


@deployment
def only_set_flags(here):
    here.management.bundles["/a,b.tar.gz"] = archive(app_files("ada"))
    here.write({"token": "from-a-file\n"})
    flags = [
        f"--set=services.a\\.b.url={here.management.url}",
        "--set-file=services.a\\.b.credentials.bearer.token=token",
        "--set=bundles.x.service=a.b,bundles.x.resource=a\\,b.tar.gz",
        "--set=default_decision=/app/allow,labels.zone=${ZONE}",
    ]
    with here.run(*flags, "--ready-timeout=30", env={"ZONE": "west"}) as server:
        assert server.ask("POST", "/", {"user": "ada"}, want=200) is True
        server.ask("GET", "/v1/config", want=200)
    here.note(here.management.requests[0][1]["Authorization"])


@deployment
def a_bundles_url(here):
    here.management.bundles["/b.tar.gz"] = archive(app_files("ada"))
    with here.run(f"{here.management.url}/b.tar.gz", "--ready-timeout=30") as server:
        assert server.result("app/allow", user="ada") is True
        server.ask("GET", "/v1/config", want=200)
    here.management.bundles.clear()
    with here.run(f"{here.management.url}/b.tar.gz") as server:
        server.wait_for("/health?bundles")
        assert server.result("app/allow", user="ada") is True


@deployment
def a_bundle_that_never_comes(here):
    here.fails(here.service, "--set=bundles.x.service=acme", "--ready-timeout=1")


@deployment
def two_bundles_of_which_one_is_signed(here):
    other = archive({".manifest": {"roots": ["q"]}, "q.rego": "package q\nx := 1"})
    here.management.bundles |= {"/bundles/a": archive(app_files("eve")), "/bundles/b": other}
    good = signed(here, app_files("ada"))
    bundles = {"a": {"signing": {"keyid": "ci"}, "polling": FAST}, "b": {}}
    here.write({"opa.json": {"bundles": bundles, "status": {"service": "acme"}}})
    with here.run("-c=opa.json", here.service, "--set-file=keys.ci.key=public.pem") as server:
        server.wait_for("/v1/data/q/x", 1)
        wait_until(lambda: b"bundle_error" in server.request("GET", "/v1/status").content)
        assert server.result("app/allow", user="eve") is None
        server.ask("GET", "/health?bundles", want=500)
        here.management.bundles["/bundles/a"] = good
        server.wait_for("/health?bundles")
        assert server.result("app/allow", user="ada") is True


@deployment
def a_bundle_that_takes_over_loose_files(here):
    here.write({"own.rego": "package own\nx := 1", "data.json": {"kept": 1}})
    here.management.bundles["/bundles/all"] = archive({"app.rego": APP})
    with here.run(
        here.service, "--set=bundles.all.service=acme", "own.rego", "data.json"
    ) as server:
        server.wait_for("/health?bundles")
        assert server.ask("GET", "/v1/data") == {"result": {"app": {"allow": False}}}


@deployment
def the_older_bundle_section(here):
    here.management.bundles["/old/http/authz"] = archive(app_files("ada"))
    with here.run(here.service, "--set=bundle.name=http/authz,bundle.prefix=old") as server:
        server.wait_for("/health?bundle=true")
        assert server.result("app/allow", user="ada") is True


@deployment
def decision_logs_and_status(here):
    mask = 'package system.log\nmask contains "/input/password"\ndrop if input.path == "admins"'
    files = app_files("ada") | {"log.rego": mask, ".manifest": {"revision": "r1"}}
    here.management.bundles["/bundles/authz"] = archive(files)
    logs = {"reporting": FAST, "request_context": {"http": {"headers": ["X-Tenant", "absent"]}}}
    bundles = {
        "authz": {},
        "gone": {"polling": {"min_delay_seconds": 900, "max_delay_seconds": 900}},
    }
    status = {"service": "acme", "partition_name": "p"}
    config = {
        "bundles": bundles,
        "decision_logs": logs,
        "status": status,
        "labels": {"app": "shop"},
    }
    here.write({"opa.json": config})
    with here.run("-c", "opa.json", here.service) as server:
        server.wait_for("/v1/data/admins", ["ada"])
        body = {"input": {"user": "ada", "password": "hunter2"}}
        answer = server.ask("POST", "/v1/data/app/allow", body, headers={"X-Tenant": "t"})

        def record():
            records = (each for upload in here.management.posted("/logs") for each in upload)
            return [each for each in records if each["decision_id"] == answer["decision_id"]]

        def full_report():
            reports = map(steady, here.management.posted("/status/p"))
            return [
                each for each in reports if '"r1"' in (text := json.dumps(each)) and "404" in text
            ]

        here.note(steady(wait_until(record, "the record")))
        here.note(wait_until(full_report, "the status")[-1])
        server.ask("GET", "/v1/status", want=200)


@deployment
def logs_on_the_console(here):
    here.write({"app.rego": APP})
    with here.run(
        "--set=decision_logs.console=true", "--set=status.console=true", "app.rego"
    ) as server:
        server.result("app/allow", user="ada")
        here.note(steady(wait_until(lambda: here.logged("Decision Log"))))
        here.note(steady(wait_until(lambda: here.logged("Status Log"))[-1]["labels"]))
        for message in ("Received request.", "Sent response."):
            lines = wait_until(
                lambda m=message: [x for x in here.logged(m) if x["req_method"] == "POST"]
            )
            here.note([sorted(lines[0]), lines[0]["req_path"], lines[0].get("resp_status")])


def discovering(*admins_bundles, **more):
    bundles = {name: {"service": "acme", "polling": FAST} for name in admins_bundles}
    rules = f"package config\nbundles := {json.dumps(bundles)}\n"
    rules += "".join(f"{key} := {json.dumps(value)}\n" for key, value in more.items())
    return {"config.rego": rules + 'labels := {"zone": opa.runtime().config.labels.app}'}


def discovery_fails(server):
    return "code" in server.request("GET", "/v1/status").json()["result"].get("discovery", ())


@deployment
def discovery(here):
    published = here.management.bundles
    published |= {"/bundles/a": archive(app_files("ada")), "/bundles/b": archive(app_files("bob"))}
    here.write(
        {"opa.json": {"discovery": {"resource": "/d", "decision": "config", "polling": FAST}}}
    )
    with here.run("-c", "opa.json", here.service, "--set=labels.app=shop") as server:
        server.ask("GET", "/health?bundles", want=500)
        published["/d"] = archive(discovering("a"))
        server.wait_for("/v1/data/admins", ["ada"])
        server.wait_for("/health?bundles")
        server.ask("GET", "/v1/config", want=200)

        logs = {"service": "acme", "reporting": FAST}
        published["/d"] = archive(discovering("b", decision_logs=logs, status={"service": "acme"}))
        server.wait_for("/v1/data/admins", ["bob"])
        assert "decision_id" in server.ask("POST", "/v1/data/app/allow", {"input": {"user": "bob"}})
        wait_until(lambda: here.management.posted("/logs"), "the decision log")

        published["/d"] = archive({"config.rego": "package config\nbundles := 1 if {"})
        wait_until(lambda: discovery_fails(server))
        assert server.result("app/allow", user="bob") is True
        server.ask("GET", "/health?bundles", want=200)


@deployment
def signed_discovery(here):
    published = here.management.bundles
    published |= {"/bundles/a": archive(app_files("ada")), "/bundles/b": archive(app_files("eve"))}
    published["/d"] = signed(here, discovering("a"))
    found = {"resource": "/d", "decision": "config", "polling": FAST, "signing": {"keyid": "k"}}
    config = {"discovery": found, "status": {"service": "acme"}, "labels": {"app": "shop"}}
    here.write({"opa.json": config})
    with here.run("-c", "opa.json", here.service, "--set-file=keys.k.key=public.pem") as server:
        server.wait_for("/v1/data/admins", ["ada"])
        published["/d"] = archive(discovering("b"))
        wait_until(lambda: discovery_fails(server))
        assert server.result("app/allow", user="eve") is False


@deployment
def tokens_and_an_authorization_policy(here):
    here.write({"authz.rego": TOKEN_AUTHZ, "app.rego": APP})
    with here.run("--authentication=token", "--authorization=basic", ".") as server:
        server.ask("GET", "/health", want=200)
        for path in ("/metrics", "/v1/policies", "/nowhere", "/", "/health/live"):
            server.ask("GET", path, want=401)
        server.ask("PUT", "/v1/data/admins", ["eve"], want=401, **bearer("app"))
        server.ask("PUT", "/v1/data/admins", ["ada"], want=204, **bearer("admin"))
        question = {"input": {"user": "ada"}}
        assert server.ask("POST", "/v1/data/app/allow", question, **bearer("app"))["result"] is True
        for path in (
            "admins",
            "app/%2e%2e/admins",
            "app%2Fallow",
            "app.allow",
            "%61pp/allow",
            "app/%25",
        ):
            server.ask("POST", f"/v1/data/{path}", question, **bearer("app"))
        server.ask("POST", "/v1/data/app/allow", {"INPUT": {"user": "ada"}}, **bearer("app"))
        server.ask("POST", "/v1/data/app/allow", "{", want=400)
        for header in ("bearer app", "Bearer  app", "Bearer app x", "app"):
            server.ask("POST", "/v1/data/app/allow", question, headers={"Authorization": header})


@deployment
def what_the_authorization_policy_sees_and_may_answer(here):
    rules = """package guard
seen := json.marshal(json.remove(input, ["headers/User-Agent", "headers/Accept-Encoding"]))
allow := {"allowed": false, "reason": seen} if not input.params.give
allow := json.unmarshal(input.params.give[0])
allow := 1 if input.params.clash
"""
    here.write({"guard.rego": rules})
    flags = ["--authorization=basic", "--set=default_authorization_decision=/guard/allow"]
    with here.run(*flags, "--authentication=token", "guard.rego") as server:
        repeated = [("x-a_b", "1"), ("X-A_B", "2"), ("authorization", "Bearer t")]
        server.ask(
            "POST", "/v1/data/a%20b/c?x=1&x=2&y", {"input": [1.0]}, want=401, headers=repeated
        )
        server.ask("POST", "/", "a: 1", want=401, headers={"Content-Type": "application/yaml"})
        server.ask("PUT", "/v1/data/a", [1], want=401)
        for given in ("true", "false", '"true"', "{}", '{"allowed":true}', '{"allowed":1}', "x"):
            server.ask("GET", f"/health?give={given}")
        server.ask("GET", "/health?give=true&clash", want=500)


@deployment
def a_misspelt_authorization_policy(here):
    here.write({"authz.rego": 'package system.authz\nallow if not input.identty == "eve"'})
    here.fails("--authorization=basic", "authz.rego")
    with here.run("--authorization=basic", "--skip-known-schema-check", "authz.rego") as server:
        server.ask("GET", "/health", want=200)


@deployment
def client_certificates(here):
    rules = """package system.authz
leaf := input.client_certificates[0]
allow := {"allowed": false, "reason": json.marshal([input.identity, leaf.URIs, leaf.Subject])}
"""
    here.write({"authz.rego": rules, "ca.crt": CLIENT_AUTHORITY.pem})
    flags = ["--tls-ca-cert-file=ca.crt", "--authentication=tls", "--authorization=basic"]
    with here.run(*TLS, *flags, "authz.rego", verify=trusting(here, CLIENT)) as server:
        assert "CN=app" in server.ask("GET", "/v1/data", want=401)["message"]
        server.ask("GET", "/health", want=0, verify=trusting(here))
        server.ask("GET", "/health", want=0, verify=trusting(here, issue("stranger")))


@deployment
def the_oldest_tls_and_its_ciphers(here):
    old = {"maximum_version": ssl.TLSVersion.TLSv1_2}
    with here.run(*TLS, "--min-tls-version=1.3", verify=trusting(here)) as server:
        server.ask("GET", "/health", want=0, verify=trusting(here, **old))
    suites = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"
    suites += ",TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
    with here.run(*TLS, f"--tls-cipher-suites={suites}", verify=trusting(here)) as server:
        for cipher, want in [
            ("AES256-GCM-SHA384", 200),
            ("CHACHA20-POLY1305", 200),
            ("AES128-GCM-SHA256", 0),
        ]:
            (context := trusting(here, **old)).set_ciphers(f"ECDHE-ECDSA-{cipher}")
            server.ask("GET", "/health", want=want, verify=context)


@deployment
def kube_mgmts_chart(here):
    """TLS for the API server, a plain port for the sidecar, and a token for its writes."""
    authz = """package system.authz
default allow := false
allow if { input.path == [""]; input.method in {"GET", "POST"} }
allow if { input.path == ["health"]; input.method == "GET" }
allow if input.identity == "mgmt-token"
"""
    main = """package system
main := {"kind": "AdmissionReview", "response": {"uid": input.request.uid, "allowed": is_known}}
default is_known := false
is_known if data.kubernetes.namespaces[input.request.namespace]
"""
    here.write({"bootstrap/authz.rego": authz, "bootstrap/mgmt-token": "mgmt-token"})
    plain = {"url": f"http://{here.free_address()}"}
    flags = [f"--addr={plain['url']}", "--log-level=info", "--log-format=json", "--ignore=.*"]
    flags += ["--authentication=token", "--authorization=basic", "bootstrap"]
    with here.run(*TLS, *flags, verify=trusting(here)) as server:
        sidecar = plain | bearer("mgmt-token")
        server.wait_for("/health", **plain)
        server.ask("PUT", "/v1/policies/opa/main/main.rego", main, want=401, **plain)
        server.ask("PUT", "/v1/policies/opa/main/main.rego", main, want=200, **sidecar)
        server.ask("PUT", "/v1/data/kubernetes/namespaces", {}, want=204, **sidecar)
        server.ask("PUT", "/v1/data/kubernetes/namespaces/shop", {"a": 1}, want=204, **sidecar)
        for namespace in ("shop", "other"):
            answer = server.ask("POST", "/", {"request": {"uid": "u", "namespace": namespace}})
            assert answer["response"]["allowed"] is (namespace == "shop")
        server.ask(
            "PATCH",
            "/v1/data/kubernetes",
            [{"op": "remove", "path": "/namespaces/shop"}],
            **sidecar,
        )
        server.ask("GET", "/", want=200)


@deployment
def the_envoy_quick_start(here):
    """Plain `opa` lacks the plugin, so it is asked over REST what the plugin would ask it."""
    rules = """package envoy.authz
default allow := false
allow if { input.attributes.request.http.method == "GET"; input.parsed_path == ["people"] }
"""
    gateway, diagnostic = here.free_address(), here.free_address()
    plugin = {"envoy_ext_authz_grpc": {"addr": gateway, "path": "envoy/authz/allow"}}
    config = {"decision_logs": {"console": True}} | (
        {} if here.program == "opa" else {"plugins": plugin}
    )
    here.write({"policy/policy.rego": rules, "config/config.yaml": config})
    flags = ["--config-file=config/config.yaml", f"--diagnostic-addr={diagnostic}", "--ignore=.*"]
    with (
        here.run(*flags, "policy/policy.rego") as server,
        grpc.insecure_channel(gateway) as channel,
    ):
        server.wait_for("/health?plugins", url=f"http://{diagnostic}")
        for path in ("/metrics", "/v1/data", "/v1/policies", "/"):
            server.ask("GET", path, url=f"http://{diagnostic}")
        for method in ("GET", "POST"):
            attributes = {"request": {"http": {"method": method, "path": "/people"}}}
            if here.program == "opa":
                input = {"attributes": attributes, "parsed_path": ["people"]}
                is_allowed = server.request("POST", "/v0/data/envoy/authz/allow", input).json()
            else:
                check = channel.unary_unary("/envoy.service.auth.v3.Authorization/Check")
                wire = check(
                    CheckRequest(attributes=attributes).SerializeToString(), timeout=PATIENCE
                )
                is_allowed = CheckResponse.FromString(wire).status.code == 0
            assert is_allowed is (method == "GET")
        here.note([each["result"] for each in wait_until(lambda: here.logged("Decision Log")[1:])])


@deployment
def a_unix_socket_beside_a_port(here):
    with here.run("--addr=unix://opa.sock", "--unix-socket-perm=660") as server:
        path = here.folder / "opa.sock"
        server.wait_for("/health", uds=str(path))
        server.ask("PUT", "/v1/data/x", 1, want=204, uds=str(path))
        assert server.result("x") == 1
        here.note(oct(stat.S_IMODE(path.stat().st_mode)))


@deployment
def health_by_policy(here):
    rules = """package system.health
default live := true
default ready := false
ready if { input.plugins_ready; input.plugin_state.bundle == "OK"; data.seeded }
odd := input
"""
    here.write({"health.rego": rules, "opa.json": {"bundles": {"a": {"polling": FAST}}}})
    with here.run("-c", "opa.json", here.service, "health.rego") as server:
        server.ask("PUT", "/v1/data/seeded", True, want=204)
        server.ask("GET", "/health/live", want=200)
        for rule in ("ready", "odd", "absent"):
            server.ask("GET", f"/health/{rule}")
        here.management.bundles["/bundles/a"] = archive(app_files())
        server.wait_for("/health/ready")


@deployment
def the_environment_and_its_flags(here):
    rules = """package p
key := opa.runtime().env.KEY
rest := object.remove(opa.runtime(), ["env", "commit"])"""
    here.write({"p.rego": rules + "\nold { true }"})
    env = {"KEY": "k", "OPA_RUN_V0_COMPATIBLE": "true", "OPA_RUN_SET": "labels.a=b"}
    with here.run("p.rego", env=env) as server:
        assert server.result("p")["key"] == "k"


@deployment
def compression_limits_and_buckets(here):
    buckets = {"prom": {"http_request_duration_seconds": {"buckets": [0.25, 1, 30]}}}
    decoding = {"max_length": 500, "gzip": {"max_length": 2000}}
    encoding = {"gzip": {"min_length": 100, "compression_level": 1}}
    cache = {
        "inter_query_builtin_cache": {
            "max_size_bytes": 1000,
            "stale_entry_eviction_period_seconds": 9,
        }
    }
    config = {
        "server": {"decoding": decoding, "encoding": encoding, "metrics": buckets},
        "caching": cache,
    }
    here.write(
        {
            "opa.json": config | {"status": {"prometheus": True}},
            "p.rego": "package p\necho := input",
        }
    )
    with here.run("-c", "opa.json", "p.rego") as server:
        for size, accepted in [(10, "gzip"), (200, "gzip"), (200, "identity"), (200, "br, gzip")]:
            response = server.request(
                "POST",
                "/v1/data/p/echo",
                {"input": "a" * size},
                headers={"Accept-Encoding": accepted},
            )
            here.note([response.headers.get("content-encoding"), response.json()])
        here.note(server.request("POST", "/v1/data/p/echo", {"input": "a" * 600}).is_client_error)
        for size in (1500, 2500):
            body = gzip.compress(json.dumps({"input": "a" * size}).encode())
            here.note(
                server.request(
                    "POST", "/v1/data/p/echo", body, headers={"Content-Encoding": "gzip"}
                ).is_success
            )
        text = server.request("GET", "/metrics").text
        wanted = {"code": "200", "handler": "v1/data", "method": "post"}
        found = [each for each in samples(text) if wanted.items() <= each.labels.items()]
        here.note(sorted((each.name, each.labels.get("le")) for each in found))
        here.note([each.value for each in found if each.name.endswith("_count")])
        assert 'opa_info{version="1.17.0"} 1' in text
        assert 'plugin_status_gauge{name="status",status="OK"} 1' in text


@deployment
def traces(here):
    address = here.management.url.removeprefix("http://")
    tracing = {"type": "http", "address": address, "service_name": "authz", "encryption": "off"}
    here.write({"opa.json": {"distributed_tracing": tracing, "decision_logs": {"console": True}}})
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    with here.run("-c", "opa.json") as server:
        server.ask(
            "POST",
            "/v1/data/x",
            {"input": 1},
            headers={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"},
        )
        assert wait_until(lambda: here.logged("Decision Log"))[0]["trace_id"] == trace
        (spans, *_) = wait_until(lambda: here.management.posts.get("/v1/traces"), "the spans")
        assert b"authz" in spans
        assert bytes.fromhex(trace) in spans


@deployment
def a_wait_before_shutdown(here):
    with here.run("--shutdown-wait-period=3", "--shutdown-grace-period=1") as server:
        server.ask("PUT", "/v1/data/x", 1, want=204)
        server.process.send_signal(signal.SIGTERM)
        assert server.result("x") == 1
        here.note(server.process.wait(PATIENCE))


@deployment
def what_stops_the_start(here):
    here.write({"broken.rego": "package p\nallow if {", "ok.rego": "package p"})
    here.fails("broken.rego")
    here.fails("absent.rego")
    here.fails("--no-such-flag")
    here.fails("--set=no-value")
    here.fails("--set=plugins.kafka.topic=a")
    here.fails("--set=bundles.a.service=absent")
    here.fails("--tls-cert-file=tls.crt")
    here.fails("--verification-key=secret", "ok.rego")
    with socket.create_server(("127.0.0.1", 0)) as busy, suppress(ConnectionError):
        here.fails(address=f"127.0.0.1:{busy.getsockname()[1]}")


@pytest.mark.parametrize("scenario", DEPLOYMENTS, ids=lambda each: each.__name__)
def test_both_behave_alike(tmp_path, scenario):
    seen = {}
    for program in ("opa", "regate"):
        with site(tmp_path, program) as here:
            scenario(here)
        seen[program] = here.seen
    assert seen["regate"] == seen["opa"] != []
