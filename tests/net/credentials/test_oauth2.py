"""OAuth2, where the comparison with `opa` does not reach."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from regate.bundles import BundleError
from tests.support.certificates import new_key
from tests.support.cloud import from_base64url
from tests.support.credentials import KEY, KINDS, download, key_vault, kms, remote_of


def verified_header(jwt, key):
    message, _, signature = jwt.rpartition(".")
    header, raw = json.loads(from_base64url(jwt.split(".")[0])), from_base64url(signature)
    half = (key.key_size + 7) // 8
    der = utils.encode_dss_signature(int.from_bytes(raw[:half]), int.from_bytes(raw[half:]))
    digest = getattr(hashes, f"SHA{header['alg'][2:]}")()
    key.public_key().verify(der, message.encode(), ec.ECDSA(digest))
    return header


def test_the_private_key_signs_the_assertion(cloud):
    download(remote_of(KINDS["jwt bearer"]))
    assert verified_header(cloud.issuing[0].form["assertion"], KEY)["alg"] == "ES256"


@pytest.mark.parametrize(("curve", "bits"), [("P-256", 256), ("P-384", 384), ("P-521", 512)])
def test_kms_signs_the_assertion(cloud, curve, bits):
    cloud.signing_key = new_key(curve)
    download(remote_of(kms(f"ECDSA_SHA_{bits}")))
    signing, grant = cloud.issuing
    asked = json.loads(signing.body)
    assert signing.signer == ("AKID", "eu-west-1", "kms")
    assert (asked["KeyId"], asked["MessageType"]) == ("alias/app", "DIGEST")
    assert asked["SigningAlgorithm"] == f"ECDSA_SHA_{bits}"
    assert verified_header(grant.form["client_assertion"], cloud.signing_key)["alg"] == f"ES{bits}"


@pytest.mark.parametrize(
    ("fields", "target"),
    [
        ({}, "sign?api-version=7.4"),
        ({"key_version": "v2", "api_version": "7.5"}, "v2/sign?api-version=7.5"),
    ],
)
def test_key_vault_signs_the_assertion(cloud, fields, target):
    download(remote_of(key_vault(**fields)))
    identity, signing, grant = cloud.issuing
    assert identity.query["resource"] == f"{cloud.tls_origin}/vaults/safe"
    assert signing.target == f"/vaults/safe/keys/app/{target}"
    assert json.loads(signing.body)["alg"] == "ES256"
    assert verified_header(grant.form["client_assertion"], cloud.signing_key)["alg"] == "ES256"


def test_the_assertion_file_is_read_for_each_token(cloud):
    cloud.lifetime, remote = 0, remote_of(KINDS["assertion file"])
    for text in ("first\n", "second\n"):
        Path("token").write_text(text)
        download(remote)
    assert [each.form["client_assertion"] for each in cloud.issuing] == ["first", "second"]
    Path("token").unlink()
    with pytest.raises(BundleError, match="token: no such file"):
        download(remote)


@pytest.mark.parametrize(
    ("status", "body", "want"),
    [
        (401, {"error": "invalid_client"}, "answered 401 Unauthorized (invalid_client)"),
        (200, {"access_token": "a", "token_type": "mac"}, "not a bearer token"),
        (200, {"access_token": " ", "token_type": "Bearer"}, "no usable token"),
        (200, {"access_token": "a\r\nb: c", "token_type": "Bearer"}, "no usable token"),
        (200, b" " * (2 << 20), "larger than the limit"),
    ],
    ids=["refusal", "type", "empty", "two-lines", "large"],
)
def test_a_bad_answer_is_named_and_nothing_is_sent(cloud, status, body, want):
    cloud.intercept = lambda _: (status, {}, body)
    with pytest.raises(BundleError, match="getting a token from the OAuth2 server") as raised:
        download(remote_of(KINDS["client secret"]))
    assert want in str(raised.value)
    assert cloud.requests == cloud.issuing


def test_the_authority_of_the_service_does_not_vouch_for_the_token_server(cloud, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(BundleError, match="not trusted"):
        download(remote_of(KINDS["client secret"], {"tls": {"ca_cert": "cloud.crt"}}))
    assert cloud.requests == []
