"""A client's certificate, as OPA shows it to the authorization policy."""

import re
from functools import lru_cache

from regate.rego.values import Object

# In the order in which Go writes a name, whatever the order in the certificate.
_ATTRIBUTES = {
    "SERIALNUMBER": "SerialNumber",
    "CN": "CommonName",
    "OU": "OrganizationalUnit",
    "O": "Organization",
    "POSTALCODE": "PostalCode",
    "STREET": "StreetAddress",
    "L": "Locality",
    "ST": "Province",
    "C": "Country",
}
_SPECIAL = re.compile(r'[,+"\\<>;]|\A[ #]| \Z')


@lru_cache(maxsize=64)
def certificate_input(der: bytes) -> Object:
    from regate.compat.x509.certificates import read_certificate

    fields = read_certificate(der).plain_fields()
    parts = []
    for short, name in _ATTRIBUTES.items():
        if found := fields["Subject"][name]:
            texts = [found] if type(found) is str else found
            parts.append("+".join(f"{short}=" + _SPECIAL.sub(r"\\\g<0>", each) for each in texts))
    return {"identity": ",".join(parts), "client_certificates": [fields]}
