"""AWS, where the comparison with `opa` does not reach."""

import json
from pathlib import Path

import pytest

from regate.bundles import BundleError
from tests.support.cloud import BUNDLE, SECRET
from tests.support.credentials import (
    ENVIRONMENT,
    KINDS,
    REGISTRY,
    assume_role,
    download,
    remote_of,
    s3,
)


@pytest.mark.parametrize("kind", ["environment", "version 4a"])
def test_the_store_refuses_a_signature_by_the_wrong_secret(monkeypatch, kind):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(BundleError, match="401"):
        download(remote_of(KINDS[kind]))


@pytest.mark.parametrize("variable", ["AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"])
def test_a_session_token_comes_from_the_environment(cloud, monkeypatch, variable):
    cloud.aws_keys["AKID"] = f"{SECRET}-key", "session"
    monkeypatch.setenv("AWS_SECURITY_TOKEN", "older")
    monkeypatch.setenv(variable, "session")
    assert download(remote_of(KINDS["environment"])) == BUNDLE


@pytest.mark.parametrize("version", ["4", "4a"])
def test_another_service_has_its_path_escaped_twice(cloud, version):
    credentials = s3(service="execute-api", signature_version=version, **ENVIRONMENT)
    download(remote_of(credentials, resource="a b?z=1&a=2"))
    assert [each.signer.service for each in cloud.served] == ["execute-api"]


def test_a_profile_is_read_for_each_request(cloud, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "team")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "shared")
    remote = remote_of(KINDS["profile"])
    for key_id in ("A", "B"):
        cloud.aws_keys[key_id] = "s", "t"
        lines = [f"aws_access_key_id={key_id}", "aws_secret_access_key=s", "aws_session_token=t"]
        Path("shared").write_text("\n".join(["[team]", *lines]))
        download(remote)
    assert [each.signer.key_id for each in cloud.served] == ["A", "B"]


def test_an_instance_is_asked_for_the_named_role_with_a_token(cloud):
    download(remote_of(KINDS["instance"]))
    token, role = cloud.issuing
    assert token.headers["x-aws-ec2-metadata-token-ttl-seconds"] == "60"
    assert role.path == "/latest/meta-data/iam/security-credentials/reader"


def test_a_container_on_ecs_has_a_relative_address(cloud, monkeypatch):
    host = cloud.origin.removeprefix("http://")
    monkeypatch.setattr("botocore.utils.ContainerMetadataFetcher.IP_ADDRESS", host)
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/container?task=1")
    download(remote_of(KINDS["container"]))
    assert [each.target for each in cloud.issuing] == ["/container?task=1"]


def test_a_web_identity_is_exchanged_without_a_signature(cloud):
    download(remote_of(s3(web_identity_credentials={"aws_region": "ap-south-1"})))
    [asked] = cloud.issuing
    assert "authorization" not in asked.headers
    assert asked.form == {
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": "arn:aws:iam::1:role/a",
        "RoleSessionName": "open-policy-agent",
        "WebIdentityToken": f"{SECRET}-file",
    }
    assert cloud.served[0].signer == ("ASIA1", "ap-south-1", "s3")


@pytest.mark.parametrize(
    ("source", "key_id"),
    [
        (ENVIRONMENT, "AKID"),
        ({"profile_credentials": {}}, "AKID"),
        ({"metadata_credentials": {"iam_role": "reader"}}, "ASIA1"),
        ({"web_identity_credentials": {"iam_role_arn": "arn:aws:iam::3:role/c"}}, "ASIA1"),
    ],
)
def test_a_role_is_assumed_with_the_key_of_another_source(cloud, source, key_id):
    download(remote_of(assume_role(**source)))
    asked = cloud.issuing[-1]
    assert asked.signer == (key_id, "eu-west-1", "sts")
    assert (asked.form["Action"], asked.form["RoleArn"]) == ("AssumeRole", "arn:aws:iam::2:role/b")
    assert cloud.served[0].signer.key_id not in ("AKID", key_id)


def test_a_refusal_has_its_code(cloud):
    error = f"<Error><Code>AccessDenied</Code><Message>{SECRET}</Message></Error>"
    cloud.intercept = lambda _: (403, {}, f"<ErrorResponse>{error}</ErrorResponse>")
    with pytest.raises(BundleError, match=r"403 Forbidden \(AccessDenied\)$"):
        download(remote_of(KINDS["web identity"]))


def test_only_the_named_sources_are_tried(cloud, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(BundleError) as raised:
        download(remote_of(s3(profile_credentials={"profile": "other"}, **ENVIRONMENT)))
    assert "environment_credentials: AWS_ACCESS_KEY_ID and" in str(raised.value)
    assert "no access key for the profile 'other'" in str(raised.value)
    assert cloud.requests == []


def test_no_role_is_guessed_outside_a_container(cloud, monkeypatch):
    monkeypatch.delenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
    with pytest.raises(BundleError, match="`iam_role` is not given"):
        download(remote_of(KINDS["container"]))
    assert cloud.requests == []


def test_settings_for_other_aws_tools_cause_no_other_request(cloud, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
    monkeypatch.setenv("AWS_PROFILE", "missing")
    download(remote_of(KINDS["web identity"]))
    assert len(cloud.issuing) == 1


def test_one_login_to_ecr_serves_every_pull(cloud):
    remote = remote_of(KINDS["environment"], **REGISTRY)
    assert download(remote) == download(remote) == BUNDLE
    assert [each.signer for each in cloud.issuing] == [("AKID", "eu-west-1", "ecr")]
    assert {each.headers["authorization"] for each in cloud.served} == {f"Basic {SECRET}-token-1"}


def test_sso_uses_the_session_of_the_profile(cloud):
    download(remote_of(KINDS["sso"]))
    [asked] = cloud.issuing
    assert asked.query == {"account_id": "123", "role_name": "reader"}
    assert asked.headers["x-amz-sso_bearer_token"] == f"{SECRET}-sso"
    assert cloud.served[0].signer.region == "eu-south-1"


def test_sso_renews_its_session_if_it_can(cloud, caplog):
    [file] = Path(".aws/sso/cache").iterdir()
    expired = {"accessToken": SECRET, "expiresAt": "2001-01-01T00:00:00Z"}
    client = {"clientId": "c", "clientSecret": SECRET, "refreshToken": SECRET}
    file.write_text(json.dumps(expired | client | {"registrationExpiresAt": "2999-01-01T00:00Z"}))
    cloud.intercept = lambda _: (400, {}, {"message": SECRET})
    with pytest.raises(BundleError, match="run `aws sso login`"):
        download(remote_of(KINDS["sso"]))
    assert SECRET not in caplog.text
    cloud.intercept = lambda _: None
    download(remote_of(KINDS["sso"]))
    assert cloud.issuing[-1].headers["x-amz-sso_bearer_token"] == f"{SECRET}-sso-renewed"
