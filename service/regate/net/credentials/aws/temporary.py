"""What all sources of expiring access keys have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime
from time import time

from regate.net.credentials.aws.keys import AccessKey
from regate.net.credentials.cache import Cache


@dataclass(frozen=True, kw_only=True)
class TemporarySource(ABC):
    """botocore's refreshable credentials are not the cache, since they take no deadline."""

    region: str
    _cache: Cache[AccessKey] = field(default_factory=Cache, init=False, repr=False, compare=False)

    @abstractmethod
    def fetch(self, deadline: float) -> tuple[AccessKey, datetime]:
        """A new key, and when it expires."""

    def access_key(self, deadline: float) -> AccessKey:
        return self._cache.get(self._fetch_with_lifetime, deadline)

    def _fetch_with_lifetime(self, deadline: float) -> tuple[AccessKey, float]:
        key, expiry = self.fetch(deadline)
        return key, expiry.timestamp() - time()
