"""Runs a job in a process of low priority."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Protocol, TypeVar

Result = TypeVar("Result")
Result_co = TypeVar("Result_co", covariant=True)


class Runnable(Protocol[Result_co]):
    """It and its result can be pickled."""

    def run(self) -> Result_co: ...


class JobProcess:
    """For one job at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, job: Runnable[Result]) -> Result | str:
        """Its result, or why there is none."""
        request = pickle.dumps(job)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "regate.controller.jobs"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,  # Ctrl-C is for the server to pass on
        ) as process:
            self._process = process
            assert process.stdin and process.stdout  # noqa: PT018
            with (
                suppress(BrokenPipeError),
                open(process.stdin.fileno(), "wb", closefd=False) as end,
            ):
                end.write(request)
            answer = process.stdout.read()
            code = process.wait()
        if code:
            return f"its process ended with {code}, as it would for lack of memory"
        result: Result | str = pickle.loads(answer)
        return result

    def kill(self) -> None:
        if process := self._process:
            process.kill()
