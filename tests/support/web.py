"""A loopback HTTP server whose answer is spelled out in the query of each request."""

import gzip
import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlencode, urlsplit


class Handler(BaseHTTPRequestHandler):
    """Without a `body` in its script, it answers with a description of the request."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        content = self.rfile.read(int(headers.get("content-length", 0)))
        self.server.requests.append(headers | {"peer": self.client_address, "target": self.path})
        script = json.loads(parse_qs(urlsplit(self.path).query).get("script", ["{}"])[0])
        if len(self.server.requests) <= script.get("drop_first", 0):
            self.close_connection = True
        elif "drip" in script:
            self.drip(script["drip"])
        else:
            for name in ("user-agent", "connection"):  # each client has its own
                headers.pop(name, None)
            seen = [self.command, self.path, headers, content.decode("latin-1")]
            self.respond(script, script.get("body", json.dumps(seen, sort_keys=True)))

    def respond(self, script, text):
        body = text.encode("latin-1") * script.get("repeat", 1)
        headers = list(script.get("headers", {"Content-Type": "application/json"}).items())
        status = script.get("status", 200)
        if "if-none-match" in self.headers or "if-modified-since" in self.headers:
            status = script.get("status_if_conditional", status)
        if script.get("gzip"):
            body = gzip.compress(body, mtime=0)
            headers.append(("Content-Encoding", "gzip"))
        if script.get("chunked"):
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
            headers.append(("Transfer-Encoding", "chunked"))
        else:
            headers.append(("Content-Length", len(body) + script.get("missing_bytes", 0)))
        self.send_response_only(status, script.get("reason"))
        for name, values in headers:
            for value in values if isinstance(values, list) else [values]:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and status not in (204, 304):
            self.wfile.write(body)
        self.close_connection |= "missing_bytes" in script or "then_close" in script

    def drip(self, start):
        self.close_connection = True
        self.connection.sendall(start.encode())
        while not self.server.stopping.wait(0.02):
            self.connection.sendall(b"x")

    def do_CONNECT(self):
        """As a proxy, and then as the TLS server at the far end."""
        self.server.requests.append({"target": self.path})
        self.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        with self.server.tunnel_tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Handler(tunnel, self.client_address, self.server)

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, tls, socket_path):
        self.address_family = socket.AF_UNIX if socket_path else socket.AF_INET
        super().__init__(str(socket_path) if socket_path else ("127.0.0.1", 0), Handler)
        self.tls = tls
        self.tunnel_tls = None
        self.requests = []
        self.hung_up = threading.Event()

    def url(self, path="/", host="127.0.0.1", **script):
        query = f"?{urlencode({'script': json.dumps(script)})}" if script else ""
        return f"{'https' if self.tls else 'http'}://{host}:{self.server_address[1]}{path}{query}"

    def finish_request(self, request, client_address):
        with suppress(OSError):  # clients give up and refuse certificates on purpose
            secured = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with secured:
                super().finish_request(secured, client_address)
        self.hung_up.set()


@contextmanager
def in_background(server):
    """It gains the event `stopping`, set at the end, which releases the handlers that hang."""
    server.stopping = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield
    finally:
        server.stopping.set()
        server.shutdown()


@contextmanager
def serving(*, tls=None, socket_path=None):
    with Server(tls, socket_path) as server, in_background(server):
        yield server


@contextmanager
def refusing_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/"
