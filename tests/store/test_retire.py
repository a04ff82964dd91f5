"""Retiring frees what only the snapshot held, and leaves the rest as it was."""

import weakref

from regate.store.retire import retire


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
