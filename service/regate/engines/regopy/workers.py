"""Child processes for regopy, which can crash and cannot be interrupted. Each serves one thread."""

import atexit
import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Semaphore
from typing import Any

from regate.rego.errors import EVAL_CANCEL_ERROR, RegoError

ENGINE_ERROR = "engine_error"

_MOST_WORKERS = 8
_SCRIPT = Path(__file__).with_name("child.py")
_SHORTEST_ALARM, _LONGEST_ALARM = 1e-6, 1e8  # seconds, as 0 would switch the alarm off


class Worker:
    def __init__(self) -> None:
        self._marker = secrets.token_hex(16)  # so that `print` cannot forge a reply
        self._process = subprocess.Popen(
            [sys.executable, "-P", _SCRIPT, self._marker],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which may still be draining
        )
        self._is_waiting = False

    @property
    def is_ready(self) -> bool:
        return not self._is_waiting and self._process.poll() is None

    def ask(
        self,
        action: str,
        seconds: float,
        on_print: Callable[[str], None] | None = None,
        **arguments: Any,
    ) -> dict[str, Any]:
        """The reply of one of the functions in `child`."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        alarm = min(max(seconds, _SHORTEST_ALARM), _LONGEST_ALARM)
        self._is_waiting = True
        with suppress(BrokenPipeError):
            requests.write(json.dumps([action, alarm, arguments]).encode() + b"\n")
            requests.flush()
        for line in replies:
            printed, marker, reply = line.decode(errors="replace").partition(self._marker)
            if printed and on_print:
                on_print(printed.removesuffix("\n"))
            if marker and reply.endswith("\n"):
                self._is_waiting = False
                return dict(json.loads(reply))
        status = self._process.wait()
        if status == -signal.SIGALRM:
            raise RegoError(EVAL_CANCEL_ERROR, f"regopy passed its time limit of {seconds:.3g} s")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise RegoError(ENGINE_ERROR, f"regopy crashed ({cause})")

    def stop(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass  # leaving closes the pipes, and reaps the process


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._idle: list[Worker] = []
        self._places = Semaphore(_MOST_WORKERS)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()

    @contextmanager
    def worker(self, patience: float) -> Iterator[Worker]:
        if not self._places.acquire(timeout=min(patience, _LONGEST_ALARM)):
            raise RegoError(EVAL_CANCEL_ERROR, f"regopy was busy for {patience:g} s")
        try:
            worker = self._take()
            try:
                yield worker
            finally:
                if worker.is_ready:
                    self._idle.append(worker)
                else:
                    worker.stop()
        finally:
            self._places.release()

    def _take(self) -> Worker:
        with suppress(IndexError):
            while not (worker := self._idle.pop()).is_ready:
                worker.stop()
            return worker
        try:
            return Worker()
        except OSError as error:
            raise RegoError(ENGINE_ERROR, f"cannot start regopy: {error}") from None


POOL = _Pool()
atexit.register(POOL.close)
os.register_at_fork(after_in_child=POOL.forget)
