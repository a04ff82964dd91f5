"""The webhook's certificate, which the replicas share in a Secret and the leader rotates.

Each certificate signs itself, so there is no authority's key to steal. The next one is made a
whole period ahead, and is used only once the webhooks trust it. So no moment comes at which a
replica shows a certificate that the API server does not know.
"""

import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from threading import Lock
from time import time

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from regate.controller.single import WatchedObject
from regate.controller.writer import Writer
from regate.kube.client import ClusterClient
from regate.kube.discovery import SECRETS
from regate.kube.errors import ClusterError
from regate.kube.objects import MANAGED_BY, object_at
from regate.rego.values import Object, Value

_CLOCK_SKEW = timedelta(hours=1)
# Long beyond its turn, so that a cluster which was off for months still starts.
_SPARE_LIFE = timedelta(days=365)
_TRUSTED_BEFORE = 2  # so a replica that lags one rotation behind is still trusted
_START_ATTEMPTS = 5
_PEM = serialization.Encoding.PEM


class Certificates:
    """`file` always holds the current certificate and its key."""

    def __init__(
        self,
        client: ClusterClient,
        secret: tuple[str, str],
        hosts: Sequence[str],
        rotation_seconds: float,
        folder: Path,
    ) -> None:
        self.file = folder / "tls.pem"
        self._client, self._hosts = client, hosts
        self._namespace, self._name = secret
        self._path = SECRETS.path(*secret)
        self._period = timedelta(seconds=rotation_seconds)
        self._secret = WatchedObject(client, SECRETS, *secret)
        self._data: Object = {}  # the last usable content of the Secret, in base64
        self._planned: tuple[Object, Object] | None = None  # a content, and the one to follow it
        self._lock = Lock()

    @property
    def ca_bundle(self) -> str:
        return str(self._data["ca.crt"])

    def open(self, changed: Callable[[], object]) -> None:
        """Any replica makes the first certificate, as none can serve without one."""
        for attempts_left in reversed(range(_START_ATTEMPTS)):
            if self._adopt(secret := self._client.find(self._path)):
                break
            try:
                self._adopt(self._write(secret, self._first(object_at(secret, "data"))))
                break
            except ClusterError as error:
                if error.status != HTTPStatus.CONFLICT or not attempts_left:
                    raise

        def follow() -> None:
            self._adopt(self._secret.value)
            changed()

        self._secret.open(follow)

    def close(self) -> None:
        self._secret.close()

    def store(self, writer: Writer, *, trusted: str | None) -> None:
        """`trusted` is the bundle that the webhooks are known to hold."""
        secret, wanted = self._secret.value, self._data
        if self._is_due(wanted, is_trusted=trusted == wanted["ca.crt"]):
            if not (self._planned and self._planned[0] == wanted):
                self._planned = wanted, self._rotated(wanted)
            wanted = self._planned[1]
        send = partial(self._send, secret, wanted)
        subject = f"the Secret {self._namespace}/{self._name}"
        writer.ensure(subject, wanted, object_at(secret, "data"), send)

    def _is_due(self, data: Object, *, is_trusted: bool) -> bool:
        if not (following := self._certificate(data, "next")):
            return True
        due = following.not_valid_before_utc + _CLOCK_SKEW + self._period
        if current := self._certificate(data, "tls"):  # one from the chart may end sooner
            due = min(due, current.not_valid_after_utc - self._period)
        return is_trusted and time() > due.timestamp()

    def _first(self, data: Object) -> Object:
        """Replicas that still serve an earlier certificate stay trusted."""
        fresh = self._issue("tls")
        trusted = [*_trusted(data)[-_TRUSTED_BEFORE:], b64decode(fresh["tls.crt"])]
        return self._rotated(fresh | {"ca.crt": _encoded(b"".join(trusted))})

    def _rotated(self, data: Object) -> Object:
        trusted = _trusted(data)
        if self._certificate(data, "next"):
            data = data | {"tls.crt": data["next.crt"], "tls.key": data["next.key"]}
            trusted = trusted[-_TRUSTED_BEFORE:]
        following = self._issue("next")
        trusted.append(b64decode(following["next.crt"]))
        return data | following | {"ca.crt": _encoded(b"".join(trusted))}

    def _issue(self, name: str) -> Object:
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        serial = x509.random_serial_number()
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"regate-{serial:x}")])
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), serial)
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + 2 * self._period + _SPARE_LIFE)
            .add_extension(x509.SubjectAlternativeName(map(_general_name, self._hosts)), False)
            .add_extension(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
            .sign(key, hashes.SHA256())
        )
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return {
            f"{name}.crt": _encoded(certificate.public_bytes(_PEM)),
            f"{name}.key": _encoded(key.private_bytes(_PEM, *plain)),
        }

    def _certificate(self, data: Object, name: str) -> x509.Certificate | None:
        """If it is there with its key, is for these hosts, and has not expired."""
        with suppress(
            KeyError, TypeError, ValueError, UnsupportedAlgorithm, x509.ExtensionNotFound
        ):
            certificate = x509.load_pem_x509_certificate(b64decode(data[f"{name}.crt"]))
            key = serialization.load_pem_private_key(
                b64decode(data[f"{name}.key"]), None, unsafe_skip_rsa_key_validation=True
            )
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
            if (
                key.public_key() == certificate.public_key()
                and {*map(_general_name, self._hosts)} <= {*names.value}
                and certificate.not_valid_after_utc > datetime.now(UTC)
            ):
                return certificate
        return None

    def _adopt(self, secret: Object | None) -> bool:
        data = object_at(secret, "data")
        if not (self._certificate(data, "tls") and _trusted(data)):
            return False
        with self._lock:
            draft = self.file.with_suffix(".new")
            draft.write_bytes(b"\n".join(b64decode(data[key]) for key in ("tls.crt", "tls.key")))
            os.replace(draft, self.file)
            self._data = data
        return True

    def _send(self, secret: Object | None, data: Object) -> Value:
        return self._write(secret, data)["data"]

    def _write(self, secret: Object | None, data: Object) -> Object:
        """Its `resourceVersion` lets only one of several replicas succeed."""
        if secret:
            return self._client.replace(self._path, secret | {"data": data})
        metadata = {"name": self._name, "labels": {MANAGED_BY: "regate"}}
        body = SECRETS.whole({"metadata": metadata, "type": "kubernetes.io/tls", "data": data})
        return self._client.create(SECRETS.path(self._namespace), body)


def _trusted(data: Object) -> list[bytes]:
    try:
        certificates = x509.load_pem_x509_certificates(b64decode(data.get("ca.crt", "")))
    except ValueError:
        return []
    return [each.public_bytes(_PEM) for each in certificates]


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _encoded(content: bytes) -> str:
    return b64encode(content).decode()
