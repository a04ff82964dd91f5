"""The package `regate.host`: what a pack needs and Rego cannot do.

A pack declares these functions in Rego, with bodies that do nothing, so that OPA can load and test
it. Here that module gives way to one that calls built-ins, which each review answers through
`Options.around_nondeterministic`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec

from regate.admission.model.errors import CheckError, InventoryError
from regate.admission.model.external_data import recorded
from regate.admission.model.inventory import InventorySource
from regate.compat.base64 import from_base64
from regate.compat.errors import CompatError
from regate.compat.pem import pem_blocks
from regate.rego.builtins.custom import builtin
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.values import Value, string_bytes, to_plain
from regate.rego.values.json_codec import encode_json

if TYPE_CHECKING:
    from regate.admission.model.registries import Registries

HOST_PACKAGE = ("regate", "host")
HOST_MODULE = """package regate.host
fetch(places, access) := regate_host("fetch", [places, access])
verifies(key, algorithm, text, signature) := regate_host("verifies", [key, algorithm, text, signature])
recall(fact) := regate_host("recall", [fact])
remember(fact, seconds) := regate_host("remember", [fact, seconds])
"""  # noqa: E501

_BUILTIN = "regate_host"
# Registries get this share of a review's time in all, so that they cannot starve another check.
_REGISTRY_SHARE = 0.6
_BYTES_PER_FACT = 512


@builtin(_BUILTIN)
def host_call(_name: str, _operands: Any) -> Any:
    raise CheckError("regate.host can be called only during a review")


class HostCalls:
    """Those of one review, which can read the Secrets of its own namespace only."""

    def __init__(self, host: Host, source: InventorySource, namespace: str, seconds: float) -> None:
        self._host, self._source, self._namespace = host, source, namespace
        self._seconds_left = seconds * _REGISTRY_SHARE
        self._registries: Registries | None = None
        self._logins: dict[str, dict[str, str]] = {}  # by the name of the Secret
        self._faults: dict[str, str] = {}

    def answering(self, options: Options, until: float) -> Options:
        """Options under which Rego can make the calls. None of them waits past `until`."""
        functions: dict[str, Callable[..., Value]] = {
            "fetch": partial(self._fetch, options, until),
            "recall": self._recall,
            "remember": self._remember,
        }

        def around(name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
            if name == _BUILTIN:
                function, arguments = to_plain(list(operands))
                if function == "verifies":  # its operands settle it, so a replay computes it too
                    return _verifies(*arguments)
                call = partial(functions[function], *arguments)
            return recorded(options, name, operands, call)

        return replace(options, around_nondeterministic=around)

    def _fetch(self, options: Options, until: float, wanted: Any, settings: Any) -> Value:
        if not wanted:
            return []
        options.before_blocking()
        from regate.admission.model.pull_secrets import logins_for
        from regate.admission.model.registries import Access, Place, Registries

        try:
            # By way of text, as `msgspec.convert` refuses a number that keeps its spelling.
            text = encode_json([wanted, settings])
            places, access = msgspec.json.decode(text, type=tuple[list[Place], Access])
        except msgspec.DecodeError as error:
            raise CheckError(f"regate.host.fetch: {error}") from None
        deadline = min(until, (started := monotonic()) + self._seconds_left)
        secrets = [self._secret(name, options, deadline) for name in access.pull_secrets]
        logins = (
            tuple(dict.fromkeys(x for each in secrets for x in logins_for(place.repository, each)))
            for place in places
        )
        self._registries = self._registries or Registries(self._host)
        answers = self._registries.fetch([*zip(places, logins, strict=True)], access, deadline)
        self._seconds_left -= monotonic() - started
        if options.job:
            options.job.checkpoint()
        faults = [self._faults[name] for name in access.pull_secrets if name in self._faults]
        return [msgspec.structs.asdict(each) | {"secret_faults": faults} for each in answers]

    def _secret(self, name: str, options: Options, deadline: float) -> dict[str, str]:
        """Its logins. Like the kubelet, this carries on without a Secret that is of no use."""
        from regate.admission.model.pull_secrets import read_logins

        if name not in self._logins:
            self._logins[name] = {}
            limited = replace(options, timeout=max(deadline - monotonic(), 0))
            try:
                if secret := self._source.secret(self._namespace, name, limited):
                    self._logins[name] = read_logins(secret)
                else:
                    self._faults[name] = f"the Secret {name!r} was not found"
            except InventoryError as error:
                self._faults[name] = error.message
            except ValueError as error:
                self._faults[name] = f"the Secret {name!r} {error}"
        return self._logins[name]

    def _recall(self, fact: Any) -> bool:
        expires: float = self._host.response_cache.get((_BUILTIN, encode_json(fact)), 0)
        return monotonic() < expires

    def _remember(self, fact: Any, seconds: float) -> bool:
        text, expires = encode_json(fact), monotonic() + float(seconds)
        self._host.response_cache.put((_BUILTIN, text), expires, _BYTES_PER_FACT + len(text))
        return True


def _verifies(pem: str, algorithm: str, text: Any, signature: Any) -> bool:
    from regate.compat.crypto.keys import load_public_key
    from regate.compat.crypto.signatures import verify

    try:
        keys = [load_public_key(block.content) for block in pem_blocks(string_bytes(pem))]
    except CompatError:
        keys = []
    if not keys:
        raise CheckError("one of its public keys is malformed, or of an unsupported kind")
    if type(text) is not str or type(signature) is not str:
        return False
    try:
        raw = from_base64(string_bytes(signature))
    except CompatError:
        return False
    return any(verify(key, algorithm, string_bytes(text), raw) for key in keys)
