"""What all credentials that come down to an expiring token have in common."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from regate.net.credentials.cache import Cache
from regate.net.credentials.failures import step
from regate.net.services import ServiceError

if TYPE_CHECKING:
    from regate.net.messages import Request


@dataclass(frozen=True, kw_only=True)
class TokenCredentials(ABC):
    issuer: ClassVar[str]  # for messages
    scheme: ClassVar[str] = "Bearer"

    _cache: Cache[str] = field(default_factory=Cache, init=False, repr=False, compare=False)

    @abstractmethod
    def fetch(self, deadline: float) -> tuple[str, float]:
        """A new token, and its lifetime in seconds."""

    def token(self, deadline: float) -> str:
        return self._cache.get(self._fetch_checked, deadline)

    def headers_for(self, request: "Request", deadline: float) -> dict[str, str]:
        return {"Authorization": f"{self.scheme} {self.token(deadline)}"}

    def forget(self) -> None:
        self._cache.clear()

    def _fetch_checked(self, deadline: float) -> tuple[str, float]:
        with step(f"getting a token from {self.issuer}"):
            token, lifetime = self.fetch(deadline)
            token = token.strip()
            if not re.fullmatch(r"[!-~]+", token):
                raise ServiceError("the answer holds no usable token")
        return token, lifetime
