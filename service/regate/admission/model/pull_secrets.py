"""Finds the logins that a pull secret holds for a repository, as the kubelet does."""

from base64 import b64decode
from fnmatch import fnmatchcase

import msgspec

from regate.kube.objects import object_at
from regate.net.services import basic_authorization
from regate.rego.values import Object

_KEYS = {
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
    "kubernetes.io/dockercfg": ".dockercfg",
}
_DOCKER_HUB = ("index.docker.io", "registry-1.docker.io")
_MAX_BYTES = 64 << 10


class _Entry(msgspec.Struct):
    auth: str = ""
    username: str = ""
    password: str = ""


class _Config(msgspec.Struct):
    auths: dict[str, _Entry]


def read_logins(secret: Object) -> dict[str, str]:
    """An `Authorization` header for each entry. A `ValueError` quotes nothing of the secret."""
    if (key := _KEYS.get(str(secret.get("type")))) is None:
        raise ValueError("is not of the type kubernetes.io/dockerconfigjson")
    written, stored = (object_at(secret, field).get(key, "") for field in ("stringData", "data"))
    if len(str(written or stored)) > _MAX_BYTES:
        raise ValueError("is too large")
    try:
        text = written or b64decode(stored)
        if key == ".dockercfg":
            entries = msgspec.json.decode(text, type=dict[str, _Entry])
        else:
            entries = msgspec.json.decode(text, type=_Config).auths
        return {place: header for place, each in entries.items() if (header := _header(each))}
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
        raise ValueError("is malformed") from None


def logins_for(repository: str, logins: dict[str, str]) -> list[str]:
    """The most specific comes first."""
    found = {_name(place): header for place, header in logins.items()}
    return [found[name] for name in sorted(found, reverse=True) if _covers(name, repository)]


def _header(entry: _Entry) -> str | None:
    username, password = entry.username, entry.password
    if entry.auth:
        username, _, password = b64decode(f"{entry.auth}==").decode().partition(":")
    return basic_authorization(username, password) if username or password else None


def _name(place: str) -> str:
    """`https://index.docker.io/v1/` is `docker.io/`."""
    host, _, path = place.removeprefix("https://").removeprefix("http://").partition("/")
    path = path[3:] if path.startswith(("v1/", "v2/")) else path
    return f"{'docker.io' if host in _DOCKER_HUB else host}/{path}"


def _covers(name: str, repository: str) -> bool:
    """Each label of the host may be a glob. The port is exact, and the path is a prefix."""
    globs, port, prefix = _parts(name)
    labels, wanted_port, path = _parts(repository)
    is_alike = (len(globs), port) == (len(labels), wanted_port) and path.startswith(prefix)
    return is_alike and all(
        label == glob or fnmatchcase(label, glob) for label, glob in zip(labels, globs, strict=True)
    )


def _parts(name: str) -> tuple[list[str], str, str]:
    address, _, path = name.partition("/")
    host, _, port = address.rpartition(":")
    return (host.split("."), port, path) if port.isdecimal() else (address.split("."), "", path)
