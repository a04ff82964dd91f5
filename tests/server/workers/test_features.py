"""What a server does once, it still does once with two workers."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.bundle_server import bundle_server, numbered, numbered_files
from tests.support.server import wait_until, write_bundle
from tests.support.workers import connections, kill, serving_pids, two_workers, wait_for_both


def scraped(connection, name, **labels):
    families = text_string_to_metric_families(connection.request("GET", "/metrics")[1])
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def test_one_download_one_set_of_metrics_and_one_log(tmp_path):
    log = tmp_path / "decisions.jsonl"
    flags = ["--bundle-long-poll=1m", "--no-bundle-cache", f"--decision-log={log}"]

    def logged():
        lines = log.read_text().splitlines(keepends=True)
        records = [json.loads(line) for line in lines if line.endswith("\n")]
        return [record for record in records if record["path"] == "p/n"]

    def totals(connection):
        return (
            scraped(connection, "regate_decisions_total", path="p/n"),
            scraped(connection, "regate_reloads_total", outcome="success"),
            scraped(connection, "regate_worker_restarts_total"),
            scraped(connection, "regate_workers_serving"),
        )

    with (
        bundle_server(numbered(1), long_polling=True) as remote,
        two_workers(tmp_path, remote.url, *flags) as server,
    ):
        first_etag = remote.etag
        wait_until(lambda: len(remote.requests) >= 2, "a long poll")
        remote.publish(numbered(2))
        wait_until(lambda: server.status().revision == "r2,who", "the new revision")
        with connections(server) as each:
            assert [one.decide("p/n") for one in each * 10] == [2] * 20
            assert [totals(one) for one in each] == [(20, 1, 0, 2)] * 2
        wait_until(lambda: len(logged()) == 20, "the log")

        kill(server, each[0].pid)
        wait_for_both(server, without=each[0].pid)
        with connections(server) as each:
            assert [one.decide("p/n") for one in each] == [2, 2]
            assert [totals(one) for one in each] == [(22, 1, 1, 2)] * 2
        assert server.stop() == 0

    asked = [request.get("if-none-match") for request in remote.requests]
    assert [etag for etag in asked if etag != remote.etag] == [None, first_etag]
    assert len({record["decision_id"] for record in logged()}) == 22
    assert len({record["labels"]["id"] for record in logged()}) == 1


def test_a_new_worker_is_frozen_like_the_first(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", numbered_files(1))
    with two_workers(tmp_path, bundle, "--frozen", "--allow-writes") as server:
        write_bundle(bundle, numbered_files(2))
        kill(server, victim := serving_pids(server)[0])
        wait_for_both(server, without=victim)
        with connections(server) as each:
            assert [one.decide("p/n") for one in each] == [1, 1]
            assert [one.request("PUT", "/v1/data/x", 1)[0] for one in each] == [403, 403]
