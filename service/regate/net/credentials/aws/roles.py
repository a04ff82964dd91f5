"""The access key of a role that is assumed through AWS's Security Token Service (STS)."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from regate.net.credentials.aws.keys import AccessKey, Source, first_key
from regate.net.credentials.aws.temporary import TemporarySource
from regate.net.services import read_token


@dataclass(frozen=True, slots=True, kw_only=True)
class Role:
    arn: str
    session_name: str
    sts_url: str | None = None  # None is for botocore to choose, by the region


@dataclass(frozen=True, kw_only=True)
class AssumeRole(TemporarySource):
    name: ClassVar[str] = "assume_role_credentials"

    role: Role
    source: Source

    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        from regate.net.credentials.aws.clients import client

        role, key = self.role, first_key((self.source,), deadline)
        with client("sts", self.region, key, deadline, role.sts_url) as sts:
            answer = sts.assume_role(RoleArn=role.arn, RoleSessionName=role.session_name)
        return _key_of(answer, self.region)


@dataclass(frozen=True, kw_only=True)
class WebIdentity(TemporarySource):
    name: ClassVar[str] = "web_identity_credentials"

    role: Role
    token_file: str

    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        from regate.net.credentials.aws.clients import client

        role, token = self.role, read_token(self.token_file)
        with client("sts", self.region, None, deadline, role.sts_url) as sts:
            answer = sts.assume_role_with_web_identity(
                RoleArn=role.arn, RoleSessionName=role.session_name, WebIdentityToken=token
            )
        return _key_of(answer, self.region)


def _key_of(answer: Any, region: str) -> tuple[AccessKey, datetime]:
    found = answer["Credentials"]
    key = AccessKey(found["AccessKeyId"], found["SecretAccessKey"], found["SessionToken"], region)
    return key, found["Expiration"]
