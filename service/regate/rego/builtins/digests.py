"""`crypto.sha256` and its kin, and `crypto.hmac.*`."""

import hashlib
import hmac

from regate.rego.builtins.registry import builtin
from regate.rego.values import string_bytes


def _declare_digest(name: str) -> None:
    @builtin(f"crypto.{name}")
    def digest(text: str) -> str:
        return hashlib.new(name, string_bytes(text), usedforsecurity=False).hexdigest()


def _declare_hmac(name: str) -> None:
    @builtin(f"crypto.hmac.{name}")
    def keyed_digest(message: str, key: str) -> str:
        return hmac.digest(string_bytes(key), string_bytes(message), name).hex()


for _name in ("md5", "sha1", "sha256"):
    _declare_digest(_name)
for _name in ("md5", "sha1", "sha256", "sha512"):
    _declare_hmac(_name)


@builtin("crypto.hmac.equal")
def hmac_equal(first: str, second: str) -> bool:
    return hmac.compare_digest(string_bytes(first), string_bytes(second))
