import hmac
import json
from base64 import urlsafe_b64encode

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from regate.rego.errors import BuiltinError
from tests.support.certificates import issue, new_key, private_pem, public_pem
from tests.support.judged_calls import assert_same_as_opa, call, opa_outcomes

SECRET = "a secret of thirty-two bytes, é"
KINDS = {f"{family}{bits}": "RSA" for family in ("RS", "PS") for bits in (256, 384, 512)}
KINDS |= {"ES256": "P-256", "ES384": "P-384", "ES512": "P-521", "EdDSA": "Ed25519"}
ALGORITHMS = [*KINDS, "HS256", "HS384", "HS512"]
REFUSED = [False, {}, {}]
SECOND = 10**9


def encoded(part):
    text = part if isinstance(part, str | bytes) else json.dumps(part)
    return urlsafe_b64encode(text.encode() if isinstance(text, str) else text).decode().rstrip("=")


def hs256(claims, header=None, secret=SECRET):
    message = f"{encoded(header or {'alg': 'HS256'})}.{encoded(claims)}"
    return f"{message}.{encoded(hmac.digest(secret.encode(), message.encode(), 'sha256'))}"


def public(jwk, **more):
    return {name: jwk[name] for name in jwk if name in ("kty", "crv", "x", "y", "n", "e")} | more


@pytest.fixture(scope="module")
def keys():
    return {kind: new_key(kind) for kind in set(KINDS.values())}


@pytest.fixture(scope="module")
def jwks(keys):
    calls = [("crypto.x509.parse_rsa_private_key", private_pem(key)) for key in keys.values()]
    by_kind = {kind: jwk for kind, (_, jwk) in zip(keys, opa_outcomes(calls), strict=True)}
    return by_kind | {"oct": {"kty": "oct", "k": encoded(SECRET)}}


@pytest.fixture(scope="module")
def tokens(jwks):
    """One that OPA signed for each algorithm."""
    calls = [
        ("io.jwt.encode_sign", {"alg": name, "kid": "one"}, {"a": 1}, jwks[KINDS.get(name, "oct")])
        for name in ALGORITHMS
    ]
    return {name: token for name, (_, token) in zip(ALGORITHMS, opa_outcomes(calls), strict=True)}


def test_every_token_against_every_key_and_function(keys, jwks, tokens):
    texts = {f"{kind} PEM": public_pem(key) for kind, key in keys.items()}
    texts |= {f"{kind} certificate": issue("a", key=key).pem for kind, key in keys.items()}
    texts |= {f"{kind} JWK": json.dumps(public(jwks[kind])) for kind in keys}
    texts |= {f"{kind} private JWK": json.dumps(jwk) for kind, jwk in jwks.items()}
    calls = {}
    for algorithm, token in tokens.items():
        verify = f"io.jwt.verify_{algorithm.lower()}"
        for label, text in texts.items():
            calls[algorithm, label, "decode"] = ("io.jwt.decode_verify", token, {"cert": text})
            calls[algorithm, label, "verify"] = (verify, token, text)
        own = texts[f"{KINDS[algorithm]} PEM"] if algorithm in KINDS else SECRET
        for other in ALGORITHMS:
            calls[algorithm, other] = (f"io.jwt.verify_{other.lower()}", token, own)
        calls[algorithm, "secret"] = ("io.jwt.decode_verify", token, {"secret": own})
        head, _, signature = token.split(".")
        calls[algorithm, "other claims"] = (verify, f"{head}.{encoded({'a': 2})}.{signature}", own)
        calls[algorithm, "cut short"] = (verify, token[:-4], own)
        calls[algorithm, "no signature"] = (verify, token.removesuffix(signature), own)
    outcomes = assert_same_as_opa(calls)
    assert all(outcomes[name, name] == ("value", ("boolean", True)) for name in ALGORITHMS)


def test_opa_accepts_what_regate_signs(jwks):
    calls = []
    for algorithm in ALGORITHMS:
        jwk = jwks[KINDS.get(algorithm, "oct")]
        token = call("io.jwt.encode_sign", {"alg": algorithm}, {"sub": "<é>"}, jwk)
        calls.append(("io.jwt.decode_verify", token, {"cert": json.dumps(jwk)}))
    claims = [verdict[2] for _, verdict in opa_outcomes(calls)]
    assert claims == [{"sub": "<é>"}] * len(ALGORITHMS)


def test_signing(jwks):
    claims = {"z": frozenset({2, 1}), "a": "<&>\u2028é", "n": 1.5}
    calls = {
        (algorithm, kind): ("io.jwt.encode_sign", {"alg": algorithm}, claims, jwk)
        for algorithm in ("HS384", "RS256", "EdDSA", "none", "hs256", 1)
        for kind, jwk in [*jwks.items(), ("public", public(jwks["RSA"])), ("none", {"keys": []})]
    }
    del calls["HS384", "Ed25519"]  # OPA uses the private key's bytes as a secret
    for header in ['{"alg":"HS256"}', '{"alg":"HS256","typ":"x"}', '{"alg":"HS256","typ":1}', "[]"]:
        for payload in ["", "words", "1", "{ }"]:
            key = json.dumps({"keys": [jwks["oct"]]})
            calls[header, payload] = ("io.jwt.encode_sign_raw", header, payload, key)
    assert_same_as_opa(calls)


@pytest.mark.parametrize("algorithm", ["none", "None", "NONE", "", "HS256"])
@pytest.mark.parametrize("constraint", ["secret", "cert"])
def test_an_unsigned_token_is_refused(algorithm, constraint, keys):
    token = f"{encoded({'alg': algorithm})}.{encoded({})}."
    assert call("io.jwt.decode_verify", token, {constraint: public_pem(keys["RSA"])}) == REFUSED


def test_a_public_key_is_never_an_hmac_secret(keys, jwks):
    for text in (public_pem(keys["RSA"]), json.dumps(public(jwks["RSA"]))):
        token = hs256({"admin": True}, secret=text)
        assert call("io.jwt.decode_verify", token, {"cert": text}) == REFUSED
        assert call("io.jwt.verify_rs256", token, text) is False
    message = f"{encoded({'alg': 'HS256'})}.{encoded({})}"
    point = keys["Ed25519"].public_key().public_bytes_raw()
    token = f"{message}.{encoded(hmac.digest(point, message.encode(), 'sha256'))}"
    assert call("io.jwt.decode_verify", token, {"cert": public_pem(keys["Ed25519"])}) == REFUSED
    with pytest.raises(BuiltinError, match="invalid key type"):
        call("io.jwt.encode_sign", {"alg": "HS256"}, {}, jwks["Ed25519"])


def test_choosing_among_keys(keys, jwks, tokens):
    right, wrong = jwks["P-256"], jwks["P-384"]
    sets = {
        "by id": [public(wrong, kid="two"), public(right, kid="one")],
        "the id names another key": [public(wrong, kid="one"), public(right, kid="two")],
        "no id matches": [public(wrong, kid="x"), public(right, kid="y")],
        "meant for another algorithm": [public(right, alg="ES384")],
        "named, and meant for another algorithm": [public(right, alg="ES384", kid="one")],
        "beside an encryption key": [public(jwks["RSA"], alg="RSA-OAEP"), public(right)],
        "meant for encryption": [public(right, alg="ECDH-ES+A128KW", kid="one")],
        "beside an unknown algorithm": [public(wrong, alg="XY1"), public(right)],
        "beside an unknown type": [{"kty": "XY"}, public(right)],
        "beside an unknown curve": [public(right, crv="secp256k1"), public(right)],
        "off the curve": [public(right, x=right["y"])],
        "a part missing": [{"kty": "RSA", "n": jwks["RSA"]["n"]}],
        "a list for a curve": [public(right, crv=[])],
        "not objects": [1],
        "empty": [],
    }
    texts = {label: json.dumps({"keys": members}) for label, members in sets.items()}
    pem = public_pem(keys["P-256"])
    texts |= {"CRLF": pem.replace("\n", "\r\n"), "blank line": pem + "\n", "trimmed": pem.strip()}
    texts |= {"preamble": f"note\n{pem}", "private": private_pem(keys["P-256"]), "nothing": ""}
    calls = {}
    for label, text in texts.items():
        calls[label, "decode"] = ("io.jwt.decode_verify", tokens["ES256"], {"cert": text})
        calls[label, "verify"] = ("io.jwt.verify_es256", tokens["ES256"], text)
    assert_same_as_opa(calls)


def test_odd_rsa_signatures(keys):
    def both(algorithm, key, scheme):
        message = f"{encoded({'alg': algorithm})}.{encoded({})}"
        token = f"{message}.{encoded(key.sign(message.encode(), scheme, hashes.SHA256()))}"
        return [
            (f"io.jwt.verify_{algorithm.lower()}", token, public_pem(key)),
            ("io.jwt.decode_verify", token, {"cert": public_pem(key)}),
        ]

    long_salt = padding.PSS(padding.MGF1(hashes.SHA256()), padding.PSS.MAX_LENGTH)
    small = rsa.generate_private_key(65537, 1024)
    calls = both("PS256", keys["RSA"], long_salt) + both("RS256", small, padding.PKCS1v15())
    small_jwk = public(call("crypto.x509.parse_rsa_private_key", private_pem(small)))
    calls.append(("io.jwt.verify_rs256", calls[-1][1], json.dumps(small_jwk)))
    assert_same_as_opa(dict(enumerate(calls)))


def test_constraints_against_claims():
    claims = [{}, {"iss": "a"}, {"aud": "a"}, {"aud": ["b", 1, "a"]}, {"aud": []}, {"aud": ""}]
    claims += [{"aud": None}, {"aud": {"a": 1}}, {"exp": 10}, {"exp": 10.5}, {"exp": "10"}]
    claims += [{"nbf": 10}, {"nbf": 10**30}, {"exp": 10**400}, {"nbf": None}, {"exp": True}]
    constraints = [{}, {"iss": "a"}, {"iss": "b"}, {"aud": "a"}, {"aud": ""}, {"alg": "HS256"}]
    constraints += [{"alg": "HS384"}, {"time": 10 * SECOND}, {"time": 10 * SECOND - 1}]
    calls = [
        ("io.jwt.decode_verify", hs256(each), {"secret": SECRET} | more)
        for each in claims
        for more in constraints
    ]
    malformed = [{"time": -1}, {"time": "1"}, {"time": 10**400}, {"iss": 1}, {"cert": 1}]
    malformed += [{"sub": "a"}, {"secret": ""}, {"cert": '{"keys": []}'}]
    calls += [("io.jwt.decode_verify", hs256({}), {"secret": SECRET} | more) for more in malformed]
    assert_same_as_opa(calls)


def test_token_structure():
    headers = [{"crit": ["x"], "x": 1}, {"crit": ["x"]}, {"crit": ["kid"], "kid": "a"}, {"kid": 1}]
    headers += [{"crit": []}, {"crit": "x"}, {"crit": [1]}, {"enc": "A"}, {"typ": None}]
    tokens = [hs256({}, {"alg": "HS256"} | more) for more in headers]
    payloads = [
        "[]",
        "",
        '{"a":1,"a":2}',
        "{} x",
        "\ufeff{}",
        b'{"a":"\xff"}',
        "{}".encode("utf-16"),
    ]
    tokens += [hs256(payload) for payload in payloads]
    inner = [hs256({"a": 1}), f'"{hs256({"a": 1})}"', hs256({"a": 1}, secret="other"), "{}"]
    tokens += [
        hs256(each, {"alg": "HS256", "cty": cty}) for each in inner for cty in ("JWT", "jwt")
    ]
    good = hs256({"a": 1})
    tokens += [good + "=", good + "==", good + "\n", good + ".", f" {good}", "", "..", "é.é.é"]
    tokens += [hs256({}, {"typ": "JWT"}), hs256({}, {"alg": "none"})]
    assert_same_as_opa(
        [("io.jwt.decode", token) for token in tokens]
        + [("io.jwt.verify_hs256", token, SECRET) for token in tokens]
        + [("io.jwt.decode_verify", token, {"secret": SECRET}) for token in tokens]
    )


def test_values_that_crash_opa_are_refused():
    constraints = {"secret": SECRET, "iss": "a"}
    assert call("io.jwt.decode_verify", hs256({"iss": ["a"]}), constraints) == REFUSED
    with pytest.raises(BuiltinError, match="cty: must be a string"):
        call("io.jwt.decode_verify", hs256({}, {"alg": "HS256", "cty": 1}), constraints)
    with pytest.raises(BuiltinError, match="unknown token validation constraint: 1"):
        call("io.jwt.decode_verify", hs256({}), {1: 2})
