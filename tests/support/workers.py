"""A `regate serve --workers 2` whose policy can tell which process evaluates it.

with two_workers(tmp_path, bundle) as server, connections(server) as each:
    assert [connection.decide("p/x") for connection in each] == [1, 1]
"""

import json
import os
import signal
import socket
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from regate.v1.policy_pb2 import StatusRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support.server import PATIENCE, Server, json_request, result_of, wait_until, write_bundle

BUILTINS = """
import os, time
from pathlib import Path
from regate import builtin

HERE = Path(__file__).parent
if (HERE / "broken").exists():
    raise RuntimeError("broken on purpose")

@builtin("test.pid")
def pid() -> int:
    return os.getpid()

@builtin("test.held", blocking=True)
def held() -> bool:
    (HERE / f"held-{os.getpid()}").touch()
    while not (HERE / "released").exists():
        time.sleep(0.01)
    return True
"""
WHO = {
    ".manifest": {"revision": "who", "roots": ["who"]},
    "who.rego": "package who\npid := test.pid()\nheld := test.held()\n",
}


def two_workers(folder, *arguments):
    """Its last bundle has `who/pid`, and `who/held`, which waits for the file `site/released`.

    No worker can start while there is a file `site/broken`.
    """
    site = write_bundle(folder / "site", {"probes.py": BUILTINS})
    who = write_bundle(folder / "who", WHO)
    return Server(*arguments, who, "--workers=2", "--builtins=probes", env={"PYTHONPATH": site})


class HttpConnection:
    """One connection, which is never opened again."""

    def __init__(self, server):
        self._http = HTTPConnection("localhost", timeout=PATIENCE)
        host, _, rest = server.http_address.partition(":")
        self._http.sock = socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET)
        self._http.sock.settimeout(PATIENCE)
        self._http.auto_open = False
        try:
            self._http.sock.connect(rest if host == "unix" else (host, int(rest)))
        except OSError:
            self.close()
            raise

    def request(self, method, path, body=None):
        """The status and the text of the answer."""
        text = body if isinstance(body, str | None) else json.dumps(body)
        self._http.request(method, path, text)
        response = self._http.getresponse()
        return response.status, response.read().decode()

    def decide(self, path):
        status, text = self.request("POST", f"/v1/data/{path}", {})
        assert status == 200, text
        return json.loads(text).get("result")

    def close(self):
        self._http.close()


class GrpcConnection:
    def __init__(self, server):
        self._channel = server.connect()
        self.stub = PolicyServiceStub(self._channel)

    def decide(self, path):
        return result_of(self.stub.Decide(json_request(path), timeout=PATIENCE))

    def close(self):
        self._channel.close()


@contextmanager
def connections(server, kind=HttpConnection):
    """A connection to each of two workers, with its `pid`, in the order of those."""
    found = {}
    with ExitStack() as cleanup:

        def reached_both():
            connection = kind(server)
            connection.pid = connection.decide("who/pid")
            if connection.pid in found:
                connection.close()
            else:
                found[connection.pid] = cleanup.enter_context(closing(connection))
            return len(found) == 2

        wait_until(reached_both, "a connection to each worker")
        yield [found[pid] for pid in sorted(found)]


def serving_pids(server):
    """By `Status`, over a new connection."""
    with closing(GrpcConnection(server)) as connection:
        status = connection.stub.Status(StatusRequest(), timeout=PATIENCE, wait_for_ready=True)
    return sorted(worker.pid for worker in status.workers if worker.serving)


def kill(server, pid):
    """Returns once the supervisor has seen it die."""
    deaths = len(server.logged("a worker died"))
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: len(server.logged("a worker died")) > deaths, "the worker's death")


def wait_for_both(server, without):
    def are_back():
        pids = serving_pids(server)
        return len(pids) == 2 and without not in pids

    wait_until(are_back, "the replacement")


def has_exited(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True
