"""Finding a cluster and its credentials. Nothing here opens a connection."""

import json
import sys

import pytest

from regate.kube.kubeconfig import Credentials, load_config
from regate.rego.errors import RegoError

CONFIG = """\
current-context: one  # the usual
contexts:
  - {name: one, context: {cluster: one, user: ada}}
  - {name: two, context: {cluster: two}}
clusters:
  - {name: one, cluster: {server: "https://one.example", extensions: null}}
  - {name: two, cluster: {server: "https://two.example", certificate-authority: pki/ca.crt}}
users:
  - {name: ada, user: USER}
"""


@pytest.fixture(autouse=True)
def _nowhere(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        monkeypatch.delenv(name, raising=False)


def write(path, user=None, text=CONFIG):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.replace("USER", json.dumps(user or {"token": "t"})).encode())
    return str(path)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff---\n" + CONFIG.replace("\n", "\r\n")])
def test_the_current_context_or_a_named_one(tmp_path, text):
    path = write(tmp_path / "config", text=text)
    assert load_config(path).user.token == "t"
    other = load_config(path, context="two").server
    assert other.server == "https://two.example"
    assert other.certificate_authority == str(tmp_path / "pki/ca.crt")


def test_the_places_where_kubectl_looks_in_their_order(tmp_path, monkeypatch):
    with pytest.raises(RegoError, match="no such kubeconfig"):
        load_config(None)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    assert load_config(None).server.server == "https://[::1]:443"
    home = write(tmp_path / ".kube/config")
    assert load_config(None).server.server == "https://one.example"
    first = write(tmp_path / "first", text="current-context: two")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/absent:{first}:{home}")
    assert load_config(None).server.server == "https://two.example"
    assert load_config("in-cluster").user.token_file.endswith("serviceaccount/token")


def test_in_cluster_outside_a_pod():
    with pytest.raises(RegoError, match="this is not a pod"):
        load_config("in-cluster")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "config: no current-context is set"),
        ("a: [", "config:2: invalid YAML"),
        ("contexts: 3", r"config: Expected `array \| null`.*contexts"),
        (CONFIG.replace("context: one", "context: three"), "there is no context named 'three'"),
        (CONFIG.replace('server: "https://one.example", ', ""), "cluster 'one'.*`server`"),
    ],
)
def test_a_broken_file(tmp_path, text, complaint):
    with pytest.raises(RegoError, match=complaint):
        load_config(write(tmp_path / "config", text=text))


def plugin(*command, **fields):
    return {"exec": {"apiVersion": "v1", "command": command[0], "args": command[1:], **fields}}


@pytest.mark.parametrize(
    ("user", "complaint"),
    [
        ({"token": "t", "as": "root"}, "user 'ada': as is not supported"),
        ({"auth-provider": {"name": "oidc"}}, "auth-provider is not supported"),
        ({"client-key-data": "secret!"}, "base64.*client-key-data"),
        ({"token": "secret\nsecret"}, "not one line"),
        ({"tokenFile": "absent"}, "absent: no such file"),
        (plugin("./absent", installHint="install it"), "(?s)no such file.*hint: install it"),
        (plugin(sys.executable, "-c", "exit('log in first')"), "exited with 1: log in first"),
        (plugin(sys.executable, "-c", "print('secret')"), "printed no ExecCredential"),
    ],
)
def test_unusable_credentials_are_explained_and_not_shown(tmp_path, user, complaint):
    with pytest.raises(RegoError, match=complaint) as raised:
        Credentials(load_config(write(tmp_path / "config", user))).current()
    assert "secret" not in str(raised.value)
