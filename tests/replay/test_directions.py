import pytest

from regate.rego.values import UNDEFINED
from regate.replay.directions import Direction, direction_of
from regate.replay.outcomes import Failure, same_outcome

ERROR = Failure("eval_conflict_error")


def review(allowed):
    return {"kind": "AdmissionReview", "response": {"allowed": allowed}}


@pytest.mark.parametrize(
    ("path", "closed", "opened"),
    [
        ("p/allow", False, True),
        ("p/allow", UNDEFINED, True),
        ("p/allow", UNDEFINED, "admin"),
        ("p/may_read", False, True),
        ("data.p.deny", True, False),
        ("p/deny", True, UNDEFINED),
        ("p/deny", ["no"], []),
        ("p/deny", ["no"], UNDEFINED),
        ("p/deny", {"no": True}, {}),
        ("p/violation", [{"msg": "no"}], []),
        ("p/deny_root", ["no"], []),
        ("p/isBlocked", True, False),
        ("p/not_allowed", True, False),
        ("p/allow", {"allowed": False, "http_status": 403}, {"allowed": True}),
        ("p/allow", UNDEFINED, {"allowed": True}),
        ("p/allow", False, {"allowed": True}),
        ("p", {}, {"allow": True}),
        ("p", {"deny": True}, {}),
        ("p", {"allow": {"allowed": False}}, {"allow": {"allowed": True}}),
        ("p", {"allow": True, "deny": ["no"]}, {"allow": True, "deny": []}),
        ("p", {"allow": False, "deny": ["no"]}, {"allow": True, "deny": ["no"]}),
        ("system/main", review(False), review(True)),
        ("admission:admit", review(False), review(True)),
        ("admission:imagereview", {"status": {"allowed": False}}, {"status": {"allowed": True}}),
    ],
)
def test_a_change_that_opens_closes_in_reverse(path, closed, opened):
    assert direction_of(path, closed, opened) is Direction.ALLOWED
    assert direction_of(path, opened, closed) is Direction.DENIED


@pytest.mark.parametrize(
    ("path", "before", "after", "direction"),
    [
        ("p/allow", False, UNDEFINED, Direction.CHANGED),
        ("p/allow", False, {"allowed": False}, Direction.CHANGED),
        ("p/allow", {"allowed": True}, {"allowed": True, "headers": {}}, Direction.CHANGED),
        ("p/deny", ["a", "b"], ["a"], Direction.CHANGED),
        ("p/roles", [], ["admin"], Direction.CHANGED),
        ("p", {"allow": False, "deny": ["no"]}, {"allow": False, "deny": []}, Direction.CHANGED),
        ("p/allow", ERROR, True, Direction.ALLOWED),
        ("p/deny", ERROR, [], Direction.ALLOWED),
        ("p/allow", ERROR, False, Direction.CHANGED),
        ("p/deny", ERROR, ["no"], Direction.CHANGED),
        ("p/allow", True, ERROR, Direction.FAILING),
        ("p/deny", ["no"], ERROR, Direction.FAILING),
    ],
)
def test_other_changes(path, before, after, direction):
    assert direction_of(path, before, after) is direction


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        (1, 1.0, True),
        ([1], [True], False),
        (None, UNDEFINED, False),
        (ERROR, Failure("worded otherwise"), True),
        (ERROR, UNDEFINED, False),
    ],
)
def test_sameness(before, after, same):
    assert same_outcome(before, after) is same
