"""A real `regate serve` process on free loopback ports.

with Server(write_bundle(tmp_path, {"p.rego": source})) as server:
    server.decide("p/allow", {"user": "ada"})
    server.http.get("/health")  # an httpx.Client; `server.url` is its base
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import grpc
import httpx
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

from regate.rego.values import UNDEFINED, parse_number
from regate.rego.values.json_codec import encode_json
from regate.v1.policy_pb2 import DecideRequest, StatusRequest
from regate.v1.policy_pb2_grpc import PolicyServiceStub
from tests.support.certificates import client_context
from tests.support.trees import write_tree

PATIENCE = 60  # seconds; only a failing test waits this long
# A later flag wins over these, and so does a test's own environment.
_DEFAULTS = {
    "REGATE_GRPC": "127.0.0.1:0",
    "REGATE_HTTP": "127.0.0.1:0",
    "REGATE_QUIET_PERIOD": "20ms",
}


def write_bundle(folder, files):
    """Write text as it is and anything else as JSON. Returns the folder."""
    texts = {name: v if isinstance(v, str) else encode_json(v) for name, v in files.items()}
    return write_tree(folder, texts)


def wait_until(condition, what="the condition", patience=PATIENCE, pause=0.01):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def json_request(path, input=UNDEFINED):
    text = None if input is UNDEFINED else encode_json(input).decode()
    return DecideRequest(path=path, input_json=text)


def value_request(path, input):
    request = DecideRequest(path=path)
    holder = Struct()
    holder["input"] = input
    request.input.CopyFrom(holder.fields["input"])
    return request


def result_of(response):
    """The JSON value in a response, or UNDEFINED."""
    assert not response.HasField("error"), response.error
    if not response.defined:
        assert response.WhichOneof("outcome") is None
        return UNDEFINED
    if response.HasField("result_json"):
        return json.loads(response.result_json, parse_float=parse_number)
    assert response.HasField("result")
    return MessageToDict(response.result)


def inherited_environment():
    """This process's, without what Regate would take for settings."""
    return {key: text for key, text in os.environ.items() if not key.startswith("REGATE_")}


def _command(arguments, env, name="serve"):
    inherited = inherited_environment()
    own = {key: str(value) for key, value in (env or {}).items()}
    if "PYTHONPATH" in own and "PYTHONPATH" in inherited:  # which may say which Regate is tested
        own["PYTHONPATH"] += os.pathsep + inherited["PYTHONPATH"]
    return {
        "args": [sys.executable, "-m", "regate", name, *map(str, arguments)],
        "env": inherited | _DEFAULTS | own,
        "stdin": subprocess.DEVNULL,
        "encoding": "utf-8",
    }


def fail_to_start(*arguments, env=None, command="serve"):
    """Run a server that must refuse to start, and return what it said."""
    done = subprocess.run(
        **_command(arguments, env, command), capture_output=True, timeout=PATIENCE
    )
    assert done.returncode > 0, done.stderr
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr
    return done.stderr


class Server:
    """Takes the arguments of `regate serve`, and is ready to be called once entered.

    If they turn TLS on, its clients trust `authority` (an `Identity`), or else the `ca.crt` beside
    the certificate, as a `Cluster` has. With `command="webhook"` there is no gRPC port.
    """

    def __init__(
        self,
        *arguments,
        env=None,
        authority=None,
        command="serve",
        patience=PATIENCE,
        log_file=None,
    ):
        self._log_file = log_file  # for its standard error, in place of a pipe
        self._patience = patience  # for a log record
        self._trusted = authority and authority.pem
        if not authority and "--tls-cert" in arguments:
            certificate = Path(arguments[arguments.index("--tls-cert") + 1])
            self._trusted = certificate.with_name("ca.crt").read_text()
        self._command = _command(arguments, env, command)
        self.lines = []  # of its standard error

    def __enter__(self):
        if self._log_file:
            with self._log_file.open("w") as file:
                self.process = subprocess.Popen(**self._command, stderr=file)
            self.process.stderr = self._log_file.open()
        else:
            self.process = subprocess.Popen(**self._command, stderr=subprocess.PIPE)
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self.channel = None
        try:
            self.addresses = self.wait_for_log("listening")
        except BaseException:
            self.__exit__()
            raise
        self.http_address = self.addresses["http"]
        host = "localhost" if self.http_address.startswith("unix:") else self.http_address
        self.url = f"{'https' if self._trusted else 'http'}://{host}"
        if "grpc" in self.addresses:
            self.grpc_address = self.addresses["grpc"]
            self.channel = self.connect()
            self.stub = PolicyServiceStub(self.channel)
        return self

    def __exit__(self, *_):
        if self.channel:
            self.channel.close()
        if "http" in vars(self):
            self.http.close()
        self.process.kill()
        self.wait_for_exit()
        self.process.stderr.close()

    @cached_property
    def http(self):
        kind, _, path = self.http_address.partition(":")
        trust = self._trusted and client_context(self._trusted)
        transport = httpx.HTTPTransport(uds=path if kind == "unix" else None, verify=trust or False)
        return httpx.Client(
            base_url=self.url, transport=transport, timeout=PATIENCE, trust_env=False
        )

    def connect(self, identity=None):
        """A channel with a connection of its own, and perhaps a client certificate."""
        options = {
            "grpc.use_local_subchannel_pool": 1,
            "grpc.enable_http_proxy": 0,
            "grpc.max_receive_message_length": -1,
        }
        if self._trusted:
            pair = (identity.key_pem.encode(), identity.pem.encode()) if identity else ()
            credentials = grpc.ssl_channel_credentials(self._trusted.encode(), *pair)
            return grpc.secure_channel(self.grpc_address, credentials, list(options.items()))
        return grpc.insecure_channel(self.grpc_address, options=list(options.items()))

    def decide(self, path, input=UNDEFINED):
        return result_of(self.stub.Decide(json_request(path, input), timeout=PATIENCE))

    def status(self):
        return self.stub.Status(StatusRequest(), timeout=PATIENCE)

    @contextmanager
    def suspended(self):
        """What is sent meanwhile is all there when the process goes on."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self, number=signal.SIGTERM):
        """Stop it as an operator would, and return its exit code."""
        self.process.send_signal(number)
        return self.wait_for_exit()

    def wait_for_exit(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return code

    def logged(self, event):
        """The log records so far whose event starts with this text."""
        records = []
        for line in list(self.lines):
            with suppress(ValueError):
                records.append(json.loads(line))
        return [record for record in records if record["event"].startswith(event)]

    def wait_for_log(self, event):
        wait_until(
            lambda: self.logged(event) or not self._reader.is_alive(), repr(event), self._patience
        )
        assert self.logged(event), "the server exited:\n" + "".join(self.lines)
        return self.logged(event)[0]

    def _read_log(self):
        for line in self.process.stderr:
            self.lines.append(line)
        while self._log_file and self.process.poll() is None:
            time.sleep(0.02)
            self.lines += self.process.stderr.readlines()
