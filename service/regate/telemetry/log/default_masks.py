"""What is masked with no rule asking: credentials in headers, and the data of Secrets.

They are known by their shape, wherever they are: a REST client may send either in any field.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from regate.compat.json_pointer import pointer_keys
from regate.kube.objects import LAST_APPLIED
from regate.net.redaction import hide_secrets
from regate.rego.values import bytes_string
from regate.rego.values.json_codec import decode_json, encode_json
from regate.telemetry.log.calls import Call
from regate.telemetry.log.records import CALLS
from regate.telemetry.log.secrets import Keys, Secrets, rewrite_strings

_HEADERS: dict[str, Callable[[Secrets, str], str]] = {
    "authorization": Secrets.mask_authorization,
    "proxy-authorization": Secrets.mask_authorization,
    "cookie": Secrets.mask_cookies,
    "cookies": Secrets.mask_credential,
    "set-cookie": Secrets.mask_cookies,
}
_DATA_FIELDS = ("data", "stringData")
# Where kubectl and kapp keep a copy of the whole object.
_COPIES = (LAST_APPLIED, "kapp.k14s.io/original")
_SHORTEST_IN_ANNOTATION = 8
_SIGNERS = ("io.jwt.encode_sign", "io.jwt.encode_sign_raw")


def may_hold_secrets(encoded: bytes) -> bool:
    """False for most JSON, which then need not be parsed at all."""
    lower = encoded.lower()
    return b'authorization"' in lower or b"cookie" in lower or b'"Secret' in encoded


class DefaultMasks:
    """Masks one record, in place."""

    def __init__(self) -> None:
        self.secrets = Secrets()
        self.masked: list[Keys] = []
        self._met_secret = False  # of Kubernetes
        self._bodies: list[tuple[Any, Keys]] = []

    def apply(self, record: dict[str, Any], calls: Sequence[Call], is_review: bool) -> None:
        secrets = self.secrets
        self._find(record.get("input"), ("input",))
        self._find(record.get("request_context"), ("request_context",))
        # Operands are only hashed, and must match what the masked input will give.
        for call in calls:
            if secrets:
                call.operands = rewrite_strings(call.operands, secrets.as_replayed, (), [])
            self._find_in_call(call)
        if self._met_secret:
            for holder, at in self._bodies:
                self._put(holder, at, secrets.mask_data(holder[at[-1]]))
        if secrets.tokens and b"eyJ" in encode_json(record.get("input")):  # another copy of one
            self._rewrite(record, ("input",), secrets.without_tokens)
        self._find(record.get("result"), ("result",))
        if not (secrets or self._met_secret):
            return
        if is_review:
            self._mask_answer(record.get("result", {}))
        else:
            self._rewrite(record, ("result",), secrets.without_any)
        self._rewrite(record, ("query",), secrets.without_any)
        self._rewrite(record.get("error", {}), ("error", "message"), secrets.without_any)

    def _find(self, value: Any, at: Keys) -> None:
        if type(value) is list:
            for index, item in enumerate(value):
                if type(item) is dict or type(item) is list:
                    self._find(item, (*at, index))
        elif type(value) is dict:
            if "kind" in value:
                self._find_secrets(value, at)
            if "value" in value or "rawValue" in value:
                self._mask_named_header(value, at)
            for key, item in value.items():
                if mask := _HEADERS.get(key.lower()):
                    self._mask_header(value, (*at, key), mask)
                elif type(item) is dict or type(item) is list:
                    self._find(item, (*at, key))
                elif item and key in ("body", "rawBody"):
                    self._bodies.append((value, (*at, key)))

    def _mask_header(self, holder: Any, at: Keys, mask: Callable[[Secrets, str], str]) -> None:
        value = holder[at[-1]]
        if type(value) is str:
            self._put(holder, at, mask(self.secrets, value))
        elif type(value) is list:
            for index in range(len(value)):
                self._mask_header(value, (*at, index), mask)
        elif type(value) is dict and mask is Secrets.mask_authorization:
            self._find(value, at)  # no header, but a section that is named like one
        elif type(value) is dict:
            for key in value:
                self._mask_header(value, (*at, key), Secrets.mask_credential)

    def _mask_named_header(self, header: dict[str, Any], at: Keys) -> None:
        """As in Envoy's `headerMap`, or a probe's `httpHeaders`."""
        name = header.get("key", header.get("name"))
        if type(name) is not str or not (mask := _HEADERS.get(name.lower())):
            return
        if "value" in header:
            self._mask_header(header, (*at, "value"), mask)
        if type(raw := header.get("rawValue")) is str:
            text = raw
            with suppress(ValueError):
                text = bytes_string(b64decode(raw))
            masked = b64encode(mask(self.secrets, text).encode(errors="replace")).decode()
            self._put(header, (*at, "rawValue"), self.secrets.note(raw, masked))

    def _find_secrets(self, holder: dict[str, Any], at: Keys) -> None:
        kind = holder["kind"]
        if kind == "Secret":
            self._mask_secret(holder, at)
        elif kind == "SecretList" and type(holder.get("items")) is list:
            for index, item in enumerate(holder["items"]):
                self._mask_unnamed_secret(item, (*at, "items", index))
        elif type(kind) is dict and kind.get("kind") == "Secret":  # an admission request
            for key in ("object", "oldObject"):
                self._mask_unnamed_secret(holder.get(key), (*at, key))

    def _mask_unnamed_secret(self, secret: Any, at: Keys) -> None:
        """One that states its kind is masked when the search reaches it."""
        if type(secret) is dict and secret.get("kind") != "Secret":
            self._mask_secret(secret, at)

    def _mask_secret(self, secret: dict[str, Any], at: Keys) -> None:
        self._met_secret = True
        for field in _DATA_FIELDS:
            if secret.get(field):
                self._put(secret, (*at, field), self._masked_data(secret[field]))
        metadata = secret.get("metadata")
        annotations = metadata.get("annotations") if type(metadata) is dict else None
        if type(annotations) is not dict:
            return
        for name, text in annotations.items():
            if name in _COPIES:
                with suppress(ValueError, TypeError, AttributeError):  # it may hold older values
                    for data in filter(None, map(decode_json(text).get, _DATA_FIELDS)):
                        self._masked_data(data)
                text = self.secrets.mask_data(text)
            elif type(text) is str:
                text = self.secrets.without_data(text, _SHORTEST_IN_ANNOTATION)
            self._put(annotations, (*at, "metadata", "annotations", name), text)

    def _masked_data(self, data: Any) -> Any:
        if type(data) is dict:
            return {key: item and self.secrets.mask_data(item) for key, item in data.items()}
        return self.secrets.mask_data(data)

    def _find_in_call(self, call: Call) -> None:
        at, places = (CALLS, call.name), len(self.masked)
        if call.name in _SIGNERS and type(call.result) is str:
            call.result = self.secrets.mask_credential(call.result)
            self.masked.append(at)
        elif call.name == "opa.runtime" and call.result:
            self._mask_runtime(call.result, at)
        else:
            self._find(call.result, at)
            if self.secrets:
                call.result = rewrite_strings(
                    call.result, self.secrets.without_any, at, self.masked
                )
        if len(self.masked) > places:
            self.masked[places:] = [at]

    def _mask_runtime(self, runtime: dict[str, Any], at: Keys) -> None:
        def hide(secret: str, _harmless: str = "") -> str:
            self.masked.append(at)
            return self.secrets.mask_credential(secret)

        if variables := runtime.get("env"):
            runtime["env"] = {name: hide(text) for name, text in variables.items()}
        hide_secrets(runtime.get("config", {}), hide)

    def _mask_answer(self, review: dict[str, Any]) -> None:
        """Only what a policy wrote. The rest must stay, whatever short secret it resembles."""
        change = self.secrets.without_any
        self._rewrite(review.get("status", {}), ("result", "status", "reason"), change)
        response, at = review.get("response", {}), ("result", "response")
        self._rewrite(response.get("status", {}), (*at, "status", "message"), change)
        for field in ("warnings", "auditAnnotations"):
            self._rewrite(response, (*at, field), change)
        if "patch" in response:
            patch = decode_json(b64decode(response["patch"]))
            for step in patch:
                if "value" in step:
                    step["value"] = self._patched_value(step["path"], step["value"])
            self._put(response, (*at, "patch"), b64encode(encode_json(patch)).decode())

    def _patched_value(self, path: str, value: Any) -> Any:
        keys = pointer_keys(path)
        if self._met_secret and (not keys or keys[0] in _DATA_FIELDS or keys[-1] in _COPIES):
            return self._masked_data(value)
        return rewrite_strings(value, self.secrets.without_any, (), [])

    def _rewrite(self, holder: dict[str, Any], at: Keys, change: Callable[[str], str]) -> None:
        if (key := str(at[-1])) in holder:
            holder[key] = rewrite_strings(holder[key], change, at, self.masked)

    def _put(self, holder: Any, at: Keys, value: Any) -> None:
        if holder[at[-1]] != value:
            holder[at[-1]] = value
            self.masked.append(at)
