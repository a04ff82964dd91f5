import itertools
from fractions import Fraction

from regate.rego.values import from_ratio, parse_number

SPELLINGS = [
    *["0", "-0", "0.0", "1e-400", "1", "1.0", "1e0", "1.00000000000000000001", "0.1", "0.10"],
    *["9007199254740992", "9007199254740993", "9007199254740993.0", "9007199254740992.5"],
    *["1e23", "1" + "0" * 23, "1e400", "1" + "0" * 400, "-1e400", "1" + "0" * 400 + ".5"],
]


def test_numbers_compare_and_hash_by_their_exact_value():
    numbers = [(parse_number(text), Fraction(text)) for text in SPELLINGS]
    numbers += [(from_ratio(ratio), ratio) for _, ratio in numbers]
    for (left, left_ratio), (right, right_ratio) in itertools.product(numbers, repeat=2):
        want = (left_ratio < right_ratio, left_ratio == right_ratio, left_ratio >= right_ratio)
        assert (left < right, left == right, left >= right) == want, (left, right)
        assert left_ratio != right_ratio or hash(left) == hash(right), (left, right)
