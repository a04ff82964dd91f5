"""RBAC with 10,000 users, served from one core to 16 connections, beside OPA's REST API.

The requests go through 1,000 different inputs, half of them allowed. `wrk` makes the HTTP load,
and `benchmarks.grpc_load` the gRPC load, which sends `input_json` unless a line says otherwise.
Each server's answer to every input is checked first, and so is every answer under gRPC load.
"""

import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks import grpc_load, servers, workloads
from benchmarks.load import compare_latency, compare_rates, post
from benchmarks.report import require_agreement
from regate.v1.policy_pb2 import DecideBatchRequest, DecideBatchResponse, DecideResponse
from tests.support.server import json_request, value_request, write_bundle

PATH = "rbac/allow"
URL = f"/v1/data/{PATH}"
CONNECTIONS = 16
INPUTS = 1_000
BATCH = 100
PIPELINED = 32


def run(quick):
    workload = workloads.rbac(10_000)
    inputs = _inputs(workload.data)
    with TemporaryDirectory() as folder:
        bundle = write_bundle(Path(folder), {**workload.modules, "data.json": workload.data})
        with (
            servers.regate(bundle) as regate,
            servers.opa(bundle) as opa,
            servers.empty_grpc("aio") as aio,
            servers.empty_grpc("threads") as threads,
        ):
            loads = _loads(inputs, regate, opa) | _empty_loads(inputs, aio, threads)
            rounds = defaultdict(list)
            for _ in range(1 if quick else 4):
                for name, load in loads.items():
                    rounds[name].append(load(connections=CONNECTIONS, seconds=1))
    yield compare_rates("POST /v1/data", rounds["rest"], rounds["opa"])
    yield compare_latency("POST /v1/data", rounds["rest"], rounds["opa"])
    for work, ours, theirs in [
        (f"DecideBatch of {BATCH}", "batch", "opa"),
        (f"DecideBatch of {BATCH}, input as a Value", "values", "opa"),
        (f"DecideStream, {PIPELINED} in flight on each", "stream", "opa"),
        ("DecideStream, 1 in flight on each", "lockstep", "opa"),
        ("DecideStream, beside an empty grpc.aio handler", "stream", "aio stream"),
        ("Decide", "unary", "opa"),
        ("Decide, beside an empty grpc.aio handler", "unary", "aio"),
        ("Decide, beside an empty threaded grpcio handler", "unary", "threads"),
    ]:
        yield compare_rates(work, rounds[ours], rounds[theirs])


def _inputs(data):
    random, inputs = Random(0), []
    for user in random.sample(sorted(data["user_roles"]), INPUTS):
        roles = data["user_roles"][user] if len(inputs) % 2 else sorted(data["role_grants"])
        inputs.append({"user": user, **random.choice(data["role_grants"][random.choice(roles)])})
    return inputs


def _loads(inputs, regate, opa):
    bodies = [{"input": each} for each in inputs]
    answers = opa.post(URL, bodies)
    require_agreement(URL, regate.post(URL, bodies), answers)
    want = [answer["result"] for answer in answers]
    as_json, as_values = ([make(PATH, i) for i in inputs] for make in (json_request, value_request))
    return {
        "opa": partial(post, opa, URL, bodies),
        "rest": partial(post, regate, URL, bodies),
        "batch": partial(_batches, regate, as_json, want),
        "values": partial(_batches, regate, as_values, want),
        "stream": partial(_singles, regate, "DecideStream", as_json, want, pipelined=PIPELINED),
        "lockstep": partial(_singles, regate, "DecideStream", as_json, want, pipelined=1),
        "unary": partial(_singles, regate, "Decide", as_json, want),
    }


def _empty_loads(inputs, aio, threads):
    messages = [json_request(PATH, each).SerializeToString() for each in inputs]

    def load(server, method, **options):
        return grpc_load.drive(server, method, messages, **options)[0]

    return {
        "aio": partial(load, aio, "Decide"),
        "aio stream": partial(load, aio, "DecideStream", pipelined=PIPELINED),
        "threads": partial(load, threads, "Decide"),
    }


def _singles(server, method, requests, want, **options):
    messages = [request.SerializeToString() for request in requests]
    round, answers = grpc_load.drive(server, method, messages, **options)
    for index, answer in answers:
        require_agreement(method, _result(DecideResponse.FromString(answer)), want[index])
    return round


def _batches(server, requests, want, **options):
    parts = [slice(start, start + BATCH) for start in range(0, len(requests), BATCH)]
    messages = [DecideBatchRequest(requests=requests[part]).SerializeToString() for part in parts]
    round, answers = grpc_load.drive(server, "DecideBatch", messages, **options)
    for index, answer in answers:
        results = list(map(_result, DecideBatchResponse.FromString(answer).responses))
        require_agreement("DecideBatch", results, want[parts[index]])
    return replace(round, answers=round.answers * BATCH)


def _result(response):
    if response.result_json:
        return json.loads(response.result_json)
    return response.result.bool_value if response.result.HasField("bool_value") else response
