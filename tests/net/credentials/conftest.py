"""Every test here runs beside the mock cloud, with no real account, and can dial nothing else."""

import json
import os
from hashlib import sha1
from pathlib import Path

import pytest

from regate.net.credentials.azure import key_vault
from tests.support.certificates import issue
from tests.support.cloud import SECRET, Cloud
from tests.support.dial_guard import sitecustomize

_PROVIDERS = ("AWS_", "AZURE_", "IDENTITY_", "MSI_", "GCE_", "GOOGLE_")
_AWS_FILES = {
    "credentials": f"[default]\naws_access_key_id=AKID\naws_secret_access_key={SECRET}-key\n",
    "config": """
[default]
sso_session = team
sso_account_id = 123
sso_role_name = reader
region = eu-south-1
[sso-session team]
sso_region = us-east-2
sso_start_url = https://127.0.0.1/start
""",
    f"sso/cache/{sha1(b'team').hexdigest()}.json": json.dumps(
        {"accessToken": f"{SECRET}-sso", "expiresAt": "2999-01-01T00:00:00Z"}
    ),
}


@pytest.fixture(autouse=True)
def refused_dials(tmp_path, monkeypatch):
    """The file of the hosts that the guard refused, here or in a subprocess. It must end empty."""
    path = tmp_path / "refused-dials"
    path.touch()
    monkeypatch.setenv("DIAL_GUARD_FILE", str(path))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)
    yield path
    assert path.read_text() == ""


@pytest.fixture(autouse=True)
def cloud(refused_dials, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(_PROVIDERS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    Path("token").write_text(f"{SECRET}-file")
    for name, text in _AWS_FILES.items():
        Path(".aws", name).parent.mkdir(parents=True, exist_ok=True)
        Path(".aws", name).write_text(text)
    cloud = Cloud()
    cloud.identity = issue("cloud", hosts=["127.0.0.1"])
    tls = cloud.identity.server_context(tmp_path)
    with cloud.listening() as cloud.origin, cloud.listening(tls) as cloud.tls_origin:
        variables = {
            "HOME": tmp_path,
            "XDG_CACHE_HOME": tmp_path,
            "CLOUD": cloud.origin,
            "CLOUD_TLS": cloud.tls_origin,
            "SSL_CERT_FILE": cloud.identity.write(tmp_path, "cloud")[0],
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "AKID",
            "AWS_SECRET_ACCESS_KEY": f"{SECRET}-key",
            "AWS_ROLE_ARN": "arn:aws:iam::1:role/a",
            "AWS_WEB_IDENTITY_TOKEN_FILE": "token",
            "AWS_ENDPOINT_URL": cloud.origin,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": cloud.origin,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{cloud.origin}/container",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(key_vault, "VAULT_URL", f"{cloud.tls_origin}/vaults/{{name}}")
        yield cloud
