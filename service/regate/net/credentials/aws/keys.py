"""An AWS access key, and the sources that the configuration lists for one."""

from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from regate.net.credentials.failures import step
from regate.net.services import ServiceError


@dataclass(frozen=True, slots=True)
class AccessKey:
    id: str
    secret: str = field(repr=False)
    session_token: str | None = field(repr=False)
    region: str

    def __post_init__(self) -> None:
        if not (self.id and self.secret):
            raise ServiceError("the access key or its secret is missing")
        if not self.region:
            raise ServiceError("no region is given, and AWS_REGION is not set")


class Source(Protocol):
    name: ClassVar[str]  # as the configuration has it

    def access_key(self, deadline: float) -> AccessKey: ...


def first_key(sources: tuple[Source, ...], deadline: float) -> AccessKey:
    """From the first source that gives one. botocore's default chain is never tried."""
    failures = []
    for source in sources:
        try:
            with step(source.name):
                return source.access_key(deadline)
        except ServiceError as error:
            failures.append(error)
    wait = max(each.retry_after for each in failures)
    raise ServiceError(f"no AWS credentials: {'; '.join(map(str, failures))}", wait)
