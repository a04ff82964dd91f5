"""With one configuration, the real `opa` and Regate ask the same of the mock cloud.

OPA's addresses for STS, ECR, KMS, SSO, Key Vault and EC2 are fixed, so those are not compared.
"""

import json
import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from regate.bundles import BundleError
from tests.support.certificates import authority, issue, new_key, private_pem
from tests.support.cloud import BUNDLE, SECRET, Cloud, from_base64url
from tests.support.credentials import (
    ENVIRONMENT,
    KINDS,
    REGISTRY,
    azure,
    download,
    gcp,
    oauth2,
    remote_of,
    s3,
    write_config,
)
from tests.support.opa_server import opa_server

# Each client has its own.
INCIDENTAL = {"user-agent", "accept", "accept-encoding", "content-length", "x-ms-client-request-id"}
EXTRAS = {
    "scopes": ["read", "write"],
    "additional_headers": {"x-tenant": "a"},
    "additional_parameters": {"resource": "a b&c"},
}
JWT = {
    "signing_key": "client",
    "include_jti_claim": True,
    "thumbprint": "8F1BDDDE9982299E62749C20EDDBAAC57F619D04",
    "additional_claims": {"iss": "app", "aud": ["a", "b"], "n": {"m": 1.5}, "scope": "lost"},
}
APP_SERVICE = {"IDENTITY_ENDPOINT": "$CLOUD/azure", "IDENTITY_HEADER": SECRET}
WORKLOAD = {"AZURE_CLIENT_ID": "c", "AZURE_TENANT_ID": "t", "AZURE_FEDERATED_TOKEN_FILE": "token"}
REGION = {"aws_region": "ap-south-1"}


def case(name, credentials, variables=(), **options):
    return pytest.param(credentials, dict(variables), options, id=name)


def run_opa(config):
    """Until it has the bundle. Its proxy is a trap for any request that would leave loopback."""
    with (trap := Cloud()).listening() as proxy:
        try:
            env = os.environ | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "TMPDIR": os.getcwd()}
            with opa_server("--config-file", config, env=env):
                pass
        finally:
            assert trap.requests == []


def described(jwt):
    header, claims = (json.loads(from_base64url(each)) for each in jwt.split(".")[:2])
    claims["exp"] -= claims.pop("iat")
    return header, claims | {"jti": len(claims.get("jti", ""))}


def summary(cloud):
    """What was asked of the issuers, and who the store took the client for."""
    asked = []
    for each in cloud.issuing:
        headers = {name: text for name, text in each.headers.items() if name not in INCIDENTAL}
        form = {k: described(v) if v.startswith("eyJ") else v for k, v in each.form.items()}
        if (request := (each.method, each.path, each.query, headers, form)) not in asked:
            asked.append(request)
    first = cloud.served[0]
    scheme, signer = first.headers["authorization"].split()[0], first.signer
    cloud.requests.clear()
    return asked, first.target, scheme, signer and (signer.key_id[:4], *signer[1:])


@pytest.mark.parametrize(
    ("credentials", "variables", "options"),
    [
        case("client secret", oauth2(client_secret="a:b c+%", **EXTRAS)),
        case(
            "own scope",
            oauth2(client_secret="a", scopes=["a"], additional_parameters={"scope": "b"}),
        ),
        case("client assertion", oauth2(client_assertion="a", client_assertion_type="b", **EXTRAS)),
        case("assertion file", KINDS["assertion file"]),
        case("signed assertion", oauth2(**JWT, **EXTRAS)),
        case(
            "jwt bearer", oauth2(grant_type="jwt_bearer", client_secret="unused", **JWT, **EXTRAS)
        ),
        case(
            "rsa",
            KINDS["jwt bearer"],
            keys={"client": {"private_key": private_pem(new_key("RSA"))}},
        ),
        case(
            "hmac",
            KINDS["signed assertion"],
            keys={"client": {"algorithm": "HS256", "private_key": "a" * 32}},
        ),
        case(
            "insecure",
            KINDS["client secret"],
            {"SSL_CERT_FILE": os.devnull},
            service={"allow_insecure_tls": True},
        ),
        case("oauth2 registry", KINDS["client secret"], **REGISTRY),
        case(
            "environment", KINDS["environment"], service={"headers": {"x-amz-request-payer": "r"}}
        ),
        case("odd key", KINDS["environment"], resource="a b/é.tar.gz?versionId=1"),
        case("other service", s3(service="Execute-API", **ENVIRONMENT)),
        case("glacier", s3(service="glacier", **ENVIRONMENT)),
        case("version 4a", KINDS["version 4a"], resource="a b.tar.gz"),
        case("version 4a session", s3(signature_version="4a", metadata_credentials=REGION)),
        case("profile", s3(profile_credentials={"path": ".aws/credentials", **REGION})),
        case("container", s3(metadata_credentials=REGION)),
        case("order", s3(metadata_credentials=REGION, profile_credentials={})),
        case(
            "next source", s3(metadata_credentials=REGION, **ENVIRONMENT), {"AWS_ACCESS_KEY_ID": ""}
        ),
        case("gcp access", gcp(scopes=["https://a/b.c", "d"])),
        case("gcp access path", gcp(scopes=["a"], access_token_path="/other")),
        case("gcp identity", gcp(audience="https://a/b", id_token_path="/unused")),
        case("gcp identity path", gcp(audience="a", identity_token_path="/other")),
        case("gcp registry", KINDS["gcp access"], **REGISTRY),
        case("azure", azure(), WORKLOAD),
        case("azure user", azure(client_id="c", object_id="o", mi_res_id="/a/b c")),
        case("azure resource", azure(resource="api://a/.default", api_version="2021-02-01")),
        case("app service", {"azure_managed_identity": {}}, APP_SERVICE),
        case("app service endpoint", azure(use_app_service_msi=True), APP_SERVICE),
        case("endpoint first", azure(), APP_SERVICE),
    ],
)
def test_the_requests_are_the_same(cloud, monkeypatch, credentials, variables, options):
    for name, value in variables.items():
        monkeypatch.setenv(name, os.path.expandvars(value))
    run_opa(write_config(credentials, **options))
    theirs = summary(cloud)
    assert download(remote_of(credentials, **options)) == BUNDLE
    assert summary(cloud) == theirs


def test_a_client_key_may_have_a_passphrase(cloud, tmp_path):
    issuer = authority()
    client = issue("client", issuer, key=new_key("RSA"))
    client.write(tmp_path)
    encryption = serialization.BestAvailableEncryption(SECRET.encode())
    form = serialization.PrivateFormat.TraditionalOpenSSL
    Path("tls.key").write_bytes(
        client.key.private_bytes(serialization.Encoding.PEM, form, encryption)
    )
    files = {"cert": "tls.crt", "private_key": "tls.key", "cert_reread_interval_seconds": 60}
    cloud.intercept = lambda _: (200, {}, BUNDLE)
    with cloud.listening(cloud.identity.server_context(tmp_path, issuer)) as origin:
        right = {"client_tls": files | {"private_key_passphrase": SECRET}}
        run_opa(write_config(right, {"url": origin}))
        assert download(remote := remote_of(right, {"url": origin})) == BUNDLE
        assert SECRET not in repr(remote) + repr(remote.service.tls())
        for wrong in ({}, {"private_key_passphrase": "a"}, {"private_key_passphrase": "a" * 2000}):
            with pytest.raises(BundleError, match="unusable client certificate or key"):
                download(remote_of({"client_tls": files | wrong}, {"url": origin}))
