"""Throwaway keys and certificates."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

CURVES = {"P-256": ec.SECP256R1, "P-384": ec.SECP384R1, "P-521": ec.SECP521R1}


def new_key(kind="P-256"):
    """`kind` is `RSA`, `Ed25519` or a curve's name."""
    if kind == "RSA":
        return rsa.generate_private_key(65537, 2048)
    if kind == "Ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(CURVES[kind]())


def private_pem(key, form=serialization.PrivateFormat.PKCS8):
    pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    return pem.decode()


def public_pem(key):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()


@dataclass(frozen=True)
class Identity:
    key: object
    certificate: x509.Certificate

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def key_pem(self):
        return private_pem(self.key)

    def write(self, folder, stem="tls"):
        """The paths of the certificate and of the key."""
        paths = folder / f"{stem}.crt", folder / f"{stem}.key"
        for path, text in zip(paths, (self.pem, self.key_pem), strict=True):
            path.write_text(text)
        return paths

    def server_context(self, folder, client_authority=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.write(folder, f"server-{self.certificate.serial_number}"))
        if client_authority:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=client_authority.pem)
        return context


def issue(name, issuer=None, *, hosts=(), key=None, days=(-1, 30), extensions=(), **signing):
    """Self-signed without an issuer. An extension is given alone, or as `(extension, critical)`."""
    key = key or new_key()
    signer = issuer.key if issuer else key
    subject = x509.Name.from_rfc4514_string(name if "=" in name else f"CN={name}")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now + timedelta(days=days[0]),
        not_valid_after=now + timedelta(days=days[1]),
    )
    names = [x509.SubjectAlternativeName(map(general_name, hosts))] if hosts else []
    for entry in [*names, *extensions]:
        builder = builder.add_extension(*entry if isinstance(entry, tuple) else (entry, False))
    digest = None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return Identity(key, builder.sign(signer, digest, **signing))


def authority(name="Test authority", issuer=None, *, path_length=None, extensions=(), **options):
    constraints = (x509.BasicConstraints(ca=True, path_length=path_length), True)
    return issue(name, issuer, extensions=[constraints, *extensions], **options)


def client_context(pem):
    """It trusts only these, and unlike Python 3.13 demands no key identifiers of them."""
    context = ssl.create_default_context(cadata=pem)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def general_name(text):
    try:
        return x509.IPAddress(ip_address(text))
    except ValueError:
        if ":" in text:
            return x509.UniformResourceIdentifier(text)
        return x509.RFC822Name(text) if "@" in text else x509.DNSName(text)
