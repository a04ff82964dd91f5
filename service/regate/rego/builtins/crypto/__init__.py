"""`crypto.*`, and the keys, certificates and signatures that tokens also use.

`cryptography` is slow to import, so the modules that need it load on first use.
"""

from regate.rego.builtins.crypto import digests, x509

__all__ = ["digests", "x509"]
