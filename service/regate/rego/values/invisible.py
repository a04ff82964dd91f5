"""Characters that an editor shows as a space, or not at all, and that a message must name."""

import unicodedata

from regate.compat.patterns import lazy_pattern

# Text pasted from a web page or a word processor has these in place of spaces.
FALSE_SPACE = lazy_pattern("[\u00a0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]")


def character_name(character: str) -> str:
    """Such as `a no-break space (U+00A0)`."""
    name = "byte-order mark" if character == "\ufeff" else unicodedata.name(character).lower()
    return f"{'an' if name[0] in 'aeio' else 'a'} {name} (U+{ord(character):04X})"
