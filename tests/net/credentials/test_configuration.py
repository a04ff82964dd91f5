"""Reading credentials from the configuration. Nothing here sends a request."""

import subprocess
import sys

import pytest

from regate.server.settings.documents import ConfigError
from tests.support.certificates import public_pem
from tests.support.cloud import SECRET
from tests.support.credentials import (
    ENVIRONMENT,
    KEY,
    KEYS,
    KINDS,
    REGISTRY,
    assume_role,
    azure,
    config_of,
    gcp,
    key_vault,
    kms,
    oauth2,
    remote_of,
    s3,
    write_config,
)

CERTIFICATE = {"cert": "a", "private_key": "b"}


@pytest.mark.parametrize(
    ("credentials", "options", "want"),
    [
        ({"plugin": "mine"}, {}, "credentials.plugin: Regate does not support"),
        (
            {"bearer": {"token": SECRET}} | azure(),
            {},
            "either `bearer` or `azure_managed_identity`",
        ),
        (oauth2(), {}, "oauth2: expected exactly one of client_secret"),
        (oauth2(client_secret=SECRET, signing_key="client"), {}, "expected exactly one of"),
        (oauth2(client_secret=SECRET, grant_type="jwt_bearer"), {}, "exactly one of signing_key"),
        (oauth2(client_secret=SECRET, grant_type="password"), {}, "'password' is not one of"),
        (oauth2(client_secret=SECRET, token_url="${CLOUD}"), {}, "must be an https:// URL"),
        (oauth2(client_secret=SECRET, scope="a"), {}, "did you mean scopes?"),
        (oauth2(client_secret="${NOT_SET}"), {}, "the variable NOT_SET is not set"),
        (
            {"oauth2": {"token_url": "${CLOUD_TLS}", "client_secret": "a"}},
            {},
            "`client_id` is miss",
        ),
        (oauth2(signing_key=SECRET), {}, "must name one of `keys` that has a `private_key`"),
        (oauth2(signing_key="client", thumbprint="xy"), {}, "hexadecimal"),
        (oauth2(signing_key="client", additional_claims={"a": ["${NOT_SET}"]}), {}, "NOT_SET"),
        (oauth2(aws_kms={}), {}, "`aws_signing` is missing"),
        (kms("RSASSA_PSS_SHA_256"), {}, "is not one of ECDSA_SHA_256"),
        (key_vault(vault="a/b"), {}, "vault: expected a name"),
        (key_vault(key_algorithm="none"), {}, "is not one of ES256"),
        (s3(), {}, "s3_signing: expected one of environment_credentials"),
        (s3(metadata_credentials=None), {}, "expected one of environment_credentials"),
        (s3(signature_version="2", **ENVIRONMENT), {}, "is not one of 4, 4a"),
        (s3(service="ecr", **ENVIRONMENT), {}, "must be `ecr` if the type is `oci`"),
        (s3(service="s3", **ENVIRONMENT), REGISTRY, "must be `ecr` if the type is `oci`"),
        (assume_role(sso_credentials={}), {}, "aws_signing.sso_credentials: unknown key"),
        (gcp(), {}, "expected either `audience` or `scopes`"),
        (gcp(audience="a", scopes=["b"]), {}, "expected either `audience` or `scopes`"),
        (azure(), REGISTRY, "a service of the type `oci` cannot use it"),
        ({}, {"keys": {"k": {"scope": "a"}}}, "keys.k: `key` is missing"),
        ({}, {"keys": {"k": {"private_key": SECRET}}}, "private_key: RS256 needs a PEM key"),
        ({}, {"keys": {"k": {"private_key": public_pem(KEY)}}}, "not a PEM private key"),
        ({}, {"keys": {"k": KEYS["client"] | {"algorithm": "RS256"}}}, "cannot sign with RS256"),
        ({}, {"bundles": {"b": {"signing": {"keyid": "client"}}}}, "`keys` has no 'client'"),
        ({}, {"bundles": {"b": {"signing": {"scope": "a"}}}}, "no `keys` to verify with"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_a_fault_is_named(credentials, options, want):
    with pytest.raises(ConfigError) as raised:
        config_of(credentials, **options)
    assert want in str(raised.value)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    ("kind", "variable"),
    [
        ("container", "AWS_REGION"),
        ("web identity", "AWS_ROLE_ARN"),
        ("web identity", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    ],
)
def test_a_missing_variable_is_named(monkeypatch, kind, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(ConfigError, match=f"{variable} is not set"):
        config_of(KINDS[kind])


@pytest.mark.parametrize(
    ("credentials", "want"),
    [
        ({"client_tls": CERTIFICATE | {"cert_reread_interval_seconds": 5}}, "seconds: has no eff"),
        ({"gcp_metadata": None}, "gcp_metadata: has no value, so it is off"),
        (gcp(audience="a", id_token_path="/a"), "id_token_path: has no effect"),
        (oauth2(client_secret="a", thumbprint="ab"), "thumbprint: has no effect"),
        (s3(environment_credentials={"aws_default_region": "a"}), "region: has no effect"),
        (s3(web_identity_credentials={"iam_role_arn": "a"}), "AWS_ROLE_ARN gives it"),
        (assume_role(metadata_credentials={}, **ENVIRONMENT), "metadata_credentials: has no eff"),
        (assume_role(signature_version="4a", **ENVIRONMENT), "signed with version 4"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_key_without_effect_gets_a_warning(credentials, want):
    [warning] = config_of(credentials).warnings
    assert want in warning


def test_only_a_public_part_verifies():
    both = KEYS["client"] | {"key": public_pem(KEY)}
    config = config_of(oauth2(signing_key="both"), keys=KEYS | {"both": both})
    assert {name: key.text.decode() for name, key in config.keys.items()} == {"both": both["key"]}


def test_a_domain_moves_sts():
    credentials = s3(web_identity_credentials={"aws_domain": "Example.test"})
    [source] = remote_of(credentials).service.credentials.sources
    assert source.role.sts_url == "https://sts.eu-west-1.example.test"


@pytest.mark.parametrize(
    ("kind", "module", "extra"),
    [
        ("environment", "botocore", "aws"),
        ("version 4a", "awscrt", "aws"),
        ("kms", "botocore", "aws"),
        ("gcp access", "google.auth", "gcp"),
        ("azure", "azure.identity", "azure"),
        ("key vault", "azure.identity", "azure"),
    ],
)
def test_a_missing_library_is_named_with_its_extra(monkeypatch, kind, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(
        ConfigError, match=rf"needs {module}: run `pip install 'regate\[{extra}\]'`"
    ):
        config_of(KINDS[kind])


def test_reading_imports_no_library_of_a_provider():
    services = {name: {"url": "${CLOUD}", "credentials": each} for name, each in KINDS.items()}
    script = """if True:
        import sys
        from regate.cli.serve import serve, settings_from
        with serve.make_context("serve", ["--config", sys.argv[1]]) as context:
            settings_from(dict(context.params))
        print(*sys.modules)
    """
    config = write_config({}, services=services | {"s": {"url": "${CLOUD}"}})
    modules = subprocess.check_output([sys.executable, "-c", script, config], text=True).split()
    assert "regate.net.credentials.gcp" in modules
    assert not {"botocore", "awscrt", "google.auth", "azure.identity", "httpcore"} & set(modules)
