"""The token and the client certificate to present now. Both can change while Regate runs."""

import os
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Lock
from typing import Annotated, Any

import msgspec

from regate.kube.errors import ClusterError
from regate.kube.kubeconfig import ClusterConfig, Plugin, read_file
from regate.net.messages import Request
from regate.net.tls import TlsSettings

_PLUGIN_SECONDS = 60
_EXPIRY_MARGIN = timedelta(seconds=10)


class _Issued(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def has_expired(self) -> bool:
        expiry = self.expiration_timestamp
        return expiry is not None and expiry - _EXPIRY_MARGIN < datetime.now(UTC)


class _ExecCredential(msgspec.Struct):
    status: _Issued


class Credentials:
    def __init__(self, config: ClusterConfig) -> None:
        self._server = config.server
        self._user = config.user
        self._issued: _Issued | None = None
        self._plugin_lock = Lock()

    def sign(self, request: Request) -> Request:
        token, tls = self.current()
        # As in kubectl, a token never travels in the clear.
        is_sent = token and request.url.scheme == "https"
        bearer = {"Authorization": f"Bearer {token}"} if is_sent else {}
        return replace(request, headers={**request.headers, **bearer}, tls=tls)

    def current(self) -> tuple[str, TlsSettings]:
        """Files are read each time: that costs far less than the request that follows."""
        user = self._user
        token = read_file(user.token_file).decode("latin-1") if user.token_file else user.token
        identity = [
            _content(user.client_certificate_data, user.client_certificate),
            _content(user.client_key_data, user.client_key),
        ]
        if user.exec and not (token or any(identity)):
            issued = self._from_plugin(user.exec)
            token = issued.token
            identity = [issued.client_certificate_data.encode(), issued.client_key_data.encode()]
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise ClusterError("the token is not one line of ASCII text")
        authority = self._authority()
        return token, TlsSettings(
            authorities=(authority,) if authority else (),
            identity=b"\n".join(filter(None, identity)),
            skip_verify=self._server.insecure_skip_tls_verify,
            server_name=self._server.tls_server_name,
        )

    def forget(self) -> None:
        """Makes the next request run the plugin again."""
        self._issued = None

    def _authority(self) -> bytes:
        return _content(self._server.certificate_authority_data, self._server.certificate_authority)

    def _from_plugin(self, plugin: Plugin) -> _Issued:
        with self._plugin_lock:
            issued = self._issued
            if issued is None or issued.has_expired():
                issued = self._issued = _run_plugin(plugin, self._plugin_request(plugin))
            return issued

    def _plugin_request(self, plugin: Plugin) -> str:
        spec: dict[str, Any] = {"interactive": False}
        if plugin.provide_cluster_info:
            spec["cluster"] = {
                "server": self._server.server,
                "certificate-authority-data": self._authority(),
                "tls-server-name": self._server.tls_server_name,
                "insecure-skip-tls-verify": self._server.insecure_skip_tls_verify,
                "proxy-url": self._server.proxy_url,
            }
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        return msgspec.json.encode(request).decode()


def _content(data: bytes, path: str) -> bytes:
    return data or (read_file(path) if path else b"")


def _run_plugin(plugin: Plugin, request: str) -> _Issued:
    variables = {variable.name: variable.value for variable in plugin.env or ()}
    subject = f"the credential plugin {plugin.command}"
    try:
        done = subprocess.run(
            [plugin.command, *(plugin.args or ())],
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_SECONDS,
        )
    except OSError as error:
        reason = str(error.strerror).lower()
        raise ClusterError(f"{subject}: {reason}", hint=plugin.install_hint.strip()) from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{subject} took more than {_PLUGIN_SECONDS} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise ClusterError(f"{subject} exited with {done.returncode}: {said}")
    try:
        return msgspec.json.decode(done.stdout, type=_ExecCredential).status
    except msgspec.DecodeError as error:
        raise ClusterError(f"{subject} printed no ExecCredential: {error}") from None
