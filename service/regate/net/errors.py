"""Why a request failed."""


class HttpError(Exception):
    """The message is for an operator, and quotes no URL or header, so it is safe to log.

    `go_message` says the same for `http.send`, in the words of OPA's client where Regate has them.
    `stricter_than_go` means that OPA's client might have carried on.
    """

    def __init__(
        self, message: str, go_message: str = "", *, stricter_than_go: bool = False
    ) -> None:
        super().__init__(message)
        self.go_message = go_message or message
        self.stricter_than_go = stricter_than_go


class SettingsError(HttpError):
    """A certificate, a key or a proxy's address is unusable, so nothing was sent."""


class ResponseTooLargeError(HttpError):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"larger than the limit of {max_bytes:,} bytes")


class GzipError(HttpError):
    """The response arrived whole, and does not unpack."""
