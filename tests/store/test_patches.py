"""A write costs what it changes, and yet every snapshot stays as it was."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from regate import Policy
from regate.bundles import BundleFiles
from regate.net import make_host
from regate.store.snapshot import SnapshotBuilder
from regate.store.writes import DataPatch, PatchData, PutData

RULES = """package staff
admins := {name | some name, user in data.users; user.role == "admin"}
count_admins := count(admins)
teams := {team.name | some team in data.teams}
has_role if { some user in data.users; user.role == input }
has_team if { some team in data.teams; team.name == input }
everything := count(data.users) + count(data.teams)
"""
USERS = {f"u{n}": {"role": "guest"} for n in range(1200)}
TEAMS = [{"name": f"t{n}"} for n in range(1200)]


def started():
    builder = SnapshotBuilder(host=make_host())
    files = {"s.rego": RULES.encode(), ".manifest": json.dumps({"roots": ["staff"]}).encode()}
    snapshot = builder.build([BundleFiles("bundle", files)])
    for name, value in (("users", USERS), ("teams", TEAMS)):
        snapshot = builder.after(
            snapshot, PutData((name,), copy.deepcopy(value), only_if_absent=False)
        )
    return builder, snapshot


def patch(op, *path, value=None):
    return PatchData((DataPatch(op, path, value),))


def test_what_was_computed_from_other_data_is_kept():
    builder, snapshot = started()
    for _ in range(5):  # an index is built only for what is searched again
        assert snapshot.policy.evaluate("staff/has_team", "t1199") is True
    snapshot.policy.evaluate("staff/teams")
    before = dict(snapshot.policy.store.memo)
    after = builder.after(snapshot, patch("replace", "users", "u1", "role", value="admin"))
    assert {type(key) for key in before} == {str, tuple}
    assert all(after.policy.store.memo[key] is kept for key, kept in before.items())


def test_a_large_container_is_not_copied_for_each_write():
    builder, snapshot = started()
    seen = []
    for n in range(20):
        snapshot = builder.after(
            snapshot, patch("replace", "users", f"u{n}", "role", value="admin")
        )
        seen.append(id(snapshot.policy.store.data["users"]))
        seen.append(dict.fromkeys(range(3)))  # so that a freed address is not simply used again
    assert len(set(seen[4::2])) == 2


WRITES = st.one_of(
    st.builds(
        lambda n, role: patch("add", "users", f"u{n}", value={"role": role}),
        st.sampled_from([0, 1, 5000]),
        st.sampled_from(["admin", "guest"]),
    ),
    st.builds(
        lambda role: patch("replace", "users", "u2", "role", value=role),
        st.sampled_from(["admin", "guest"]),
    ),
    st.builds(
        lambda op, at, name: patch(op, "teams", at, value={"name": name}),
        st.sampled_from(["add", "replace", "remove"]),
        st.sampled_from(["0", "7"]),
        st.sampled_from(["admin", "other"]),
    ),
    st.just(patch("add", "heartbeat", value=1)),
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(WRITES, st.booleans()), min_size=4, max_size=12))
def test_answers_are_those_of_a_fresh_policy_and_held_snapshots_never_change(steps):
    builder, snapshot = started()
    fresh, data, held = Policy.compile({"s.rego": RULES}), {"users": USERS, "teams": TEAMS}, []
    for write, is_held in steps:
        (change,) = write.patches
        data = copy.deepcopy(data)
        *way, last = (int(key) if key.isdigit() else key for key in change.path)
        parent = data
        for key in way:
            parent = parent[key]
        if change.op == "remove":
            del parent[last]
        elif change.op == "add" and type(parent) is list:
            parent.insert(last, change.value)
        else:
            parent[last] = change.value
        snapshot = builder.after(snapshot, write)
        for _ in range(3):
            got = snapshot.policy.evaluate("staff", "admin")
            assert got == fresh.with_data(data).evaluate("staff", "admin")
        if is_held:
            held.append((snapshot, data))
    assert all(each.policy.store.data == then for each, then in [*held, (snapshot, data)])
