"""The `keys` section. An entry's `key` verifies bundles, and its `private_key` signs for OAuth2."""

from collections.abc import Callable
from contextlib import suppress

from regate.bundles.keys import Key, read_key
from regate.compat.crypto import jws
from regate.rego.errors import BuiltinError
from regate.server.settings.documents import ConfigError
from regate.server.settings.entries import Entry, Fields

Keys = dict[str, Key | None]  # None stands for one whose fault is noted already


def read_keys(top: Fields) -> Keys:
    """Those that verify. An entry with only a private key asks for no signature on any bundle."""
    return _read(top, "key", Key.for_verifying)


def read_private_keys(top: Fields) -> Keys:
    return _read(top, "private_key", _try_signing)


def _read(top: Fields, part: str, check: Callable[[Key], object]) -> Keys:
    keys: Keys = {}
    for name, entry in top["keys"].children().items() if "keys" in top else ():
        keys[name] = None
        with suppress(ConfigError):
            if key := _key(entry, part, check):
                keys[name] = key
            else:
                del keys[name]
    return keys


def _key(entry: Entry, part: str, check: Callable[[Key], object]) -> Key | None:
    fields = entry.fields(("key", "private_key", "algorithm", "scope"))
    if "private_key" not in fields:
        fields.required("key")
    algorithm = fields.optional("algorithm", str) or "RS256"
    scope = fields.optional("scope", str) or ""

    def usable(text: str) -> Key:
        key = read_key(text, algorithm, scope)
        check(key)
        return key

    return fields.optional(part, usable)


def _try_signing(key: Key) -> None:
    try:
        jws.sign(b"", b"", key.for_signing(), key.algorithm)
    except BuiltinError:
        raise ValueError(f"this key cannot sign with {key.algorithm}") from None
