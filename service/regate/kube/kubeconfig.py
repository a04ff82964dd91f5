"""Where a cluster is and how to log in to it: from a kubeconfig, or from a pod's surroundings."""

import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from regate.bundles.documents import parse_json_or_yaml
from regate.kube.errors import ClusterError

IN_CLUSTER = "in-cluster"

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Ignoring one of these would mean acting as someone other than the file says.
_UNSUPPORTED = ("auth-provider", "username", "as", "as-uid", "as-groups", "as-user-extra")

Section = TypeVar("Section")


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


def read_file(path: str | Path) -> bytes:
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
        path: _convert(parse_json_or_yaml(str(path), read_file(path)) or {}, _File, str(path))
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
