"""Turns the bytes of one connection into requests, within the limits. httptools parses."""

from collections import deque

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from regate.fronts.errors import LIMIT_EXCEEDED
from regate.fronts.http.messages import Request, Response, bad_request, error_response

MAX_HEAD_BYTES = 128 << 10


class _RefusedError(Exception):
    pass


class RequestReader:
    """After `feed`, `requests` has each whole one, with whether its client would send another.

    Once `refusal` is set, it is the answer that follows those, and nothing more may be fed.
    """

    def __init__(self, max_body: int, client: str, certificate: bytes | None) -> None:
        self.requests: deque[tuple[Request, bool]] = deque()
        self.refusal: Response | None = None
        self.midway = False  # part of a request has come
        self.awaits_body = False  # until `take_head` is called
        self._max_body = max_body
        self._client = client
        self._certificate = certificate
        self._parser = HttpRequestParser(self)
        self._target = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._chunks: list[bytes] = []
        self._in_body = False
        self._size = 0  # of the head, and then of the body
        self._held = 0  # what the parser may be keeping of a line that has not ended

    def feed(self, data: bytes) -> None:
        self._held += len(data)
        while data and not self.refusal:
            try:
                self._parser.feed_data(data)
                break
            except HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except HttpParserError as error:
                self.refusal = (
                    self.refusal or bad_request(f"malformed HTTP request: {error}").response
                )
        if self._held > MAX_HEAD_BYTES:
            self.refusal = self.refusal or _head_too_large()

    def take_head(self) -> Request:
        """Of the request whose body is still to come."""
        self.awaits_body = False
        version = self._parser.get_http_version()
        return Request("", "", "", self._headers, b"", version, self._client, self._certificate)

    def close(self) -> None:
        """The parser refers back to this object, so neither would be freed soon."""
        vars(self).pop("_parser", None)
        self.requests.clear()
        self._chunks.clear()

    def on_message_begin(self) -> None:
        self.midway = True

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:  # a trailer must not pass for a header
            self._headers.append((name, value))
            self._size += len(name) + len(value) + 4

    def on_headers_complete(self) -> None:
        if self._size + len(self._target) > MAX_HEAD_BYTES:
            raise self._refuse(_head_too_large())
        self._in_body, self._size, self._held = True, 0, 0
        self.awaits_body = True
        for name, value in self._headers:
            if len(name) == 14 and name.lower() == b"content-length":
                self._check_body_size(int(value))

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)
        self._held = 0
        self._check_body_size(self._size)

    def on_message_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            return
        try:
            path, _, query = self._target.decode().partition("?")
        except UnicodeError:
            raise self._refuse(bad_request("the URL is not UTF-8").response) from None
        if path[:1] != "/":  # the form with a scheme and a host
            path = "/" + path.partition("://")[2].partition("/")[2]
        request = Request(
            parser.get_method().decode(),
            path,
            query,
            self._headers,
            b"".join(self._chunks),
            parser.get_http_version(),
            self._client,
            self._certificate,
        )
        self.requests.append((request, parser.should_keep_alive()))
        self._target, self._headers, self._chunks = b"", [], []
        self._size = self._held = 0
        self.midway = self._in_body = self.awaits_body = False

    def _decline_upgrade(self) -> bytes:
        """The head again, less its `Upgrade`, at which the parser stops and skips the body.

        Java's client offers HTTP/2 this way on every request.
        """
        method, version = self._parser.get_method(), self._parser.get_http_version().encode()
        offers = [header for header in self._headers if header[0].lower() == b"upgrade"]
        if method == b"CONNECT" or not offers:
            self.refusal = bad_request("this server opens no tunnels").response
        lines = [b"%b %b HTTP/%b" % (method, self._target, version)]
        lines += (b"%b: %b" % each for each in self._headers if each[0].lower() != b"upgrade")
        self._parser = HttpRequestParser(self)
        self._target, self._headers, self._in_body = b"", offers, False
        self.awaits_body = False
        return b"\r\n".join([*lines, b"", b""])

    def _check_body_size(self, size: int) -> None:
        if size > self._max_body:
            message = f"the request is larger than the limit of {self._max_body:,} bytes"
            raise self._refuse(error_response(413, LIMIT_EXCEEDED, message))

    def _refuse(self, refusal: Response) -> _RefusedError:
        self.refusal = refusal
        return _RefusedError()


def _head_too_large() -> Response:
    message = f"the URL and headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes"
    return error_response(431, LIMIT_EXCEEDED, message)
