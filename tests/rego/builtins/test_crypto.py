import random
import subprocess
import time
from base64 import b64encode
from contextlib import suppress
from ipaddress import ip_network

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, x25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from cryptography.x509.oid import AttributeOID, ExtendedKeyUsageOID

from regate.rego.builtins import BUILTINS
from regate.rego.errors import BuiltinError, RegoError
from tests.support.certificates import authority, general_name, issue, new_key, private_pem
from tests.support.judged_calls import assert_same_as_opa, call, opa_outcomes
from tests.support.requirements import require_program

VERIFY = "crypto.x509.parse_and_verify_certificates"
VERIFY_WITH = f"{VERIFY}_with_options"
OID = x509.ObjectIdentifier
NAMES = ["a.test", "*.w.test", "192.0.2.1", "2001:db8::1", "me@a.test", "urn:a:b", "file:/a"]
NAMES += ["spiffe://u:p@td.test:80/a%2Fb%20c?x=1#f%41", "HTTPS://[::1]/a b?", "file:///a*"]


def base64(raw):
    return b64encode(raw.encode() if isinstance(raw, str) else raw).decode()


def key_usage(**set_bits):
    bits = ["digital_signature", "content_commitment", "key_encipherment", "data_encipherment"]
    bits += ["key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"]
    return x509.KeyUsage(**dict.fromkeys(bits, False) | set_bits)


def policies(*names):
    return x509.CertificatePolicies([x509.PolicyInformation(OID(name), None) for name in names])


MAPS_123_TO_124 = x509.UnrecognizedExtension(
    OID("2.5.29.33"), bytes.fromhex("300a300806022a0306022a04")
)
UNKNOWN = x509.UnrecognizedExtension(OID("1.2.3.5"), b"\x05\x00")


@pytest.fixture(scope="module")
def identities():
    return {kind: issue(kind, key=new_key(kind)) for kind in ("RSA", "P-256", "P-521", "Ed25519")}


@pytest.fixture(scope="module")
def elaborate(identities):
    link = general_name("http://a.test/x")
    issuer = identities["RSA"]
    return authority(
        "CN=é,OU=a+OU=b,O=c,L=d,ST=e,STREET=f,C=FR,2.5.4.5=7,2.5.4.17=8,DC=g",
        issuer,
        path_length=0,
        hosts=NAMES,
        days=(-1, 20_000),
        rsa_padding=padding.PSS(padding.MGF1(hashes.SHA256()), 32),
        extensions=[
            key_usage(key_agreement=True, decipher_only=True, crl_sign=True),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, OID("1.2.3")]),
            x509.SubjectKeyIdentifier(b"abc"),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()),
            x509.CRLDistributionPoints([x509.DistributionPoint([link], None, None, None)]),
            x509.AuthorityInformationAccess(
                [x509.AccessDescription(OID(f"1.3.6.1.5.5.7.48.{n}"), link) for n in (1, 2, 5)]
            ),
            (
                x509.NameConstraints(
                    [x509.DNSName(".a.test"), x509.IPAddress(ip_network("2001:db8::/32"))],
                    [x509.RFC822Name("b.test"), x509.UniformResourceIdentifier("c.test")],
                ),
                True,
            ),
            policies("1.2.3", "2.25.99999999999999999999"),
            x509.PolicyConstraints(0, 2),
            x509.InhibitAnyPolicy(0),
            MAPS_123_TO_124,
            (UNKNOWN, True),
        ],
    )


def test_digests():
    texts = ["", "é\0", "x" * 200]
    calls = [(f"crypto.{name}", text) for name in ("md5", "sha1", "sha256") for text in texts]
    keyed = ("md5", "sha1", "sha256", "sha512", "equal")
    calls += [(f"crypto.hmac.{name}", a, b) for name in keyed for a in texts for b in texts]
    assert_same_as_opa(calls)


def test_certificates_have_gos_shape(identities, elaborate):
    pem, der = elaborate.pem, elaborate.certificate.public_bytes(Encoding.DER)
    texts = {kind: identity.pem for kind, identity in identities.items()}
    texts |= {"elaborate": pem, "CRLF": pem.replace("\n", "\r\n"), "two": f"{pem}note\n{pem}"}
    texts |= {"PEM in base64": base64(pem), "DER": base64(der * 2), "cut": base64(der[:-1])}
    texts |= {"with a key": pem + elaborate.key_pem, "indented": f" {pem}", "empty": ""}
    texts |= {"unfinished": pem[:-10], "one line": pem.replace("\n", " ")}
    outcomes = assert_same_as_opa(
        {label: ("crypto.x509.parse_certificates", text) for label, text in texts.items()}
    )
    assert outcomes["elaborate"][1][0]["Subject"]["CommonName"] == "é"


def test_signing_requests(identities):
    plain = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string("CN=a,O=b"))
    full = (
        plain.add_extension(x509.SubjectAlternativeName(map(general_name, NAMES)), False)
        .add_extension(x509.BasicConstraints(False, None), True)
        .add_attribute(AttributeOID.CHALLENGE_PASSWORD, b"words")
    )
    texts = {"a certificate": base64(identities["RSA"].pem), "empty": ""}
    for kind, builder in (("RSA", plain), ("P-256", full)):
        request = builder.sign(identities[kind].key, hashes.SHA384())
        texts[kind] = request.public_bytes(Encoding.PEM).decode()
        texts[kind, "DER"] = base64(request.public_bytes(Encoding.DER))
    name = "crypto.x509.parse_certificate_request"
    assert_same_as_opa({label: (name, text) for label, text in texts.items()})


def test_private_keys(identities):
    texts = {kind: identity.key_pem for kind, identity in identities.items()}
    for kind in ("RSA", "P-256"):
        texts[kind, "old"] = private_pem(identities[kind].key, PrivateFormat.TraditionalOpenSSL)
    texts["X25519"] = private_pem(x25519.X25519PrivateKey.generate())
    texts |= {"several": "".join(texts.values()), "base64": base64(texts["RSA"]), "empty": ""}
    texts |= {"a certificate": identities["RSA"].pem, "words": "some words"}
    texts["broken"] = texts["P-256"].replace("\nM", "\nN", 1)
    calls = {}
    for label, text in texts.items():
        calls[label, "keys"] = ("crypto.parse_private_keys", text)
        calls[label, "JWK"] = ("crypto.x509.parse_rsa_private_key", text)
        for kind, identity in identities.items():
            calls[label, kind] = ("crypto.x509.parse_keypair", identity.pem, text)
    assert_same_as_opa(calls)


def chain(*, root=None, middle=None, leaf=None):
    top = authority("root", **root or {})
    issuer = authority("middle", top, **middle or {})
    return top.pem + issuer.pem + issue("leaf", issuer, **leaf or {}).pem


def having(*extensions):
    return {"extensions": extensions}


def test_chains(identities):
    root = authority()
    plain, impostor = issue("plain", root), authority()
    client = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    explicit = x509.PolicyConstraints(0, None)
    chains = {
        "valid": chain(),
        "Ed25519": chain(root={"key": identities["Ed25519"].key}),
        "RSA": chain(middle={"key": identities["RSA"].key}),
        "expired leaf": chain(leaf={"days": (-2, -1)}),
        "expired root": chain(root={"days": (-2, -1)}),
        "future issuer": chain(middle={"days": (1, 2)}),
        "too long": chain(root={"path_length": 0}),
        "just short enough": chain(root={"path_length": 1}, middle={"path_length": 0}),
        "may not sign": chain(middle=having(key_usage(crl_sign=True))),
        "may sign": chain(middle=having(key_usage(key_cert_sign=True))),
        "for clients": chain(leaf=having(client)),
        "issuer for clients": chain(middle=having(client)),
        "critical in leaf": chain(leaf=having((UNKNOWN, True))),
        "critical in root": chain(root=having((UNKNOWN, True))),
        "no policy": chain(middle=having(explicit)),
        "issuer is no authority": root.pem + plain.pem + issue("leaf", plain).pem,
        "root is no authority": plain.pem + issue("leaf", plain).pem,
        "same name, other key": impostor.pem + plain.pem,
        "root among the intermediates": impostor.pem + root.pem + plain.pem,
        "a spare intermediate": root.pem + impostor.pem + plain.pem,
        "backwards": plain.pem + root.pem,
        "alone": root.pem,
        "twice": plain.pem * 2,
        "words": "words",
    }
    for policy in ("1.2.3", "1.2.4", "2.5.29.32.0"):
        for label, more in (("policy", []), ("mapped policy", [MAPS_123_TO_124])):
            middle = having(explicit, policies("1.2.3"), *more)
            chains[label, policy] = chain(middle=middle, leaf=having(policies(policy)))
    calls = {label: (VERIFY, text) for label, text in chains.items()}
    for usages in ([], ["KeyUsageClientAuth"], frozenset({"KeyUsageAny"}), ["x"], "x", [1]):
        calls[str(usages)] = (VERIFY_WITH, chains["for clients"], {"KeyUsages": usages})
    for value in (time.time_ns() - 36 * 3600 * 10**9, 0, 1.5, "1"):
        calls["time", value] = (VERIFY_WITH, chains["expired leaf"], {"CurrentTime": value})
    calls["unknown option"] = (VERIFY_WITH, chains["valid"], {"Roots": []})
    named = chain(leaf={"hosts": NAMES})
    hosts = ["a.test", "A.Test.", "b.a.test", "x.w.test", "w.test", "x.y.w.test", "*.w.test", 1]
    for host in [*hosts, ".w.test", "leaf", "192.0.2.1", "[2001:db8::1]", "::ffff:192.0.2.1"]:
        calls["host", host] = (VERIFY_WITH, named, {"DNSName": host})
    outcomes = assert_same_as_opa(calls)
    assert len(outcomes["valid"][1][1]) == 3


def test_name_constraints():
    constraints = [x509.DNSName(name) for name in ("a.test", ".a.test", "x.a.test")]
    constraints += [x509.RFC822Name(name) for name in ("a.test", ".a.test", "me@a.test")]
    constraints += [x509.UniformResourceIdentifier(name) for name in ("a.test", ".a.test")]
    constraints += [x509.IPAddress(ip_network("192.0.2.0/24"))]
    names = ["a.test", "x.A.test", "xa.test", "*.a.test", "me@a.test", "you@x.a.test", "::1"]
    names += ["192.0.2.9", "192.0.3.9", "s://a.test:1/x", "s://x.a.test", "s://192.0.2.1", "urn:a"]
    calls = {}
    for constraint in constraints:
        for sides in (([constraint], None), (None, [constraint])):
            root = authority(extensions=[x509.NameConstraints(*sides)])
            for name in names:
                calls[str(sides), name] = (VERIFY, root.pem + issue("leaf", root, hosts=[name]).pem)
    assert_same_as_opa(calls)


def test_damaged_certificates_give_only_builtin_errors_and_never_verify(identities, elaborate):
    rng = random.Random(1)
    root = authority()
    leaf = issue("leaf", root, hosts=NAMES)
    for identity in [elaborate, leaf, identities["RSA"]] * 500:
        der = bytearray(identity.certificate.public_bytes(Encoding.DER))
        der[rng.randrange(len(der))] ^= rng.choice([1, 2, 0x20, 0x80, 0xFF])
        with suppress(BuiltinError):
            call("crypto.x509.parse_certificates", base64(der))
        both = root.certificate.public_bytes(Encoding.DER) + der
        assert call(VERIFY, base64(both)) == [False, []]


def test_verdicts_that_depend_on_the_clock_are_not_kept():
    assert BUILTINS[VERIFY].nondeterministic
    assert BUILTINS[VERIFY_WITH].nondeterministic


def openssl(line, given=None):
    command = [require_program("openssl"), *line.split()]
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def test_an_rsa_pss_key_is_refused():
    key = openssl("genpkey -algorithm RSA-PSS")
    calls = [("crypto.parse_private_keys", key), ("crypto.x509.parse_rsa_private_key", key)]
    calls += [("io.jwt.verify_ps256", "e30.e30.AA", openssl("pkey -pubout", key))]
    assert {outcome[0] for outcome in assert_same_as_opa(calls).values()} == {"error"}


def test_a_key_of_three_primes_ends_the_decision():
    key = openssl("genpkey -algorithm RSA -pkeyopt rsa_keygen_primes:3")
    calls = [("crypto.parse_private_keys", pem) for pem in (key, openssl("rsa -traditional", key))]
    for each, outcome in zip(calls, opa_outcomes(calls), strict=True):
        assert outcome[0] == "value"
        with pytest.raises(RegoError, match="more than two primes"):
            call(*each)
