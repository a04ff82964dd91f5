import random
from uuid import UUID

import pytest

from tests.support.judged_calls import assert_same_as_opa, call, new_decision


def test_uuids_parse_as_in_opa():
    rng = random.Random(4)
    texts = [str(UUID(int=rng.getrandbits(128))) for _ in range(150)]
    texts += [f"00000000-0000-2000-80{domain:02x}-000000000000" for domain in range(4)]
    one = texts[0]
    texts += [one.upper(), f"{{{one}}}", f"x{one}y", f"URN:uuid:{one}", one.replace("-", "")]
    texts += [one[1:], one + "\n", one.replace("-", "_"), f"é{one}é", ""]
    assert_same_as_opa([("uuid.parse", text) for text in texts])


def test_bounds_that_leave_no_choice():
    assert_same_as_opa([("rand.intn", "a", bound) for bound in (0, 1, -1, 1.5, 2**63)])


@pytest.mark.parametrize("bound", [3, -3])
def test_every_number_below_the_bound_is_drawn(bound):
    assert {call("rand.intn", "a", bound) for _ in range(200)} == {0, 1, 2}


@pytest.mark.parametrize(("name", "more"), [("rand.intn", [2**62]), ("uuid.rfc4122", [])])
def test_a_value_repeats_only_within_a_decision(name, more):
    context = new_decision()
    first = call(name, "a", *more, context=context)
    assert call(name, "a", *more, context=context) == first
    assert call(name, "b", *more, context=context) != first
    assert call(name, "a", *more) != first


def test_a_new_uuid_is_version_4():
    assert UUID(call("uuid.rfc4122", "a")).version == 4
