"""A `LivePolicy` across a fork. Each program runs apart, since pytest's process holds gRPC."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.bundle_server import bundle_server, numbered, numbered_files
from tests.support.collector import read_log
from tests.support.server import PATIENCE, Server, wait_until, write_bundle
from tests.support.web import serving

APPLICATION = """
import json, logging, os
from regate import LivePolicy
from regate.client import Client

logging.basicConfig(filename="app.log", level="INFO", format="%(process)d %(message)s")
policy = LivePolicy(os.environ["BUNDLE"], bundle_poll="20ms", decision_log="decisions.log")
policy.evaluate("p/n", "before the fork")
client = Client(os.environ["SIDECAR"], timeout=60)

def app(environ, start_response):
    decision = (client if environ["PATH_INFO"] == "/sidecar" else policy).decide("p/n")
    start_response("200 OK", [])
    return [json.dumps([os.getpid(), decision.result, decision.decision_id]).encode()]
"""

PRELUDE = """
import os, sys, threading, time, traceback
from regate import LivePolicy, Policy, RegoError

def in_child(work):
    if not (pid := os.fork()):
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0

def until(condition):
    while not condition():
        time.sleep(0.01)
"""


@contextmanager
def process(folder, *arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **options) as started:
        try:
            yield started
        finally:
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)  # with the children that it forked


def run(folder, program, *arguments):
    with process(folder, "-c", PRELUDE + program, *arguments) as started:
        assert started.wait(PATIENCE) == 0


def test_under_gunicorn_with_preload(tmp_path):
    write_bundle(tmp_path, {"app.py": APPLICATION})
    answers = []

    def ask():
        answers.append(answer := http.get("/").json())
        return answer

    def workers_with(number):
        ask()
        return {pid for pid, result, _ in answers if result == number}

    with (
        bundle_server(numbered(1)) as remote,
        Server(write_bundle(tmp_path / "sidecar", numbered_files(9))) as sidecar,
        socket.create_server(("127.0.0.1", 0)) as port,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port.getsockname()[1]}", timeout=PATIENCE, trust_env=False
        ) as http,
        process(
            tmp_path,
            *f"-m gunicorn --preload --workers 2 --bind fd://{port.fileno()} app:app".split(),
            env=os.environ
            | {"BUNDLE": remote.url, "SIDECAR": sidecar.grpc_address, "HOME": str(tmp_path)},
            pass_fds=[port.fileno()],
        ) as master,
    ):
        wait_until(lambda: len(workers_with(1)) == 2)
        assert http.get("/sidecar").json()[1] == 9
        remote.publish(numbered(2))
        wait_until(lambda: len(workers_with(2)) == 2)
        first = workers_with(2)
        assert master.pid not in first
        # The workers went on from what the master had downloaded.
        assert sum("if-none-match" not in each for each in remote.requests) == 1

        # A worker that is replaced starts from the master's revision, even with the server down.
        reloaded = f"{master.pid} event='policy reloaded'"
        wait_until(lambda: reloaded in (tmp_path / "app.log").read_text())
        remote.stop()
        master.send_signal(signal.SIGHUP)
        # Both must have started, since gunicorn loses a signal to a worker that has not.
        wait_until(lambda: len(workers_with(2) - first) == 2)
        assert workers_with(1) == first
        master.terminate()
        assert master.wait(PATIENCE) == 0

    before, *records = sorted(read_log(tmp_path / "decisions.log"), key=lambda r: r["timestamp"])
    assert before["input"] == "before the fork"
    ids = sorted(decision_id for _, _, decision_id in answers)
    assert sorted(each["decision_id"] for each in records) == ids
    assert len({*ids, before["decision_id"]}) == len(ids) + 1
    assert len({each["labels"]["id"] for each in records}) == len({pid for pid, _, _ in answers})


DURING_RELOADS = """
def write(number):
    with open("draft", "w") as file:
        print(f"package p\\nn := {number}", file=file)
        file.writelines(f"r{i} if input.a == {i + number}\\n" for i in range(30))
    os.replace("draft", "policy/p.rego")

os.mkdir("policy")
write(0)
policy = LivePolicy("policy", quiet_period="30ms")
for number in (1, 3):
    write(number)
    until(lambda: policy._loader.live.is_busy or policy.evaluate("p/n") == number)

    def child():
        assert policy.evaluate("p/n") == number
        write(number + 1)
        until(lambda: policy.evaluate("p/n") == number + 1)
        in_child(lambda: policy.evaluate("p/n"))

    in_child(child)
    until(lambda: policy.evaluate("p/n") == number + 1 and not policy._loader.live.is_busy)
"""

WITH_LOCKS_HELD = """
from regate.compat.caches import SharedCache
from regate.net.credentials.cache import Cache

policy, cache, credentials = LivePolicy("bundle", reload=False), SharedCache(), Cache()
locks = [policy._loader.live.store.statuses.lock, policy._logging, cache._lock, credentials._lock]
(holder := threading.Thread(target=lambda: [each.acquire() for each in locks])).start()
holder.join()

def child():
    assert policy.evaluate("p/n") == 1
    cache.put("key", "value", 1)
    assert credentials.get(lambda _: ("token", 100), time.monotonic()) == "token"

in_child(child)
os._exit(0)
"""

WITHOUT_ITS_LOG = """
os.mkdir("logs")
policy = LivePolicy("bundle", decision_log="logs/decisions", quiet_period=0)
os.rename("logs", "elsewhere")

def child():
    try:
        policy.evaluate("p/n")
    except RegoError as error:
        assert "logs/decisions: no such file" in error.message
    else:
        raise AssertionError("it decided with no log")

in_child(child)
assert policy.evaluate("p/n") == 1
"""


@pytest.mark.parametrize("name", ["DURING_RELOADS", "WITH_LOCKS_HELD", "WITHOUT_ITS_LOG"])
def test_a_fork(tmp_path, name):
    write_bundle(tmp_path / "bundle", numbered_files(1))
    run(tmp_path, globals()[name])


SENDING = """
rule = 'package p\\nstatus := http.send({"method": "GET", "url": input}).status_code'
policy = Policy.compile({"p.rego": rule})

def send():
    assert policy.evaluate("p/status", sys.argv[1]) == 200

send()
in_child(send)
send()
"""


def test_a_child_shares_no_connection_with_its_parent(tmp_path):
    with serving() as server:
        run(tmp_path, SENDING, server.url())
    before, of_child, after = (each["peer"] for each in server.requests)
    assert before == after != of_child
