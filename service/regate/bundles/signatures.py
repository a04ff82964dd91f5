"""Bundle signatures in OPA's format: `.signatures.json` holds a JWT that lists each file's hash."""

import hashlib
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from regate.bundles.directory import shown_path
from regate.bundles.documents import decoding, parse_json, parse_json_or_yaml
from regate.bundles.errors import BundleError
from regate.bundles.files import BundleFiles
from regate.bundles.keys import Key
from regate.bundles.layout import PATCH, SIGNATURES, is_ignored, is_signature
from regate.compat.crypto import jws
from regate.compat.filepath import matches_pattern
from regate.rego.errors import BuiltinError
from regate.rego.values import Object, Value
from regate.rego.values.json_codec import (
    DecodeError,
    decode_json,
    decode_json_verbatim,
    encode_json,
)
from regate.rego.values.yaml_codec import decode_yaml_documents

# OPA also takes MD5 and SHA-1, for which two files with one hash can be made.
_HASHES = {
    "SHA-224": "sha224",
    "SHA-256": "sha256",
    "SHA-384": "sha384",
    "SHA-512": "sha512",
    "SHA-512-224": "sha512_224",
    "SHA-512-256": "sha512_256",
}
# These are hashed as parsed, and all others, Kubernetes YAML too, byte for byte.
_STRUCTURED = ("data.json", "data.yaml", ".manifest")
_NEGATIVE_ZERO = re.compile(rb"-0\s*(?:[,\]}]|$)")
_encode_sorted = msgspec.json.Encoder(
    order="sorted", enc_hook=lambda number: msgspec.Raw(number.text)
).encode


class _Envelope(msgspec.Struct):
    signatures: list[str] = []
    plugin: str = ""


class _SignedFile(msgspec.Struct):
    name: str
    hash: str
    algorithm: str


class _Claims(msgspec.Struct):
    files: list[_SignedFile] = []
    keyid: str = ""
    scope: str = ""


def signature_of(contents: Mapping[str, bytes], key: Key, key_id: str, claims: Object) -> bytes:
    """The `.signatures.json` for these files. Raises `ValueError` if the key cannot sign."""
    files = [
        {"name": path, "hash": _hash(path, content, "SHA-256"), "algorithm": "SHA-256"}
        for path, content in sorted(contents.items())
    ]
    # OPA lets the header's key outrank the claims', so the two must agree.
    payload = {**({"keyid": key_id} if key_id else {}), **claims, "files": files}
    named = {"kid": payload["keyid"]} if "keyid" in payload else {}
    header = {"alg": key.algorithm, **named, "typ": "JWT"}
    try:
        token = jws.sign(
            encode_json(header), encode_json(payload), key.for_signing(), key.algorithm
        )
    except BuiltinError as error:
        raise ValueError(str(error)) from None
    return encode_json({"signatures": [token]}) + b"\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class Verification:
    """With keys, a bundle must be signed. With none it must not be, unless `skip` is set."""

    keys: Mapping[str, Key] = field(default_factory=dict)  # by id
    key_id: str = ""  # the only key that counts; without it, the signature names one
    scope: str = ""
    exclude: Sequence[str] = ()
    skip: bool = False
    allow_unsigned: bool = False  # even with keys

    def check(self, files: BundleFiles) -> BundleFiles:
        """The files without their signature. Raises `BundleError` unless they may be trusted."""
        if not (self.skip or files.checked):
            self._judge(files)
        patch = {PATCH: files.extras[PATCH]} if PATCH in files.extras else {}
        return replace(files, extras=patch, checked=True)

    def _judge(self, files: BundleFiles) -> None:
        present = {**files.contents, **files.extras}
        signatures = [path for path in present if is_signature(path) and not is_ignored(path)]
        if not signatures and (self.allow_unsigned or not self.keys):
            return
        if not self.keys:
            hint = "give its key with --verification-key; `serve` also takes --skip-verify"
            raise BundleError(files.name, "it is signed: verification key not provided", hint=hint)
        if not signatures:
            raise BundleError(files.name, f"it is not signed: {SIGNATURES} is missing")
        file = shown_path(files.name, signatures[0])
        try:
            claims = self._claims(parse_json(file, present.pop(signatures[0])))
        except (ValueError, BuiltinError, msgspec.ValidationError) as error:
            raise BundleError(file, str(error)) from None
        self._compare(files.name, present, claims.files)

    def _claims(self, document: Value) -> _Claims:
        envelope = msgspec.convert(document, _Envelope)
        if envelope.plugin not in ("", "_default"):
            raise ValueError("signing plugins are not supported")
        if len(envelope.signatures) != 1:
            raise ValueError(f"expected exactly one signature, found {len(envelope.signatures)}")
        token = jws.Token.split(envelope.signatures[0].encode())
        claims = msgspec.convert(jws.json_object(token.payload()), _Claims)
        key_id = self.key_id or token.checked_header().get("kid") or claims.keyid
        if not key_id:
            raise ValueError("the signature names no key, so `signing.keyid` must")
        if (key := self.keys.get(key_id)) is None:
            raise ValueError(f"it is signed with the unknown key {key_id[:80]!r}")
        if token.verified_header([key.for_verifying()], key.algorithm) is None:
            raise ValueError(f"the signature was not made by the {key.algorithm} key {key_id!r}")
        if claims.scope != (scope := self.scope or key.scope):
            raise ValueError(f"scope mismatch: it is signed for {claims.scope!r}, not {scope!r}")
        return claims

    def _compare(self, name: str, present: Mapping[str, bytes], listed: list[_SignedFile]) -> None:
        # `opa sign -b FOLDER` starts each name with the folder's path, as it was typed.
        folder = f"{_plain(name)}/"
        prefix = folder if all(_plain(each.name).startswith(folder) for each in listed) else ""
        signed = [(_plain(each.name).removeprefix(prefix), each) for each in listed]
        for path in sorted(present.keys() - dict(signed).keys()):
            if not self._excludes(path, prefix):
                raise BundleError(shown_path(name, path), "the signature does not cover this file")
        for path, entry in signed:
            file = shown_path(name, path)
            if self._excludes(path, prefix) or (path not in present and is_ignored(path)):
                continue
            if path not in present:
                raise BundleError(file, "the signature lists this file, but it is missing")
            if entry.algorithm not in _HASHES:
                raise BundleError(file, f"the hash {entry.algorithm!r} is not accepted")
            if _hash(file, present[path], entry.algorithm) != entry.hash.lower():
                raise BundleError(file, "digest mismatch: it has changed since it was signed")

    def _excludes(self, path: str, prefix: str) -> bool:
        names = (path, prefix + path)
        return any(matches_pattern(glob, name) for glob in self.exclude for name in names)


def _plain(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")


def _hash(file: str, content: bytes, algorithm: str) -> str:
    if posixpath.basename(file) in _STRUCTURED:
        content = _encode_sorted(_document(file, content))
        for separator in "\u2028\u2029":
            content = content.replace(separator.encode(), separator.encode("unicode_escape"))
    return hashlib.new(_HASHES[algorithm], content).hexdigest()


def _document(file: str, content: bytes) -> Any:
    """The very value that a load would see, provided that the file holds nothing besides."""
    with suppress(DecodeError):
        return (
            decode_json_verbatim(content)
            if _NEGATIVE_ZERO.search(content)
            else decode_json(content)
        )
    value = parse_json_or_yaml(file, content)
    with decoding(file):
        later = list(decode_yaml_documents(content))[1:]
    if later:
        raise BundleError(file, "a signature covers only the first YAML document", later[0].line)
    return value
