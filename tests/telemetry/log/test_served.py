"""The decision log of a running server, beside that of the real OPA."""

import json
import time
from base64 import b64decode, b64encode

import httpx
import pytest

from regate import Policy
from regate.rego.runtime.context import Options
from regate.telemetry.log.records import Record, read_record
from regate.v1.policy_pb2 import DecideBatchRequest
from tests.support.admission_bundle import constraint, review_of, template, write_objects
from tests.support.certificates import authority, issue
from tests.support.cluster import manifest
from tests.support.collector import collecting, metric, read_log
from tests.support.gateways import copy_example, mint_token
from tests.support.opa_server import opa_server
from tests.support.server import Server, fail_to_start, json_request, wait_until, write_bundle

POLICY = {
    ".manifest": {"revision": "r1"},
    "p.rego": """package p
        echo := input.value
        conflict := 1 if input.value
        conflict := 2 if input.value
        dice := rand.intn("a<b", 1000)""",
    "log.rego": """package system.log
        mask contains each if some each in input.input.masks
        drop if input.input.drop""",
}
VALUE = {"a": {"b": 1, "c": [1, {"d": 2}]}, "big": 2**70, "é": None}


def upsert(path, value="x"):
    return {"op": "upsert", "path": path, "value": value}


MASKS = [
    [],
    ["/input"],
    ["/result"],
    ["/input/value/a/b", "/result/a"],
    ["/input/value/a/c/0"],
    ["/input/value/a/c/1/d"],
    ["/input/value/absent", "/input/value/a/b/c", "/input/value/a/c/7"],
    [{"op": "remove", "path": "/input/value/big"}],
    [upsert("/input")],
    [upsert("/result/a/b", {"n": [1]})],
    [upsert("/input/new/deep/er")],
    [upsert("/input/value/a/c/1"), upsert("/input/value/a/c/5")],
    [upsert("/input/value/a/b/c")],
    ["/input/value/a", upsert("/input/value/a/z")],
]
CALLS = [
    *(("p/echo", {"input": {"value": VALUE, "masks": masks}}) for masks in MASKS),
    ("p/echo", {"input": {"value": 1, "drop": True}}),
    ("p/echo", {"input": None}),
    ("p/absent", {}),
    ("p/conflict", {"input": {"value": 1}}),
    ("p/dice", {}),
]


def uploaded(url, collector):
    for path, body in CALLS:
        answer = httpx.post(f"{url}/v1/data/{path}", json=body, trust_env=False).json()
    wait_until(lambda: answer["decision_id"] in str(collector.records), "the last record")
    return sorted(collector.records, key=lambda record: Record(record).time_ns), answer["result"]


def test_uploads_are_those_of_opa(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", POLICY)
    with collecting() as theirs, collecting() as ours:
        delays = {"min_delay_seconds": 1, "max_delay_seconds": 1}
        for name, collector in (("opa", theirs), ("regate", ours)):
            service = {"url": collector.origin, "credentials": {"bearer": {"token": "t0ken"}}}
            config = {
                "services": {"logs": service},
                "decision_logs": {"service": "logs", "reporting": delays},
                "nd_builtin_cache": True,
                "labels": {"app": "shop"},
            }
            write_bundle(tmp_path, {f"{name}.json": config})
        with opa_server("--bundle", bundle, "--config-file", tmp_path / "opa.json") as url:
            wanted, their_dice = uploaded(url, theirs)
        with Server(bundle, "--config", tmp_path / "regate.json") as server:
            got, our_dice = uploaded(server.url, ours)

    def comparable(record):
        same = ("path", "input", "result", "erased", "masked")
        return {name: record[name] for name in same if name in record} | {
            "app": record["labels"]["app"],
            "labels": sorted(record["labels"]),
            "revisions": [each["revision"] for each in record["bundles"].values()],
            "error": record.get("error", {}).get("code"),
        }

    assert len(wanted) == len(CALLS) - 1
    assert list(map(comparable, got[:-1])) == list(map(comparable, wanted[:-1]))
    assert got[-1].keys() - wanted[-1].keys() <= {"regate", "requested_by"}
    assert wanted[-1].keys() <= got[-1].keys()
    for records, dice in ((wanted, their_dice), (got, our_dice)):
        record = read_record(json.dumps(records[-1]))
        assert record.call_result("rand.intn", ["a<b", 1000]) == dice
        assert abs(record.time_ns / 1e9 - time.time()) < 600
    for name in ("authorization", "content-type", "content-encoding"):
        assert ours.uploads[0].headers[name] == theirs.uploads[0].headers[name]
    assert ours.uploads[0].path == theirs.uploads[0].path


def test_the_gateway_example_replays_from_a_log_that_holds_no_token(tmp_path):
    example, log = copy_example(tmp_path), tmp_path / "log"
    token = mint_token(example, "ada", "acme", "editor")
    asked = [(token, "acme", ""), (token, "acme", "id=7"), (token, "globex", ""), ("x", "acme", "")]
    with Server(example / "policy", "--decision-log", log, "--decision-log-builtins") as server:
        answers = [
            server.http.get(
                "/v1/authorize/nginx",
                headers={
                    "x-original-method": "GET",
                    "x-original-uri": f"/tenants/{tenant}/orders",
                    "authorization": f"Bearer {credential}",
                    "cookie": cookie,
                },
            )
            for credential, tenant, cookie in asked
        ]
        assert server.stop() == 0
    assert [answer.status_code for answer in answers] == [200, 200, 403, 401]
    assert not any(part in log.read_text() for part in token.split("."))
    policy = Policy.load(example / "policy")
    for line, answer in zip(log.read_bytes().splitlines(), answers, strict=True):
        record = read_record(line)
        fields = record.fields
        options = Options(around_nondeterministic=lambda n, a, _, r=record: r.call_result(n, a))
        assert policy.evaluate(fields["path"], fields["input"], options=options) == fields["result"]
        assert fields["decision_id"] == answer.headers["x-regate-decision-id"]


def test_reviews_of_secrets_keep_their_verdicts_and_lose_their_data(tmp_path):
    rules = """
    violation contains {"msg": sprintf("%s is weak", [base64.decode(v)])} if {
        some v in input.review.object.data
    }
    patch contains {"op": "add", "path": "/data/added", "value": "aW5qZWN0ZWQ="}
    patch contains {"op": "add", "path": "/type", "value": "Opaque"}
    """
    objects = template("Weak", rules), constraint("Weak", "weak", ["Secret"])
    values = {"new": b64encode(b"hunter2").decode(), "short": b64encode(b"e").decode()}
    review = review_of(manifest("v1", "Secret", "login", data=values))
    review["request"]["oldObject"] = manifest("v1", "Secret", "login", stringData={"a": "former"})
    log = tmp_path / "log"
    with Server(write_objects(tmp_path / "b", *objects), "--decision-log", log) as server:
        assert "hunter2" in server.http.post("/v1/admit", json=review).text
        server.http.post("/v1/mutate", json=review)
        assert server.stop() == 0
    assert not any(each in log.read_text() for each in ("hunter2", values["new"], "former"))
    admit, mutate = read_log(log)
    assert admit["path"] == "admission:admit"
    assert admit["input"]["request"]["object"]["data"].keys() == values.keys()
    assert admit["result"]["response"]["allowed"] is False
    assert admit["result"]["response"]["uid"] == "review-1"
    patch = {
        s["path"]: s["value"] for s in json.loads(b64decode(mutate["result"]["response"]["patch"]))
    }
    assert patch["/data/added"].startswith("[masked:")


def test_grpc_and_queries_reach_standard_output_and_a_collector_over_tls(tmp_path, capfd):
    issuer = authority()
    tls = issue("collector", issuer, hosts=["127.0.0.1"]).server_context(tmp_path)
    write_bundle(tmp_path, {"ca.crt": issuer.pem, "token": "t0ken\r\n"})
    with collecting(tls) as collector:
        flags = ["--decision-log=-", "--decision-log-url", collector.url]
        flags += ["--decision-log-ca-cert", tmp_path / "ca.crt"]
        flags += ["--decision-log-token-file", tmp_path / "token"]
        with Server(write_bundle(tmp_path / "bundle", POLICY), *flags) as server:
            batch = DecideBatchRequest(
                requests=[json_request("data.p.echo", {"value": "a\nb"})] * 2
            )
            ids = [each.decision_id for each in server.stub.DecideBatch(batch).responses]
            server.http.post("/v1/query", json={"query": "x = 1"})
            assert server.stop() == 0
    *decided, query = printed = list(map(json.loads, capfd.readouterr().out.splitlines()))
    assert [(each["decision_id"], each["result"]) for each in decided] == [(i, "a\nb") for i in ids]
    assert (query["query"], query["result"]) == ("x = 1", [{"x": 1}])
    assert collector.records == printed
    assert collector.uploads[0].headers["authorization"] == "Bearer t0ken"


def test_every_record_that_is_left_out_is_counted(tmp_path):
    bundle, log = write_bundle(tmp_path / "bundle", POLICY), tmp_path / "log"
    flags = ["--decision-log", log, "--decision-log-max-rate=2", "--decision-log-buffer-size=64KiB"]
    inputs = [{"drop": True}, {"masks": [7]}, "x" * 100_000, *range(50)]
    with Server(bundle, *flags) as server:
        requests = [json_request("p/echo", input) for input in inputs]
        server.stub.DecideBatch(DecideBatchRequest(requests=requests))

        def dropped(**labels):
            return metric(server, "regate_decision_log_dropped_total", **labels)

        wait_until(lambda: dropped() + len(read_log(log)) == len(inputs), "the count")
        assert (dropped(reason="drop_rule"), dropped(reason="buffer_full")) == (1, 1)
        assert dropped(reason="rate_limit") > 0
        assert metric(server, "regate_decision_log_mask_failures_total") == 1
        assert server.wait_for_log("decision records were dropped")["reasons"]["buffer_full"] == 1


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--decision-log={}/absent/log", "absent/log: no such file or directory"),
        ("--decision-log-url=ftp://127.0.0.1/logs", "expected an http:// or https:// URL"),
        ("--decision-log-label=app", "is not NAME=VALUE"),
    ],
)
def test_a_log_that_cannot_work_stops_the_start(tmp_path, flag, complaint):
    assert complaint in fail_to_start(write_bundle(tmp_path, POLICY), flag.format(tmp_path))
