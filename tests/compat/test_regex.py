import random
import weakref

import pytest

from regate.compat.errors import TooLargeError
from regate.compat.limits import LONG_TEXT
from regate.compat.regex import Regex


@pytest.mark.parametrize(
    "pattern", ["a", "a+", "[^a-z]", "[^a]+", ".", ".+", r"\s", r"\s+", r"\W+", r"\.", "é+", " "]
)
@pytest.mark.parametrize("length", [0, 1, 40, LONG_TEXT + 40])
def test_replacing_characters_agrees_with_re2(pattern, length):
    letters = random.Random(length).choices("aaaab .\n\v\\é😀\udcc3\udca9", k=length)
    text = "".join(letters).encode(errors="surrogateescape").decode(errors="surrogateescape")
    quick, general = Regex(pattern), Regex(f"(?:{pattern})")
    assert quick._replace_characters
    assert not general._replace_characters
    for template in ("", r"<\1>"):
        assert quick.replace(text, template) == general.replace(text, template)


def test_a_run_that_crosses_pieces_is_one_match():
    assert Regex("a+").replace("b" + "a" * (3 * LONG_TEXT) + "b", "-") == "b-b"


def test_memory_follows_the_size_of_the_program():
    sizes = [Regex(pattern).memory for pattern in ("^a+$", r"\pL", r"\pL{30}")]
    assert sizes == sorted(set(sizes))


def test_a_pattern_of_megabytes_is_refused(capfd):
    with pytest.raises(TooLargeError, match="too large to compile"):
        Regex("a." * 1_000_000)
    assert capfd.readouterr().err == ""


def test_a_regex_is_freed_without_the_garbage_collector():
    regex = Regex("a.*b")
    assert regex.matcher("ab")
    reference = weakref.ref(regex)
    del regex
    assert reference() is None
