"""Hot reload: through a running server, and step by step where a race must be staged."""

import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from regate.net import make_host
from regate.rego.values import UNDEFINED
from regate.store.reloader import Reloader
from regate.store.snapshot import SnapshotBuilder
from regate.store.sources import LocalSource
from regate.v1.policy_pb2 import DecideBatchRequest, StatusRequest
from tests.support.server import (
    PATIENCE,
    Server,
    json_request,
    result_of,
    wait_until,
    write_bundle,
)


def rule(value):
    return f"package t\nvalues contains {value} if true\n"


def edit_in_place(root, value):
    write_bundle(root / "bundle", {"t.rego": rule(value)})


def rename_over(root, value):
    write_bundle(root / "bundle", {".t.rego.swp": rule(value)})
    (root / "bundle/.t.rego.swp").replace(root / "bundle/t.rego")


def delete_and_add(root, value):
    shutil.rmtree(root / f"bundle/{value - 1}", ignore_errors=True)
    write_bundle(root / "bundle", {f"{value}/t.rego": rule(value)})


def replace_tarball(root, value):
    write_bundle(root / "source", {"t.rego": rule(value)})
    with tarfile.open(root / "next", "w:gz") as tarball:
        tarball.add(root / "source/t.rego", "t.rego")
    (root / "next").replace(root / "bundle")


def replace_folder(root, value):
    write_bundle(root / "next", {"t.rego": rule(value)})
    if value > 1:
        (root / "bundle").rename(root / f"old-{value}")
    (root / "next").rename(root / "bundle")


def repoint_link(root, value):
    (root / "next").symlink_to(write_bundle(root / str(value), {"t.rego": rule(value)}))
    (root / "next").replace(root / "bundle")


def update_config_map(root, value):
    """As the kubelet does it. Two `default` rules would not compile, so a file loads once."""
    volume = root / "bundle"
    write_bundle(volume / f"..{value}", {"t.rego": rule(value) + "default once := true"})
    (volume / "..data_tmp").symlink_to(f"..{value}")
    (volume / "..data_tmp").replace(volume / "..data")
    if value == 1:
        (volume / "t.rego").symlink_to("..data/t.rego")
    else:
        shutil.rmtree(volume / f"..{value - 1}")


@pytest.mark.parametrize(
    "change",
    [
        edit_in_place,
        rename_over,
        delete_and_add,
        replace_tarball,
        replace_folder,
        repoint_link,
        update_config_map,
    ],
)
def test_a_change_goes_live(tmp_path, change):
    change(tmp_path, 1)
    with Server(tmp_path / "bundle") as server:
        assert server.decide("t/values") == [1]
        for value in (2, 3):
            change(tmp_path, value)
            wait_until(lambda want=[value]: server.decide("t/values") == want)


GUARDED = """package t
allow := true if { input.user == "ada" }
audited if { input.audit }
"""


def test_a_broken_revision_is_reported_and_never_served(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"t.rego": GUARDED})
    with Server(bundle) as server:
        updates = server.stub.WatchStatus(StatusRequest(), timeout=PATIENCE)
        good = next(updates)
        assert [(each.name, each.digest) for each in good.bundles] == [(str(bundle), good.revision)]
        assert not good.HasField("last_error")

        # As Rego v0, this file would allow everyone.
        write_bundle(tmp_path, {"next": GUARDED.replace("audited if", "audited")})
        (tmp_path / "next").replace(bundle / "t.rego")
        broken = next(updates)
        assert broken == server.status()
        assert (broken.revision, broken.last_error.code) == (good.revision, "rego_parse_error")
        assert "t.rego:3:1" in broken.last_error.message
        assert "audited { input.audit }" in server.wait_for_log("reload failed")["error"]
        assert server.decide("t/allow", {"user": "bob"}) is UNDEFINED

        bundle.rename(tmp_path / "away")
        assert "no such file" in next(updates).last_error.message
        assert server.decide("t/allow", {"user": "ada"}) is True

        write_bundle(tmp_path / "away", {"t.rego": GUARDED}).rename(bundle)
        assert next(updates) == good
        server.wait_for_log("policy reloaded")
        assert len(server.logged("reload failed")) == 2


def test_each_of_several_bundles_is_followed(tmp_path):
    def write(name, revision):
        manifest = {"revision": revision, "roots": [name]}
        files = {".manifest": manifest, "p.rego": f'package {name}\nx := "{revision}"'}
        return write_bundle(tmp_path / name, files)

    with Server(write("a", "a1"), write("b", "b1")) as server:
        assert server.status().revision == "a1,b1"
        write("b", "b2")
        wait_until(lambda: server.decide("data") == {"a": {"x": "a1"}, "b": {"x": "b2"}})
        assert [(each.revision, each.roots) for each in server.status().bundles] == [
            ("a1", ["a"]),
            ("b2", ["b"]),
        ]


def test_no_reload_keeps_the_first_revision(tmp_path):
    edit_in_place(tmp_path, 1)
    with Server(tmp_path / "bundle", "--no-reload") as fixed, Server(tmp_path / "bundle") as other:
        for value in (2, 3, 4):
            edit_in_place(tmp_path, value)
            wait_until(lambda want=[value]: other.decide("t/values") == want)
        assert fixed.decide("t/values") == [1]


def test_clients_see_no_error_and_no_mixture_through_100_reloads(tmp_path):
    def publish(number, broken=False):
        files = {
            "a.rego": f"package a\nseen := [{number}, data.b.number, data.number]",
            "b.rego": f"package b\nnumber := {f'unbound{number}' if broken else number}",
            "data.json": {"number": number},
            ".manifest": {"revision": str(number)},
        }
        (tmp_path / "next").symlink_to(write_bundle(tmp_path / str(number), files))
        (tmp_path / "next").replace(tmp_path / "bundle")

    def check(response):
        assert result_of(response) == [int(response.revision)] * 3
        return int(response.revision)

    def call_singly():
        while True:
            yield check(server.stub.Decide(request, timeout=PATIENCE))

    def call_in_batches():
        while True:
            batch = server.stub.DecideBatch(DecideBatchRequest(requests=[request] * 300))
            (revision,) = set(map(check, batch.responses))
            yield revision

    def call_in_a_stream():
        outbox = SimpleQueue()
        responses = server.stub.DecideStream(iter(outbox.get, None))
        try:
            while True:
                outbox.put(request)
                yield check(next(responses))
        finally:
            outbox.put(None)

    def revisions_seen(client):
        seen = []
        for revision in client():
            seen.append(revision)
            if revision == 100:
                break
        return seen

    request = json_request("a/seen", {})
    broken = set(range(3, 100, 7))
    publish(0)
    with ThreadPoolExecutor() as pool, Server(tmp_path / "bundle") as server:
        clients = [call_singly, call_in_batches, call_in_a_stream]
        running = [pool.submit(revisions_seen, client) for client in clients]
        updates = server.stub.WatchStatus(StatusRequest(), timeout=5 * PATIENCE)
        assert next(updates).revision == "0"
        for number in range(1, 101):
            publish(number, number in broken)
            status = next(updates)
            assert status.HasField("last_error") == (number in broken)
            assert status.revision == str(number - (number in broken))
        for client in running:
            seen = client.result(PATIENCE)
            assert seen == sorted(seen)
            assert len(set(seen)) > 10
            assert not broken & set(seen)


class EditedWhileLoading(LocalSource):
    """A real folder, whose writer takes its next step just after each read."""

    def __init__(self, root, steps):
        super().__init__(path=str(root / "bundle"))
        self.root, self.steps = root, steps

    def _read(self):
        files = super()._read()
        if self.steps:
            edit_in_place(self.root, self.steps.pop(0))
        return files


def loaded(source, **options):
    reloader = Reloader([source], SnapshotBuilder(host=make_host()), **options)
    reloader.load()
    return reloader


def served_next(reloader, count=1):
    """The values and the failure's code, at each change of status from now on."""
    store, served = reloader.store, []

    def note(status):
        served.append(
            (store.snapshot.policy.evaluate("t/values"), status.failure and status.failure.code)
        )

    with store.statuses.subscribed(note):
        reloader.follow()
        try:
            return wait_until(lambda: served[count:] and served[1:])
        finally:
            reloader.stop()


@pytest.mark.parametrize("half_written", ["1", "("], ids=["valid", "broken"])
def test_content_that_changes_during_the_compile_does_not_count(tmp_path, half_written):
    edit_in_place(tmp_path, half_written)
    source = EditedWhileLoading(tmp_path, [22])
    reloader = loaded(source)
    assert reloader.store.snapshot.policy.evaluate("t/values") == [22]

    source.steps.append(333)
    edit_in_place(tmp_path, half_written)
    assert served_next(reloader) == [([333], None)]


def test_content_counts_only_once_it_has_been_quiet(tmp_path):
    edit_in_place(tmp_path, 1)
    steps = [22, 333, 4444]

    class EditedAfterEachLook(LocalSource):
        def _look(self):
            seen = super()._look()
            if steps:
                edit_in_place(tmp_path, steps.pop(0))
            return seen

    reloader = loaded(EditedAfterEachLook(path=str(tmp_path / "bundle")))
    assert reloader.store.snapshot.policy.evaluate("t/values") == [4444]


def test_a_load_that_fails_for_a_passing_reason_is_tried_again(tmp_path):
    faults = []

    def check(_snapshot):
        if faults:
            raise faults.pop()

    edit_in_place(tmp_path, 1)
    reloader = loaded(LocalSource(path=str(tmp_path / "bundle")), checks=[check])
    faults += [MemoryError(), MemoryError()]
    edit_in_place(tmp_path, 22)
    assert served_next(reloader, 2) == [([1], "internal_error"), ([22], None)]
