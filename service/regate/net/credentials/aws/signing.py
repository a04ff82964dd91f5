"""Signs a request with AWS Signature Version 4 or 4A."""

from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from regate.net.credentials.aws.keys import AccessKey, Source, first_key
from regate.net.credentials.failures import silence, step

if TYPE_CHECKING:
    from regate.net.messages import Request

_UNSIGNED_HEADERS = ("Accept-Encoding", "User-Agent")  # proxies change these
_NEED_PAYLOAD_HASH = ("glacier",)  # besides S3, whose signers add the header themselves


@dataclass(frozen=True, slots=True, kw_only=True)
class AwsSignature:
    sources: tuple[Source, ...]
    service: str = "s3"
    is_multi_region: bool = False  # version 4A

    def headers_for(self, request: "Request", deadline: float) -> dict[str, str]:
        key = first_key(self.sources, deadline)
        with step("signing for AWS"):
            from botocore.awsrequest import AWSRequest

            silence("botocore")
            # The signature must cover the target and the headers just as they will be sent.
            wire = request.on_the_wire()
            sent = {name.decode(): value.decode() for name, value in wire.headers}
            headers = {name: sent[name] for name in sent if name not in _UNSIGNED_HEADERS}
            if self.service in _NEED_PAYLOAD_HASH:
                headers["X-Amz-Content-Sha256"] = sha256(request.body).hexdigest()
            url = f"{request.url.scheme}://{sent['Host']}{wire.url.target.decode()}"
            signed = AWSRequest(request.method, url, headers, request.body)
            self._signer(key).add_auth(signed)
        return {name.title(): value for name, value in signed.headers.items()}

    def forget(self) -> None:
        """Nothing to do: every request gets a new signature."""

    def _signer(self, key: AccessKey) -> Any:
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.credentials import Credentials

        credentials = Credentials(key.id, key.secret, key.session_token)
        is_s3 = self.service.startswith("s3")  # S3 alone does not escape the path a second time
        if not self.is_multi_region:
            return (S3SigV4Auth if is_s3 else SigV4Auth)(credentials, self.service, key.region)
        from botocore.crt.auth import CrtS3SigV4AsymAuth, CrtSigV4AsymAuth

        return (CrtS3SigV4AsymAuth if is_s3 else CrtSigV4AsymAuth)(credentials, self.service, "*")
