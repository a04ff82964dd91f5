"""RBAC with 10,000 users, served from one core to 16 connections, beside OPA's REST API.

The requests go through 1,000 different inputs, half of them allowed. `wrk` makes the HTTP load,
and `benchmarks.grpc_load` the gRPC load, which sends `input_json` unless a line says otherwise.
Each server's answer to every input is checked first, and so is every answer under gRPC load.
At ten times the size there are ten times the users, and the connections or else the batch.
"""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import grpc_load, servers, workloads
from benchmarks.load import compare_latency, compare_rates, post
from benchmarks.report import require_agreement
from regate.v1.policy_pb2 import DecideBatchRequest, DecideBatchResponse, DecideResponse
from tests.support.server import json_request, value_request, write_bundle

PATH = "rbac/allow"
URL = f"/v1/data/{PATH}"
CONNECTIONS = 16
USERS = 10_000
BATCH = 100
PIPELINED = 32


def run(quick):
    yield from _measure(1, 1 if quick else 6)
    if not quick:
        yield from (replace(each, work=f"ten times: {each.work}") for each in _measure(10, 3))


def _measure(scale, repeats):
    workload, batch = workloads.rbac(scale * USERS), scale * BATCH
    with TemporaryDirectory() as folder:
        bundle = write_bundle(Path(folder), {**workload.modules, "data.json": workload.data})
        with (
            servers.regate(bundle) as regate,
            servers.opa(bundle) as opa,
            servers.empty_grpc("aio") as aio,
            servers.empty_grpc("threads") as threads,
            servers.empty_grpc("core") as core,
        ):
            loads = _loads(workload.inputs, batch, regate, opa)
            loads |= _empty_loads(workload.inputs, aio=aio, threads=threads, core=core)
            rounds = defaultdict(list)
            for _ in range(repeats):
                for name, load in loads.items():
                    options = {
                        "connections": scale * CONNECTIONS,
                        "seconds": 1 if scale == 1 else 3,
                    }
                    rounds[name].append(load(**options | load.keywords))
    yield compare_rates("POST /v1/data", rounds["rest"], rounds["opa"])
    yield compare_latency("POST /v1/data", rounds["rest"], rounds["opa"])
    for work, ours, theirs in [
        (f"DecideBatch of {batch:,}", "batch", "opa"),
        (f"DecideBatch of {batch:,}, input as a Value", "values", "opa"),
        (f"DecideStream, {PIPELINED} in flight on each", "stream", "opa"),
        ("DecideStream, 1 in flight on each", "lockstep", "opa"),
        (f"DecideStream, {PIPELINED} in flight on one alone", "one stream", "opa"),
        ("Decide", "unary", "opa"),
        ("Decide, beside an empty grpc.aio handler", "unary", "aio"),
        ("Decide, beside an empty threaded handler", "unary", "threads"),
        ("Decide, beside an empty handler in its listener", "unary", "core"),
    ]:
        yield compare_rates(work, rounds[ours], rounds[theirs])


def _loads(inputs, batch, regate, opa):
    bodies = [{"input": each} for each in inputs]
    answers = opa.post(URL, bodies)
    require_agreement(URL, regate.post(URL, bodies), answers)
    want = [answer["result"] for answer in answers]
    as_json, as_values = ([make(PATH, i) for i in inputs] for make in (json_request, value_request))
    stream = partial(_singles, regate, "DecideStream", as_json, want)
    return {
        "opa": partial(post, opa, URL, bodies),
        "rest": partial(post, regate, URL, bodies),
        "batch": partial(_batches, regate, batch, as_json, want, connections=CONNECTIONS),
        "values": partial(_batches, regate, batch, as_values, want, connections=CONNECTIONS),
        "stream": partial(stream, pipelined=PIPELINED),
        "lockstep": partial(stream, pipelined=1),
        "one stream": partial(stream, pipelined=PIPELINED, connections=1),
        "unary": partial(_singles, regate, "Decide", as_json, want),
    }


def _empty_loads(inputs, **flavours):
    messages = [json_request(PATH, each).SerializeToString() for each in inputs]

    def load(server, **options):
        return grpc_load.drive(server, "Decide", messages, **options)[0]

    return {name: partial(load, server) for name, server in flavours.items()}


def _singles(server, method, requests, want, **options):
    messages = [request.SerializeToString() for request in requests]
    round, answers = grpc_load.drive(server, method, messages, **options)
    for index, answer in answers:
        require_agreement(method, _result(DecideResponse.FromString(answer)), want[index])
    return round


def _batches(server, size, requests, want, **options):
    parts = [slice(start, start + size) for start in range(0, len(requests), size)]
    messages = [DecideBatchRequest(requests=requests[part]).SerializeToString() for part in parts]
    round, answers = grpc_load.drive(server, "DecideBatch", messages, **options)
    for index, answer in answers:
        results = list(map(_result, DecideBatchResponse.FromString(answer).responses))
        require_agreement("DecideBatch", results, want[parts[index]])
    return replace(round, answers=round.answers * size)


def _result(response):
    if response.result_json:
        return json.loads(response.result_json)
    return response.result.bool_value if response.result.HasField("bool_value") else response
