from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.collector import collecting
from tests.support.server import Server, fail_to_start, json_request, write_bundle

POLICY = {"p.rego": "package p\nx := true\nconflict := 1\nconflict := 2"}
TRACE, PARENT = "ab" * 16, "cd" * 8


def test_spans_reach_a_receiver_under_the_callers_trace(tmp_path):
    def headers(flags):
        return {"traceparent": f"00-{TRACE}-{PARENT}-{flags}", "authorization": "hunter2"}

    with (
        collecting() as receiver,
        Server(write_bundle(tmp_path, POLICY), "--trace-url", receiver.origin) as server,
    ):
        gateway = {"attributes": {"request": {"http": {"headers": headers("01")}}}}
        decision_id = server.stub.Decide(json_request("p/x", gateway)).decision_id
        server.decide("p/x", {"headers": headers("00")})  # its caller is not sampling
        server.decide("p/x", {"traceparent": "nonsense"})
        server.http.get("/v1/data/p/conflict")
        assert server.stop() == 0
    assert {upload.path for upload in receiver.uploads} == {"/v1/traces"}
    assert not any(b"hunter2" in upload.body for upload in receiver.uploads)
    child, root, failed = (
        span
        for upload in receiver.uploads
        for resource in ExportTraceServiceRequest.FromString(upload.body).resource_spans
        for span in resource.scope_spans[0].spans
    )
    assert (child.trace_id.hex(), child.parent_span_id.hex()) == (TRACE, PARENT)
    attributes = {each.key: each.value.string_value for each in child.attributes}
    assert attributes["opa.decision_id"] == decision_id
    assert (attributes["regate.path"], attributes["regate.outcome"]) == ("p/x", "true")
    assert child.start_time_unix_nano < child.end_time_unix_nano
    assert not root.parent_span_id
    assert failed.status.message == "eval_conflict_error"


def test_without_the_extra_it_says_what_to_install(tmp_path):
    site = write_bundle(tmp_path / "site", {"opentelemetry/__init__.py": ""})  # hides the real one
    bundle = write_bundle(tmp_path / "bundle", POLICY)
    with collecting() as receiver:
        said = fail_to_start(bundle, "--trace-url", receiver.origin, env={"PYTHONPATH": site})
    assert "pip install 'regate[otel]'" in said
