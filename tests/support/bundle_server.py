"""A loopback server of one bundle, in OPA's protocol, that can be told to misbehave.

with bundle_server(numbered(1)) as remote, Server(remote.url, *quick(tmp_path)) as server:
    remote.publish(numbered(2))
"""

import gzip
import json
import socketserver
import threading
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler

from tests.support.commands import run_opa
from tests.support.server import write_bundle
from tests.support.trees import tar_bytes

POLICY = "package p\nn := data.d.n\n"
SECRET = ("--signing-key", "secret", "--signing-alg", "HS256")


def archive(files):
    """A `.tar.gz` of text and bytes as they are, and anything else as JSON."""
    members = {
        name: content if isinstance(content, str | bytes) else json.dumps(content)
        for name, content in files.items()
    }
    return gzip.compress(tar_bytes(*members.items()), compresslevel=1, mtime=0)


def numbered_files(number):
    """A bundle of the revision `r<number>`, in which `p/n` is that number."""
    manifest = {"revision": f"r{number}", "roots": ["p", "d"]}
    return {"p.rego": POLICY, "d/data.json": {"n": number}, ".manifest": manifest}


def numbered(number, **others):
    return archive(numbered_files(number) | others)


def signed_by_opa(folder, number):
    source, output = write_bundle(folder / "source", numbered_files(number)), folder / "out.tar.gz"
    assert run_opa("build", "-b", source, "-o", output, *SECRET).status == 0
    return output


def delta(*operations, **others):
    """Each operation is `(op, path)` or `(op, path, value)`."""
    listed = [dict(zip(("op", "path", "value"), each, strict=False)) for each in operations]
    return archive({"patch.json": {"data": listed}, **others})


def quick(folder):
    """Flags for fast polls, and a cache of the test's own."""
    return ["--bundle-poll=30ms", f"--bundle-cache-dir={folder / 'cache'}"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(headers | {"target": self.path})
        if server.respond and (answer := server.respond(self.path, headers)):
            return self.send(*answer)
        if server.fault == "500":
            return self.send(500)
        if server.fault == "silent":
            return server.stopping.wait(30)
        _, asks_to_wait, seconds = headers.get("prefer", "").partition("wait=")
        with server.changed:
            if asks_to_wait and server.long_polling:
                server.changed.wait_for(
                    lambda: headers.get("if-none-match") != server.etag, int(seconds)
                )
            content, etag = server.content, server.etag
        if headers.get("if-none-match") == etag:
            return self.send(304)
        kind = "vnd.openpolicyagent.bundles" if server.long_polling else "gzip"
        return self.send(200, {"ETag": etag, "Content-Type": f"application/{kind}"}, content)

    def send(self, status, headers=(), body=b""):
        fault = self.server.fault
        self.send_response_only(status)
        # Without a length, only the archive itself shows that it was cut.
        length = {} if fault == "cut quietly" else {"Content-Length": len(body)}
        for name, value in (dict(headers) | length).items():
            self.send_header(name, value)
        self.end_headers()
        if fault == "slow":
            for index in range(len(body) - 1):
                self.wfile.write(body[index : index + 1])
                self.server.stopping.wait(0.05)
        else:
            self.wfile.write(body[:-6] if fault in ("cut", "cut quietly") else body)


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, owner, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.owner = owner

    def finish_request(self, request, client_address):
        with suppress(OSError):  # clients give up and refuse certificates on purpose
            tls = self.owner.tls
            with tls.wrap_socket(request, server_side=True) if tls else request as connection:
                Handler(connection, client_address, self.owner)


class BundleServer:
    """`fault` is None, `500`, `silent`, `slow`, `cut` or `cut quietly`.

    `respond(path, headers)` may give `(status, headers, body)` in place of the bundle.
    """

    def __init__(self, content, *, tls=None, long_polling=False, respond=None):
        self.tls, self.long_polling, self.respond = tls, long_polling, respond
        self.fault, self.requests, self.port = None, [], 0
        self.changed, self.stopping = threading.Condition(), threading.Event()
        self._listener = None
        self.publish(content)

    @property
    def origin(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"{self.origin}/bundle.tar.gz"

    def publish(self, content):
        with self.changed:
            self.content, self.etag = content, f'"{sha256(content).hexdigest()}"'
            self.changed.notify_all()

    def start(self):
        if not self._listener:
            self._listener = _Listener(self, self.port)
            self.port = self._listener.server_address[1]
            threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None


@contextmanager
def bundle_server(content=b"", **options):
    server = BundleServer(content, **options)
    server.start()
    try:
        yield server
    finally:
        server.stopping.set()
        server.stop()
