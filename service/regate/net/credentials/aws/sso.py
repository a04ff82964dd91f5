"""The access key of a profile that has signed in with `aws sso login`."""

from dataclasses import dataclass
from datetime import datetime
from os import environ
from typing import Any, ClassVar

from regate.net.credentials.aws.keys import AccessKey
from regate.net.credentials.aws.temporary import TemporarySource
from regate.net.services import ServiceError


@dataclass(frozen=True, kw_only=True)
class Sso(TemporarySource):
    """Without a region of its own, it signs for the profile's."""

    name: ClassVar[str] = "sso_credentials"

    path: str
    profile: str
    cache_folder: str

    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        from botocore.exceptions import SSOError, TokenRetrievalError
        from botocore.tokens import SSOTokenProvider
        from botocore.utils import JSONFileCache

        from regate.net.credentials.aws.clients import isolated_session

        with isolated_session(deadline, self.path) as session:
            profile = session.full_config["profiles"].get(self.profile, {})
            login = session.full_config.get("sso_sessions", {}).get(profile.get("sso_session"))
            if login is None:
                raise ServiceError(f"{self.path} has no SSO session for {self.profile!r}")
            cache: Any = JSONFileCache(self.cache_folder)
            provider: Any = SSOTokenProvider(session, cache, profile_name=self.profile)
            try:
                token = provider.load_token().get_frozen_token().token
            except (SSOError, TokenRetrievalError):
                raise ServiceError("the session is missing or over: run `aws sso login`") from None
            portal: Any = session.create_client("sso", login["sso_region"])
            found = portal.get_role_credentials(
                roleName=profile["sso_role_name"],
                accountId=profile["sso_account_id"],
                accessToken=token,
            )["roleCredentials"]
        region = self.region or profile.get("region") or environ.get("AWS_REGION", "")
        key = AccessKey(
            found["accessKeyId"], found["secretAccessKey"], found["sessionToken"], region
        )
        return key, datetime.fromtimestamp(found["expiration"] / 1000)
