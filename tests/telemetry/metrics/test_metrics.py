import pickle

from regate.telemetry.metrics import Family, merge, render, without_gauges
from regate.telemetry.metrics.decisions import MOST_LABELS
from regate.v1.policy_pb2 import DecideBatchRequest
from tests.support.admission_bundle import (
    config_map,
    constraint,
    review_of,
    template,
    write_objects,
)
from tests.support.collector import metric, samples
from tests.support.server import Server, json_request, wait_until, write_bundle

RULES = """package p
echo := input
conflict := 1
conflict := 2
"""


def decide_all(server, calls):
    server.stub.DecideBatch(DecideBatchRequest(requests=[json_request(*call) for call in calls]))


def decisions(server):
    found = samples(server.http.get("/metrics").text)
    return {
        (each.labels["path"], each.labels["outcome"]): each.value
        for each in found
        if each.name == "regate_decisions_total"
    }


def test_readings_of_several_processes_become_one():
    calls, held = Family("calls_total", "", "counter", ("a",)), Family("held", "", "gauge")
    age = Family("age", "", "gauge", is_shared=True)
    waits = Family("waits", "", "histogram", bounds=(1.0,))
    reading = {calls: {('"\n',): 2}, held: {(): 3}, age: {(): 5}, waits: {(): (1, 2, 7.5)}}
    merged = merge([reading, pickle.loads(pickle.dumps(reading)), without_gauges(reading)])
    assert {(s.name, *s.labels.values()): s.value for s in samples(render(merged).decode())} == {
        ("calls_total", '"\n'): 6,
        ("held",): 6,
        ("age",): 5,
        ("waits_bucket", "1.0"): 3,
        ("waits_bucket", "+Inf"): 9,
        ("waits_count",): 9,
        ("waits_sum",): 22.5,
    }


def test_decisions_are_counted_under_labels_that_no_client_chooses(tmp_path):
    many = "package many\n" + "".join(f"r{n} := 1\n" for n in range(MOST_LABELS + 10))
    files = {"p.rego": RULES, "many.rego": many, "data.json": {"users": {"ada": 1}}}
    with Server(write_bundle(tmp_path, files)) as server:
        inputs = [True, True, False, {"allowed": True}, {"allowed": False}, 7]
        decide_all(server, [("p/echo", input) for input in inputs])
        decide_all(server, [("data.p.echo.x", {"x": 1}), ("p/conflict",), ("users/ada",)])
        decide_all(server, [(f"{start}{n}",) for start in ("p/x", "q") for n in range(1500)])
        assert decisions(server) == {
            ("p/echo", "true"): 2,
            ("p/echo", "false"): 1,
            ("p/echo", "allowed"): 1,
            ("p/echo", "denied"): 1,
            ("p/echo", "value"): 2,
            ("p/conflict", "error"): 1,
            ("p", "undefined"): 1500,
            ("(other)", "undefined"): 1500,
            ("(other)", "value"): 1,
        }
        assert metric(server, "regate_decision_duration_seconds_count", path="p/echo") == 7
        assert metric(server, "regate_decision_duration_seconds_sum", path="p/echo") > 0
        assert metric(server, "regate_decision_errors_total", code="eval_conflict_error") == 1
        decide_all(server, [(f"many/r{n}",) for n in range(MOST_LABELS + 10)])
        assert len({path for path, _ in decisions(server)}) == MOST_LABELS


def test_reloads_and_the_age_of_a_bundle(tmp_path):
    changing = write_bundle(tmp_path / "a", {".manifest": {"roots": ["p"]}, "p.rego": RULES})
    still = write_bundle(tmp_path / "b", {".manifest": {"roots": ["q"]}, "q.rego": "package q"})
    with Server(changing, still) as server:
        server.decide("p/new")
        write_bundle(changing, {"p.rego": "package"})
        wait_until(lambda: metric(server, "regate_reload_failing"))
        write_bundle(changing, {"p.rego": "package p\nnew := true"})
        wait_until(lambda: metric(server, "regate_reloads_total", outcome="success"))
        assert metric(server, "regate_reloads_total", outcome="failure") == 1
        assert metric(server, "regate_reload_failing") == 0
        found = samples(server.http.get("/metrics").text)
        ages = {s.labels["bundle"]: s.value for s in found if s.name == "regate_bundle_age_seconds"}
        assert 0 < ages[str(changing)] < ages[str(still)]
        server.decide("p/new")
        assert decisions(server) == {("p", "undefined"): 1, ("p/new", "true"): 1}


def test_failing_open_is_counted(tmp_path):
    rules = 'violation contains {"msg": "never"} if false\nfailure contains {"msg": "down"}'
    objects = template("Flaky", rules), constraint("Flaky", "flaky", failurePolicy="Ignore")
    with Server(write_objects(tmp_path, *objects)) as server:
        server.http.post("/v1/admit", json=review_of(config_map()))
        assert metric(server, "regate_failed_open_total", constraint="flaky") == 1
        assert decisions(server) == {("admission:admit", "allowed"): 1}
