"""Why a decision cannot be made again."""


class UnreliableError(Exception):
    """The candidate needs something that was not kept. The message holds no part of a request.

    It is no `RegoError`, so that nothing on the way out takes it for the policy's own failure.
    """


class UnrecordedCallError(UnreliableError):
    def __init__(self, builtin: str) -> None:
        super().__init__(f"a call of {builtin} is not recorded")


class RefusedRequestError(Exception):
    """A live server would refuse the request before it asked the policy."""
