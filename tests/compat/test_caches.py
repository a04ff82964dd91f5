import pytest

from regate.compat.caches import SharedCache, cached


def test_the_least_recently_used_entry_makes_room():
    cache = SharedCache(10)
    for key in "aab":
        cache.put(key, key, 5)
    cache.get("a")
    cache.put("c", "c", 5)
    assert [cache.get(key) for key in "abc"] == ["a", None, "c"]


def test_an_entry_too_large_replaces_its_predecessor_with_nothing():
    cache = SharedCache(10)
    for key, size in (("a", 1), ("b", 1), ("a", 11)):
        cache.put(key, key, size)
    assert [cache.get(key) for key in "ab"] == [None, "b"]


def test_only_short_texts_are_kept_parsed():
    parse = cached()(lambda text: [len(text)])
    assert parse("short") is parse("short")
    assert parse("x" * 2**21) is not parse("x" * 2**21)


def test_results_are_kept_up_to_a_total_size():
    double = cached(max_bytes=100_000, growth=1, size_of=len)(lambda key: key[0] * 2)
    for number in range(1000):
        double((f"{number:1000}", None))
    assert 20 < len(double.__self__) < 34  # of a little over 3,000 bytes each


def test_a_failure_is_not_kept():
    parse = cached()(int)
    with pytest.raises(ValueError, match="invalid literal"):
        parse("x")
    assert not parse.__self__
