from regate.compat.caches import SharedCache, cache_parsed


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
    parse = cache_parsed(lambda text: [len(text)])
    assert parse("short") is parse("short")
    assert parse("x" * 2**21) is not parse("x" * 2**21)
