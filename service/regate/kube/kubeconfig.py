"""Where a cluster is and how to log in to it: from a kubeconfig, or from a pod's surroundings."""

import os
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, TypeVar

import msgspec

from regate.bundles.documents import parse_json_or_yaml
from regate.kube.errors import ClusterError
from regate.net.messages import Request
from regate.net.tls import TlsSettings

IN_CLUSTER = "in-cluster"

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Ignoring one of these would mean acting as someone other than the file says.
_UNSUPPORTED = ("auth-provider", "username", "as", "as-uid", "as-groups", "as-user-extra")

Section = TypeVar("Section")
_PLUGIN_SECONDS = 60
_EXPIRY_MARGIN = timedelta(seconds=10)


class Server(msgspec.Struct, frozen=True, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""


class Variable(msgspec.Struct, frozen=True):
    name: str
    value: str


class Plugin(msgspec.Struct, frozen=True, rename="camel"):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str = ""
    provide_cluster_info: bool = False


class User(msgspec.Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: Plugin | None = None


class _Context(msgspec.Struct):
    cluster: str
    user: str = ""


class _File(msgspec.Struct, rename="kebab"):
    current_context: str = ""
    contexts: list[dict[str, Any]] | None = None
    clusters: list[dict[str, Any]] | None = None
    users: list[dict[str, Any]] | None = None


class ClusterConfig(msgspec.Struct, frozen=True):
    server: Server
    user: User


def load_config(kubeconfig: str | None, *, context: str | None = None) -> ClusterConfig:
    """`kubeconfig` is a file, or `in-cluster`. Without one, look where kubectl looks."""
    if kubeconfig == IN_CLUSTER:
        return _in_cluster()
    if kubeconfig:
        return _from_files([Path(kubeconfig)], context)
    usual = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    if found := [Path(name) for name in usual.split(os.pathsep) if os.path.isfile(name)]:
        return _from_files(found, context)
    if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG"):
        return _in_cluster()
    raise ClusterError(f"{usual}: no such kubeconfig", hint="name one with --kubeconfig")


def _read_file(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ClusterError(f"{path}: {str(error.strerror).lower()}") from None


def _in_cluster() -> ClusterConfig:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port):
        raise ClusterError(
            "this is not a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set",
            hint="give --kubeconfig a file",
        )
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return ClusterConfig(
        Server(url, certificate_authority=str(_SERVICE_ACCOUNT / "ca.crt")),
        User(token_file=str(_SERVICE_ACCOUNT / "token")),
    )


def _from_files(paths: list[Path], context_name: str | None) -> ClusterConfig:
    """As in kubectl, the first file that sets a thing wins."""
    files = {
        path: _convert(parse_json_or_yaml(str(path), _read_file(path)) or {}, _File, str(path))
        for path in paths
    }
    current = (file.current_context for file in files.values())
    if not (name := context_name or next(filter(None, current), "")):
        raise ClusterError(f"{paths[0]}: no current-context is set")
    context = _section(files, "context", name, _Context)
    user = _section(files, "user", context.user, User) if context.user else User()
    return ClusterConfig(_section(files, "cluster", context.cluster, Server), user)


def _section(files: dict[Path, _File], section: str, name: str, shape: type[Section]) -> Section:
    for path, file in files.items():
        for entry in getattr(file, f"{section}s") or ():
            if entry.get("name") != name:
                continue
            place = f"{path}: {section} {name!r}"
            fields = _convert(entry.get(section) or {}, dict[str, Any], place)
            if refused := [key for key in _UNSUPPORTED if fields.get(key)]:
                hint = "use a token, a client certificate or an exec plugin"
                raise ClusterError(f"{place}: {refused[0]} is not supported", hint=hint)
            return _convert(_with_paths_from(path.absolute().parent, fields), shape, place)
    raise ClusterError(f"{next(iter(files))}: there is no {section} named {name!r}")


def _with_paths_from(folder: Path, fields: dict[str, Any]) -> dict[str, Any]:
    """A relative path starts at the folder of the file that holds it."""
    resolved = {key: value for key, value in fields.items() if value is not None}
    for key in ("certificate-authority", "client-certificate", "client-key", "tokenFile"):
        if (path := fields.get(key)) and isinstance(path, str):
            resolved[key] = str(folder / path)
    if isinstance(plugin := fields.get("exec"), dict) and "/" in str(plugin.get("command")):
        resolved["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
    return resolved


def _convert(value: object, shape: type[Section], place: str) -> Section:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ClusterError(f"{place}: {error}") from None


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
    """The token and the client certificate to present now. Both can change while Regate runs."""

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
        token = _read_file(user.token_file).decode("latin-1") if user.token_file else user.token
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
    return data or (_read_file(path) if path else b"")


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
