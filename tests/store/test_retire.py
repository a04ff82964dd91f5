"""Retiring frees what only the snapshot held, and leaves the rest as it was."""

import gc
import weakref

from regate.rego.runtime.host import Host
from regate.store.retire import retire
from regate.store.snapshot import SnapshotBuilder
from regate.store.writes import PutPolicy


class Part:
    pass


def test_what_is_shared_stays_whole_and_the_rest_is_freed():
    shared, private = {"kept": [1, {"a": 2}]}, Part()
    watched = weakref.ref(private)
    pending = [{"shared": shared, "private": [(private,)]}]
    del private
    retire(pending)
    assert (pending, watched(), shared) == ([], None, {"kept": [1, {"a": 2}]})


def test_a_snapshot_that_a_request_still_reads_stays_whole():
    in_use = {"rules": [[1], [2]]}
    retire([in_use])
    assert in_use == {"rules": [[1], [2]]}


def test_a_replaced_revision_is_freed_with_no_collection():
    builder = SnapshotBuilder(host=Host())
    snapshot = builder.after(builder.build([]), PutPolicy("p", "package p\nallow if input.a"))
    policy = snapshot.policy
    assert policy.evaluate("p/allow", {"a": True}) is True
    assert policy.query("x := data.p.allow", {"a": True}) == [{"x": True}]
    engine, pending = weakref.ref(policy.engine), [snapshot]
    del policy, snapshot
    gc.disable()
    try:
        retire(pending)
        assert engine() is None
    finally:
        gc.enable()
