"""The two sides of the comparison. Each loads a program, and gives an `Outcome` for a question."""

import http.client
import json
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import regate
from regate.rego.values import parse_number
from regate.rego.values.json_codec import encode_json

MODES = ("cold", "warm", "plain")  # the last has no optimiser

_PATIENCE = 60  # seconds
_ONE_CORE = {"GOMAXPROCS": "1", "GOGC": "800"}  # spare the machine Go's garbage collector


@dataclass(frozen=True)
class Outcome:
    kind: str  # value, undefined, error (of evaluation), rejected (at load) or crash
    value: Any = None  # or the error's code
    message: str = ""

    def __str__(self):
        shown = encode_json(self.value).decode() if self.kind == "value" else self.value or ""
        return f"{self.kind} {shown} {self.message}".strip()


class Opa:
    """A real OPA server on loopback, started again whenever a program makes it panic."""

    def __init__(self, executable):
        self._executable = executable

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = [f"--addr=127.0.0.1:{port}", "--skip-version-check", "--log-level=error"]
        command = [self._executable, "run", "--server", *options]
        self._server = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=_ONE_CORE)
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE)
        self._loaded = []
        deadline = time.monotonic() + _PATIENCE
        while not self._is_up():
            if self._server.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"{' '.join(command)} did not start")
            time.sleep(0.02)
        return self

    def __exit__(self, *_):
        self._connection.close()
        self._server.kill()
        self._server.wait()

    def load(self, program):
        """None, or why the program is refused."""
        while self._loaded:
            self._must("DELETE", f"/v1/policies/{self._loaded.pop()}")
        self._must("PUT", "/v1/data", encode_json(program.data))
        for name, source in program.sources().items():
            try:
                status, answer = self._request("PUT", f"/v1/policies/{name}", source.encode())
            except ConnectionError:
                return self._restart()
            if status != 200:
                return _failure("rejected", answer)
            self._loaded.append(name)
        return None

    def ask(self, path, input):
        body = encode_json({"input": input})
        try:
            status, answer = self._request("POST", f"/v1/data/{path}", body)
        except ConnectionError:
            return self._restart()
        if status != 200:
            return _failure("error", answer)
        return Outcome("value", answer["result"]) if "result" in answer else Outcome("undefined")

    def ask_without_index(self, program, path, input):
        """The server has no switch for its rule index, so this starts a process."""
        files = program.sources() | {"data.json": encode_json(program.data).decode()}
        query = f"data.{path.replace('/', '.')}"
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            command = [self._executable, "eval", "--disable-indexing", "-I", "-d", folder, query]
            run = subprocess.run(command, input=encode_json(input), capture_output=True)
        answer = json.loads(run.stdout or "{}", parse_float=parse_number)
        if run.returncode:
            return _failure("error", answer)
        results = answer.get("result")
        return (
            Outcome("value", results[0]["expressions"][0]["value"])
            if results
            else Outcome("undefined")
        )

    def _restart(self):
        self.__exit__()
        self.__enter__()
        return Outcome("crash")

    def _is_up(self):
        try:
            return self._request("GET", "/health")[0] == 200
        except ConnectionError:
            self._connection.close()
            return False

    def _must(self, method, path, body=None):
        status, answer = self._request(method, path, body)
        assert status < 300, answer

    def _request(self, method, path, body=None):
        self._connection.request(method, path, body)
        response = self._connection.getresponse()
        return response.status, json.loads(response.read() or "{}", parse_float=parse_number)


def _failure(kind, answer):
    first = answer.get("errors", [answer])[0]
    return Outcome(kind, first.get("code"), first.get("message", ""))


class Regate:
    """In one of the `MODES`. A warm one loads the code that a cold one has left in the cache."""

    def __init__(self, mode, cache):
        self.mode = mode
        self._options = {"optimize": mode != "plain", "cache": None if mode == "plain" else cache}
        self._policy = None

    def load(self, program):
        try:
            self._policy = regate.Policy.compile(
                program.sources(), data=program.data, rego_version=1, **self._options
            )
        except Exception as error:
            return _raised("rejected", error)
        return None

    def ask(self, path, input):
        try:
            result = self._policy.evaluate(path, input)
        except Exception as error:
            return _raised("error", error)
        return Outcome("undefined") if result is regate.UNDEFINED else Outcome("value", result)


def _raised(kind, error):
    if isinstance(error, regate.RegoError):
        return Outcome(kind, error.code, error.message)
    return Outcome("crash", type(error).__name__, str(error))
