"""The HTTP port, byte by byte, with handlers of the test's own."""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from http.client import HTTPResponse

import pytest
import uvloop

from regate.fronts.addresses import TcpAddress
from regate.fronts.http import HttpError, Response, Route, json_response
from regate.fronts.http.connection import Port as Shared
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.reader import MAX_HEAD_BYTES
from regate.fronts.http.router import Router
from tests.support.server import PATIENCE, wait_until

MAX_BODY = 1000


def echo(request):
    seen = {"method": request.method, "path": request.path, "query": request.query}
    return json_response(seen | {"body": request.body.decode(), "x": request.header("x")})


async def echo_later(request):
    await asyncio.sleep(0.02)
    return echo(request)


def refuse(_request):
    raise HttpError(403, "no", "not you")


async def crash(_request):
    raise KeyError("a secret")


ROUTES = [
    Route("/echo", echo, subtree=True),
    Route("/later", echo_later, methods=("POST",)),
    Route("/refuse", refuse),
    Route("/crash", crash),
    Route("/split", lambda _: Response(headers=[("X", "a\r\nSet-Cookie: b")])),
    Route("/reframe", lambda _: Response(b"{}", headers=[("Content-Length", "0")])),
    Route("/large", lambda _: Response(b" " * (1 << 20) + b"{}")),
]


class Port:
    def __init__(self, routes, client_seconds):
        self.loop = uvloop.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.listener = HttpListener(
            TcpAddress("127.0.0.1", 0),
            Shared(router=Router(routes), max_body=MAX_BODY, client_seconds=client_seconds),
        )
        self.number = self.run(self.listener.start()).result(PATIENCE).port

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    @contextmanager
    def connect(self, first=b""):
        with socket.create_connection(("127.0.0.1", self.number), PATIENCE) as connection:
            connection.sendall(first)
            yield Client(connection)


class Client:
    """Responses are parsed by the standard library, from one buffer that outlives each."""

    def __init__(self, connection):
        self.socket, self.send = connection, connection.sendall
        self.stream = connection.makefile("rb")
        self.read, self.readline = self.stream.read, self.stream.readline

    def makefile(self, _mode):
        return self

    def close(self):
        pass

    flush = close

    def answer(self, method="GET"):
        response = HTTPResponse(self, method=method)
        response.begin()
        response.body = response.read()
        return response

    def json(self):
        return json.loads(self.answer().body)

    def is_closed(self):
        return self.read(1) == b""


@contextmanager
def serving(routes=ROUTES, client_seconds=PATIENCE):
    port = Port(routes, client_seconds)
    try:
        yield port
    finally:
        port.run(port.listener.stop(0)).result(PATIENCE)
        port.loop.call_soon_threadsafe(port.loop.stop)
        port.thread.join(PATIENCE)
        port.loop.close()


@pytest.fixture(scope="module")
def port():
    with serving() as port:
        yield port


def request(line, *headers, body=b""):
    return "\r\n".join([line, "Host: a", *headers, "", ""]).encode() + body


def post(path, body):
    return request(f"POST {path} HTTP/1.1", f"Content-Length: {len(body)}", body=body)


CHUNKED = request("POST /echo HTTP/1.1", "Transfer-Encoding: chunked")
H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "X: 1", "Content-Length: 2")
UNDERSTOOD = {
    "path-and-query-untouched": (
        request("GET /echo//a/../%2F%zz?b=%20&c?d HTTP/1.1"),
        {"path": "/echo//a/../%2F%zz", "query": "b=%20&c?d"},
    ),
    "absolute-form": (request("GET http://a/echo/b?c HTTP/1.1"), {"path": "/echo/b", "query": "c"}),
    "repeated-header": (request("GET /echo HTTP/1.1", "X: é", "x:  b "), {"x": "é,b"}),
    "body-at-the-limit": (post("/echo", b"a" * MAX_BODY), {"body": "a" * MAX_BODY}),
    "chunks": (CHUNKED + b"1\r\na\r\n2\r\nbc\r\n0\r\n\r\n", {"body": "abc"}),
    "a-trailer-is-no-header": (CHUNKED + b"0\r\nX: forged\r\n\r\n", {"x": None}),
    "upgrade-offered": (request("POST /echo HTTP/1.1", *H2C, body=b"ab"), {"body": "ab", "x": "1"}),
    "handler-that-waits": (post("/later", b"a"), {"body": "a"}),
}


@pytest.mark.parametrize("piece", [1 << 20, 3], ids=["whole", "in-pieces"])
@pytest.mark.parametrize(("wire", "want"), UNDERSTOOD.values(), ids=UNDERSTOOD)
def test_a_request_reaches_its_handler_and_the_connection_stays(port, wire, want, piece):
    with port.connect() as client:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(2):
            for start in range(0, len(wire), piece):
                client.send(wire[start : start + piece])
            assert want.items() <= client.json().items()


REFUSED = {
    "not-http": (b"\x16\x03\x01 hello\r\n\r\n", 400),
    "two-lengths": (request("POST /echo HTTP/1.1", "Content-Length: 1", "Content-Length: 2"), 400),
    "length-and-chunks": (CHUNKED.replace(b"Host: a", b"Content-Length: 1"), 400),
    "negative-length": (request("POST /echo HTTP/1.1", "Content-Length: -1"), 400),
    "url-not-utf8": (b"GET /echo/\xff HTTP/1.1\r\n\r\n", 400),
    "tunnel": (request("CONNECT a:1 HTTP/1.1"), 400),
    "declared-too-large": (request("POST /echo HTTP/1.1", "Content-Length: 1001"), 413),
    "too-large-and-sent-anyway": (post("/echo", b"a" * (8 << 20)), 413),
    "chunks-too-large": (CHUNKED + b"1\r\na\r\n" * (MAX_BODY + 1), 413),
    "header-too-large": (request("GET /echo HTTP/1.1", "X: " + "a" * MAX_HEAD_BYTES), 431),
    "header-never-ends": (b"GET /echo HTTP/1.1\r\nX: " + b"a" * MAX_HEAD_BYTES, 431),
    "too-many-headers": (request("GET /echo HTTP/1.1", *["a: b"] * (MAX_HEAD_BYTES // 5)), 431),
    "url-too-large": (request(f"GET /{'a' * MAX_HEAD_BYTES} HTTP/1.1"), 431),
}


@pytest.mark.parametrize(("wire", "status"), REFUSED.values(), ids=REFUSED)
def test_a_bad_request_is_refused_and_ends_the_connection(port, wire, status):
    with port.connect(wire) as client:
        response = client.answer()
        assert (response.status, set(json.loads(response.body))) == (status, {"code", "message"})
        assert client.is_closed()


@pytest.mark.parametrize(
    ("line", "status", "body"),
    [
        ("GET /echoes", 404, b"404 page not found\n"),
        ("GET /later", 405, b"Method Not Allowed\n"),
        ("GET /refuse", 403, b'"not you"'),
        ("GET /crash", 500, b"see the server's log"),
        ("GET /split", 500, b"see the server's log"),
        ("GET /reframe", 200, b"{}"),
        ("HEAD /echo", 200, b""),
    ],
)
def test_any_outcome_leaves_the_stream_in_step(port, line, status, body):
    with port.connect(request(f"{line} HTTP/1.1") + post("/echo", b"next")) as client:
        response = client.answer(line.split()[0])
        assert response.status == status
        assert body in response.body
        assert response.getheader("Set-Cookie") is None
        assert client.json()["body"] == "next"


def test_pipelined_requests_are_answered_in_order_before_a_refusal(port):
    paths = ["/later", "/echo", "/later", "/echo"]
    wire = b"".join(post(path, b"%d" % number) for number, path in enumerate(paths))
    with port.connect(wire + b"junk\r\n\r\n") as client:
        assert [client.json()["body"] for _ in paths] == ["0", "1", "2", "3"]
        assert client.answer().status == 400


def test_a_client_that_reads_late_gets_every_answer(port):
    with port.connect(request("GET /large HTTP/1.1") * 40) as client:
        assert [client.json() for _ in range(40)] == [{}] * 40


@pytest.mark.parametrize(
    ("wire", "stays"),
    [
        (request("GET /echo HTTP/1.0"), False),
        (request("GET /echo HTTP/1.0", "Connection: keep-alive"), True),
        (request("GET /echo HTTP/1.1", "Connection: close"), False),
    ],
)
def test_keep_alive(port, wire, stays):
    with port.connect(wire) as client:
        assert client.answer().getheader("Connection") == ("keep-alive" if stays else "close")
        if stays:
            client.send(wire)
        assert client.is_closed() is not stays


def test_a_client_that_closes_its_half_is_answered(port):
    with port.connect(post("/later", b"a")) as client:
        client.socket.shutdown(socket.SHUT_WR)
        assert client.json()["body"] == "a"
        assert client.is_closed()


def test_a_client_that_waits_for_leave_to_send_gets_it(port):
    head = request("POST /echo HTTP/1.1", "Expect: 100-continue", "Content-Length: 1")
    with port.connect(head) as client:
        assert client.readline() + client.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.send(b"a")
        assert client.json()["body"] == "a"


def test_slow_clients_are_let_go():
    with (
        serving(client_seconds=0.5) as port,
        port.connect(b"GET /echo HTTP/1.1\r\nX") as in_head,
        port.connect(post("/echo", b"abc")[:-1]) as in_body,
        port.connect() as silent,
        port.connect(request("GET /large HTTP/1.1") * 200),
    ):
        assert (in_head.answer().status, in_body.answer().status) == (408, 408)
        assert silent.is_closed()
        wait_until(lambda: not port.listener.port.connections, "the one that does not read")


def test_stopping_answers_what_has_begun_and_closes_the_idle():
    entered, released = threading.Event(), threading.Event()

    async def held(request):
        entered.set()
        await asyncio.to_thread(released.wait, PATIENCE)
        return echo(request)

    with (
        serving([*ROUTES, Route("/held", held)]) as port,
        port.connect(post("/held", b"a")) as busy,
        port.connect(post("/echo", b"b") + post("/echo", b"cd")[:-1]) as sending,
        port.connect(post("/echo", b"e")) as idle,
    ):
        assert (sending.json()["body"], idle.json()["body"]) == ("b", "e")
        assert entered.wait(PATIENCE)
        stopping = port.run(port.listener.stop(PATIENCE))
        assert idle.is_closed()
        released.set()
        sending.send(b"d")
        for client, body in ((busy, "a"), (sending, "cd")):
            assert client.json()["body"] == body
            assert client.is_closed()
        stopping.result(PATIENCE)
