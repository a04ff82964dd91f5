"""A loopback receiver of decision logs or of spans, and readers of what a server reports."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.support.web import in_background


class Upload(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def records(self):
        return json.loads(gzip.decompress(self.body))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        collector.answering.wait()
        status = 413 if len(body) > collector.max_bytes else collector.status
        if status is None:
            return
        if status == 200:
            headers = {name.lower(): value for name, value in self.headers.items()}
            collector.uploads.append(Upload(self.path, headers, body))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    """With a `status` of None it hangs up. While `answering` is clear, requests wait."""

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/logs"
        self.uploads = []
        self.status = 200
        self.max_bytes = float("inf")
        self.answering = threading.Event()
        self.answering.set()

    @property
    def records(self):
        return [record for upload in list(self.uploads) for record in upload.records]

    def handle_error(self, *_):
        """Clients give up on purpose."""


@contextmanager
def collecting(tls=None):
    with Collector(tls) as collector, in_background(collector):
        try:
            yield collector
        finally:
            collector.answering.set()


def read_log(path):
    """The whole lines so far."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def samples(text):
    return [each for family in text_string_to_metric_families(text) for each in family.samples]


def metric(server, name, **labels):
    """The sum of the series that have these labels."""
    found = samples(server.http.get("/metrics").raise_for_status().text)
    return sum(
        each.value for each in found if each.name == name and labels.items() <= each.labels.items()
    )
