"""What `build` and `sign` share: reading a key and claims, and signing with them."""

from collections.abc import Mapping

from regate.bundles.documents import parse_json
from regate.bundles.errors import BundleError
from regate.bundles.keys import Key, read_key
from regate.bundles.loader import read_named_file
from regate.bundles.signatures import signature_of
from regate.cli.options import refused_option, wrong_usage
from regate.rego.values import Object

signing_plugin_option = refused_option(
    "--signing-plugin", why="Regate has no Go plugins, and signs with --signing-key", is_flag=False
)


def key_of(flag: str, given: str, algorithm: str) -> Key:
    try:
        return read_key(given, algorithm)
    except ValueError as error:
        raise wrong_usage(f"{flag}: {error}") from None


def signature(
    contents: Mapping[str, bytes], key: Key, key_id: str, claims_file: str | None
) -> bytes:
    claims = _claims(claims_file)
    try:
        return signature_of(contents, key, key_id, claims)
    except ValueError as error:
        raise wrong_usage(f"--signing-key: {error}") from None


def _claims(file: str | None) -> Object:
    if file is None:
        return {}
    claims = parse_json(file, read_named_file(file))
    if type(claims) is not dict or "files" in claims:
        raise BundleError(file, "the claims must be a JSON object without `files`")
    if any(type(claims.get(name, "")) is not str for name in ("keyid", "scope")):
        raise BundleError(file, "`keyid` and `scope` must be strings")
    return claims
