"""The Gatekeeper library gives OPA's exact answers through a running server."""

import shutil

from tests.support.corpora import comparable, read_corpus
from tests.support.server import (
    PATIENCE,
    Server,
    json_request,
    result_of,
    value_request,
    wait_until,
    write_bundle,
)


def test_every_case_as_a_value_and_as_json(tmp_path):
    """Groups share package names and differ in data, so each is a revision of one server."""
    bundle = write_bundle(tmp_path / "bundle", {"start.rego": "package start"})
    wrong, cases = [], 0
    with Server(bundle) as server:
        for number, group in enumerate(read_corpus("gatekeeper.jsonl.gz")):
            manifest = {"revision": str(number), "rego_version": group["rego_version"]}
            files = {**group["modules"], "data.json": group["data"], ".manifest": manifest}
            write_bundle(tmp_path / "next", files)
            shutil.rmtree(bundle)
            (tmp_path / "next").rename(bundle)
            wait_until(lambda want=str(number): server.status().revision == want, group["name"])
            for case in group["cases"]:
                cases += 1
                for make_request in (value_request, json_request):
                    request = make_request(case["query"], case["input"])
                    got = result_of(server.stub.Decide(request, timeout=PATIENCE))
                    if comparable(got) != comparable(case["want"]):
                        wrong.append((group["name"], case["name"], make_request.__name__, got))
    assert wrong == []
    assert cases == 270
