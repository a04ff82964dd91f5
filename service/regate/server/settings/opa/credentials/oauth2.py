"""`credentials.oauth2`."""

from collections.abc import Mapping

from regate.bundles.keys import Key
from regate.net.credentials.assertions import LocalKey, RemoteKey, SignedAssertion
from regate.net.credentials.oauth2 import JWT_ASSERTION, OAuth2
from regate.net.services import origin_of
from regate.rego.values.json_codec import encode_json
from regate.server.settings.documents import ConfigError
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.opa.credentials.aws import read_kms_key
from regate.server.settings.opa.credentials.azure import read_vault_key
from regate.server.settings.opa.credentials.common import ignore, texts
from regate.server.settings.parsers import one_of, parse_http_url

_SIGNERS = ("signing_key", "aws_kms", "azure_keyvault")
_ASSERTIONS = ("client_assertion", "client_assertion_path")
_PROOFS = ("client_secret", *_ASSERTIONS, *_SIGNERS)
_JWT_KEYS = ("additional_claims", "include_jti_claim", "thumbprint")
# Each key that matters only beside some proofs, and those proofs.
_DETAILS = {
    "client_assertion_type": _ASSERTIONS,
    "aws_signing": ("aws_kms",),
    "azure_signing": ("azure_keyvault",),
    **dict.fromkeys(_JWT_KEYS, _SIGNERS),
}
_KEYS = (
    *("token_url", "grant_type", "client_id", "scopes"),
    *("additional_headers", "additional_parameters", *_PROOFS, *_DETAILS),
)


def read_oauth2(entry: Entry, keys: Mapping[str, Key | None], *, skip_verify: bool) -> OAuth2:
    """`keys` are the private ones, with None for one whose fault is noted already."""
    fields = entry.fields(_KEYS)
    token_url = fields.required("token_url").parse(_https_url)
    grant = fields.optional("grant_type", one_of(["client_credentials", "jwt_bearer"]))
    proof = _proof(fields, _SIGNERS if grant == "jwt_bearer" else _PROOFS)
    unused = [key for key in _PROOFS if key != proof]
    unused += [key for key, proofs in _DETAILS.items() if proof not in proofs]
    for key in unused:
        if key in fields and not fields[key].is_null:
            ignore(fields, [key], f"the client proves itself with `{proof}`")
        fields.pop(key, None)
    if proof not in _SIGNERS:
        fields.required("client_id")
    return OAuth2(
        token_url=token_url,
        is_jwt_grant=grant == "jwt_bearer",
        client_id=fields.optional("client_id", str),
        client_secret=fields.optional("client_secret", str),
        assertion=fields.optional("client_assertion", str),
        assertion_file=fields.optional("client_assertion_path", str),
        assertion_type=fields.optional("client_assertion_type", str) or JWT_ASSERTION,
        signed=_signed(fields, _key(fields, keys)) if proof in _SIGNERS else None,
        scopes=texts(fields, "scopes"),
        headers=_pairs(fields, "additional_headers"),
        parameters=_pairs(fields, "additional_parameters"),
        skip_verify=skip_verify,
    )


def _proof(fields: Fields, allowed: tuple[str, ...]) -> str:
    given = [key for key in allowed if key in fields and not fields[key].is_null]
    if len(given) != 1:
        raise fields.parent.fault(f"expected exactly one of {', '.join(allowed)}")
    return given[0]


def _key(fields: Fields, keys: Mapping[str, Key | None]) -> LocalKey | RemoteKey:
    if "aws_kms" in fields:
        return read_kms_key(fields["aws_kms"], fields.required("aws_signing"))
    if "azure_keyvault" in fields:
        return read_vault_key(fields["azure_keyvault"], fields.required("azure_signing"))
    if (name := fields["signing_key"].text()) not in keys:
        # The name is not repeated, since the key itself is easily put here by mistake.
        raise fields["signing_key"].fault("must name one of `keys` that has a `private_key`")
    if (key := keys[name]) is None:
        raise ConfigError
    return key


def _signed(fields: Fields, key: LocalKey | RemoteKey) -> SignedAssertion:
    claims = fields["additional_claims"].children() if "additional_claims" in fields else {}
    return SignedAssertion(
        key=key,
        claims=encode_json({name: _claim(claims[name]) for name in sorted(claims)}),
        has_jti=fields.is_on("include_jti_claim"),
        thumbprint=fields.optional("thumbprint", _hex) or b"",
    )


def _claim(entry: Entry) -> object:
    if entry.is_mapping:
        return {name: _claim(each) for name, each in sorted(entry.children().items())}
    if entry.is_list:
        return [_claim(each) for each in entry.items()]
    if entry.node.unset:
        raise entry.fault(f"the variable {entry.node.unset} is not set")
    return entry.node.value


def _pairs(fields: Fields, key: str) -> tuple[tuple[str, str], ...]:
    children = fields[key].children() if key in fields else {}
    return tuple(sorted((name, each.text()) for name, each in children.items()))


def _https_url(text: str) -> str:
    if origin_of(parse_http_url(text))[0] != "https":
        raise ValueError("must be an https:// URL, since a secret is sent to it")
    return text


def _hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise ValueError("expected pairs of hexadecimal digits") from None
