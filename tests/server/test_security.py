"""TLS, client certificates and bearer tokens, on both ports."""

import grpc
import httpx
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

from regate.v1.policy_pb2 import StatusRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support.certificates import authority, client_context, issue
from tests.support.server import PATIENCE, Server, fail_to_start, wait_until, write_bundle

AUTHORITY, STRANGER = authority(), authority("Another authority")
REACHED = 400  # what /v1/admit says to an empty body, once past the guard


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("bundle"), {"p.rego": "package p"})


def tls_flags(folder, issuer=AUTHORITY):
    certificate, key = issue("server", issuer, hosts=["127.0.0.1"]).write(folder)
    return ["--tls-cert", certificate, "--tls-key", key]


def grpc_code(channel, metadata=()):
    try:
        PolicyServiceStub(channel).Status(StatusRequest(), timeout=PATIENCE, metadata=metadata)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def outcomes(server, folder, trusted=AUTHORITY, identity=None):
    """Over new connections: the HTTP status or None, and the gRPC code."""
    context, pair = client_context(trusted.pem), ()
    if identity:
        context.load_cert_chain(*identity.write(folder, "client"))
        pair = identity.key_pem.encode(), identity.pem.encode()
    try:
        url = f"{server.url}/v1/admit"
        status = httpx.post(url, verify=context, trust_env=False, timeout=PATIENCE).status_code
    except httpx.TransportError:
        status = None
    credentials = grpc.ssl_channel_credentials(trusted.pem.encode(), *pair)
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(server.grpc_address, credentials, options) as channel:
        return status, grpc_code(channel)


def test_a_renewed_certificate_is_used_once_it_is_whole(bundle, tmp_path):
    with Server(bundle, *tls_flags(tmp_path), authority=AUTHORITY) as server:
        assert outcomes(server, tmp_path, STRANGER) == (None, "UNAVAILABLE")
        renewed = issue("server", STRANGER, hosts=["127.0.0.1"])
        (tmp_path / "tls.crt").write_text(renewed.pem)
        while not server.logged("certificate not renewed"):
            assert outcomes(server, tmp_path) == (REACHED, "OK")
        assert outcomes(server, tmp_path) == (REACHED, "OK")
        (tmp_path / "tls.key").write_text(renewed.key_pem)
        wait_until(lambda: outcomes(server, tmp_path, STRANGER) == (REACHED, "OK"))
        assert outcomes(server, tmp_path) == (None, "UNAVAILABLE")


def test_mutual_tls(bundle, tmp_path):
    (clients := tmp_path / "clients.crt").write_text(AUTHORITY.pem)
    flags = [*tls_flags(tmp_path), "--tls-ca-cert", clients]
    known, unknown = issue("client", AUTHORITY), issue("client", STRANGER)
    with Server(bundle, *flags, authority=AUTHORITY) as server:
        assert outcomes(server, tmp_path, identity=known) == (REACHED, "OK")
        assert outcomes(server, tmp_path) == (401, "UNAVAILABLE")
        for identity in (unknown, issue("expired", AUTHORITY, days=(-2, -1))):
            assert outcomes(server, tmp_path, identity=identity) == (None, "UNAVAILABLE")
        assert server.http.get("/health?bundles").is_success
        clients.write_text(STRANGER.pem)
        wait_until(lambda: outcomes(server, tmp_path, identity=unknown) == (REACHED, "OK"))
        assert outcomes(server, tmp_path, identity=known) == (None, "UNAVAILABLE")


@pytest.fixture(scope="module")
def guarded(bundle, tmp_path_factory):
    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.write_bytes(b"\xef\xbb\xbffirst\r\n\r\n second \r\n")
    with Server(bundle, "--token-file", tokens) as server:
        yield server


def accepts(server, *authorizations):
    headers = [("authorization", each) for each in authorizations]
    got = server.http.post("/v1/admit", headers=headers).status_code
    both = got, grpc_code(server.channel, headers)
    return {(REACHED, "OK"): True, (401, "UNAUTHENTICATED"): False}.get(both, both)


@pytest.mark.parametrize(
    ("authorizations", "want"),
    [
        (["Bearer first"], True),
        (["bearer second"], True),
        ([], False),
        (["Bearer"], False),
        (["Bearer firs"], False),
        (["Bearer firsts"], False),
        (["Bearer FIRST"], False),
        (["Basic first"], False),
        (["first"], False),
        (["Bearer wrong", "Bearer first"], False),
    ],
)
def test_tokens(guarded, authorizations, want):
    assert accepts(guarded, *authorizations) is want


def test_only_health_needs_no_token(guarded):
    assert guarded.http.get("/health?bundles").is_success
    assert HealthStub(guarded.channel).Check(HealthCheckRequest(), timeout=PATIENCE).status == 1
    for path in ("/", "/health/x", "/healthz"):
        assert guarded.http.get(path).status_code == 401
    listing = iter([ServerReflectionRequest(list_services="")])
    for stream in (
        ServerReflectionStub(guarded.channel).ServerReflectionInfo(listing, timeout=PATIENCE),
        guarded.stub.WatchStatus(StatusRequest(), timeout=PATIENCE),
    ):
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            next(stream)


def test_tokens_are_replaced_without_a_restart(bundle, tmp_path):
    (tokens := tmp_path / "tokens").write_text("old")
    with Server(bundle, "--token-file", tokens) as server:
        tokens.write_text("")
        while not server.logged("token file not renewed"):
            assert (accepts(server, "Bearer old"), accepts(server, "Bearer")) == (True, False)
        tokens.write_text("new")
        wait_until(lambda: accepts(server, "Bearer new") is True)
        assert accepts(server, "Bearer old") is False


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ("--tls-cert={}/tls.crt", "both --tls-cert and --tls-key"),
        ("--tls-ca-cert={}/tls.crt", "both --tls-cert and --tls-key"),
        ("--tls-cert={}/tls.crt --tls-key={}/tls.crt", "not a PEM certificate and its"),
        ("--tls-cert={}/tls.crt --tls-key={}/absent", "absent: No such file"),
        ("--token-file={}/empty", "empty holds no token"),
        ("--token-file=", "cannot use the token file"),
    ],
)
def test_unusable_credentials_stop_the_start(bundle, tmp_path, flags, want):
    tls_flags(tmp_path)
    (tmp_path / "empty").write_text("\n")
    assert want in fail_to_start(bundle, *(each.format(tmp_path) for each in flags.split()))


@pytest.mark.parametrize(
    "name",
    [
        "CONFIG",
        "TOKEN_FILE",
        "TLS_CERT",
        "TLS_CA_CERT",
        "FROZEN",
        "FROZEN_DIGEST",
        "SCOPE",
        "ALLOW_HOST",
    ],
)
def test_an_empty_variable_turns_no_check_off(bundle, name):
    assert f"REGATE_{name} is set, but empty" in fail_to_start(bundle, env={f"REGATE_{name}": ""})


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        ("--http=:8181", "without authentication"),
        ("--grpc=[::]:9191", "without authentication"),
        ("--http=:8181 --token-file={}/token", "with tokens in clear text"),
        ("--http=localhost:8181 --grpc=[::1]:9191", None),
    ],
)
def test_an_exposed_port_is_warned_of(tmp_path, flags, want):
    """The warning comes before the load, which fails here, so nothing is ever bound."""
    (tmp_path / "token").write_text("secret")
    said = fail_to_start(tmp_path / "absent", *(each.format(tmp_path) for each in flags.split()))
    assert f"beyond loopback {want}" in said if want else "beyond loopback" not in said
