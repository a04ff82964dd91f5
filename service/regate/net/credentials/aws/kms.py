"""Signs with a key in AWS's Key Management Service (KMS)."""

from dataclasses import dataclass

from regate.net.credentials.aws.keys import Source, first_key
from regate.net.credentials.failures import step

ALGORITHMS = {"ECDSA_SHA_256": "ES256", "ECDSA_SHA_384": "ES384", "ECDSA_SHA_512": "ES512"}
_HALF_BYTES = {"ES256": 32, "ES384": 48, "ES512": 66}


@dataclass(frozen=True, slots=True, kw_only=True)
class KmsKey:
    key_id: str
    kms_algorithm: str
    sources: tuple[Source, ...]

    @property
    def algorithm(self) -> str:
        return ALGORITHMS[self.kms_algorithm]

    def sign_digest(self, digest: bytes, deadline: float) -> bytes:
        from regate.compat.crypto.signatures import side_by_side
        from regate.net.credentials.aws.clients import client

        key = first_key(self.sources, deadline)
        with step("signing with AWS KMS"), client("kms", key.region, key, deadline) as kms:
            answer = kms.sign(
                KeyId=self.key_id,
                Message=digest,
                MessageType="DIGEST",
                SigningAlgorithm=self.kms_algorithm,
            )
            return side_by_side(answer["Signature"], _HALF_BYTES[self.algorithm])
