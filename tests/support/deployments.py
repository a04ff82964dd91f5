"""One deployment, started with the same command line by `opa` and by `regate`.

with site(tmp_path, "regate") as here, here.run("policy.rego") as server:
    server.ask("POST", "/v1/data/p/allow", {"input": 1})
here.seen  # what was answered, less what differs from one run to the next
"""

import gzip
import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.control_plane import free_port
from tests.support.requirements import require_program
from tests.support.server import PATIENCE, inherited_environment, wait_until, write_bundle
from tests.support.web import in_background

# As the image has them, but on loopback, and on a port that nothing may open.
IMAGE_VARIABLES = {"REGATE_GRPC": "127.0.0.1:1", "REGATE_HTTP": "127.0.0.1:1"}
_FLEETING = {"decision_id", "id", "timestamp", "time", "metrics", "regate", "req_id", "ast"}


def steady(value):
    if isinstance(value, list):
        return list(map(steady, value))
    if not isinstance(value, dict):
        return value
    shown = {key: steady(each) for key, each in value.items() if key not in _FLEETING}
    for key in (key for key in shown if key.startswith("last_")):
        shown[key] = not shown[key].startswith("0001")
    if "raw" in value:
        shown["id"] = value["id"]
    if "requested_by" in shown:
        shown["requested_by"] = shown["requested_by"].rpartition(":")[0]
    if "code" in shown and shown["code"] != "unauthorized":
        shown = {key: each for key, each in shown.items() if key not in ("message", "errors")}
    return shown


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if (content := self.server.bundles.get(self.path)) is None:
            return self.reply(404)
        etag = sha256(content).hexdigest()
        if self.headers["If-None-Match"] == etag:
            return self.reply(304, etag)
        return self.reply(200, etag, content)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] else body
        self.server.requests.append((self.path, self.headers))
        self.server.posts.setdefault(self.path, []).append(body)
        self.reply(200)

    def reply(self, status, etag="", body=b""):
        self.send_response_only(status)
        self.send_header("ETag", etag)
        if body.startswith(b"{"):
            self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


class ManagementServer(ThreadingHTTPServer):
    """It serves `bundles`, and keeps whatever is posted, each by its path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bundles, self.posts, self.requests = {}, {}, []

    def posted(self, path):
        return list(map(json.loads, self.posts.get(path, ())))

    def handle_error(self, *_):
        """A server that is stopped hangs up."""


class Running:
    def __init__(self, site, process, url, verify):
        self.site, self.process, self.url, self.verify = site, process, url, verify

    def request(self, method, path, body=None, *, url=None, uds=None, verify=None, **options):
        content = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        transport = httpx.HTTPTransport(uds=uds, verify=verify or self.verify)
        with httpx.Client(transport=transport, timeout=PATIENCE, trust_env=False) as client:
            return client.request(method, (url or self.url) + path, content=content, **options)

    def ask(self, method, path, body=None, *, want=None, **options):
        """Notes the answer, and gives its JSON. `want` is its status."""
        try:
            response = self.request(method, path, body, **options)
        except httpx.TransportError:
            status, answer = 0, None
        else:
            status = response.status_code
            is_json = "json" in response.headers.get("content-type", "") and response.content
            answer = response.json() if is_json else None
        assert want in (None, status), answer
        self.site.note((method, path, status, steady(answer)))
        return answer

    def result(self, path, **input):
        return self.ask("POST", f"/v1/data/{path}", {"input": input}, want=200).get("result")

    def wait_for(self, path, result=None, **options):
        """Until this succeeds, and gives that result if one is named."""

        def is_there():
            assert self.process.poll() is None, self.site.log_text()
            with suppress(httpx.TransportError):
                response = self.request("GET", path, **options)
                return response.is_success and (
                    result is None or response.json().get("result") == result
                )
            return False

        wait_until(is_there, path)


class Site:
    def __init__(self, folder, program, management):
        self.folder, self.program, self.management, self.seen = folder, program, management, []
        self.address = self.free_address()
        self.service = f"--set=services.acme.url={management.url}"

    @staticmethod
    def free_address():
        return f"127.0.0.1:{free_port()}"

    def write(self, files):
        write_bundle(self.folder, files)

    def note(self, fact):
        self.seen.append(json.loads(json.dumps(fact).replace(self.management.url, "URL")))

    def log_text(self):
        return (self.folder.parent / f"{self.folder.name}.log").read_text()

    def logged(self, message):
        lines = (line for line in self.log_text().split("\n")[:-1] if line.startswith("{"))
        return [each for each in map(json.loads, lines) if each["msg"].startswith(message)]

    @contextmanager
    def started(self, *arguments, env=None, address=None):
        program = (
            [require_program("opa")] if self.program == "opa" else [sys.executable, "-m", "regate"]
        )
        usual = ["run", "--server", "--skip-version-check", f"--addr={address or self.address}"]
        with (self.folder.parent / f"{self.folder.name}.log").open("w") as log:
            process = subprocess.Popen(
                [*program, *usual, *map(str, arguments)],
                cwd=self.folder,
                env=inherited_environment() | IMAGE_VARIABLES | (env or {}),
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        with process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def run(self, *arguments, verify=None, **options):
        """Takes what follows `run --server`, and waits until the port answers in any way."""
        with self.started(*arguments, **options) as process:
            url = f"{'https' if verify else 'http'}://{self.address}"
            server = Running(self, process, url, verify or False)

            def answers():
                assert process.poll() is None, self.log_text()
                with suppress(httpx.TransportError):
                    return server.request("GET", "/health")
                return None

            wait_until(answers, f"{self.program} to start")
            yield server

    def fails(self, *arguments, **options):
        with self.started(*arguments, **options) as process:
            assert process.wait(PATIENCE) != 0
        assert "Traceback" not in self.log_text()
        assert "internal error" not in self.log_text()
        self.note(("exit", process.returncode))
        return self.log_text()


@contextmanager
def site(folder, program):
    (folder / program).mkdir()
    with ManagementServer() as management, in_background(management):
        yield Site(folder / program, program, management)
