"""Guesses at what the author meant, from the tokens around a syntax error."""

from regate.rego.location import Location
from regate.rego.syntax.lexer import END, ILLEGAL, NAME, STRING, V1_WORDS, Tokens

_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_AND = "put each condition on a line of its own: all of them must hold"
_OR = "write one rule for each alternative: any of them may hold"
_QUOTES = "write strings in straight double quotes or in backticks"
_BY_TEXT = {
    "&&": _AND,
    "and": _AND,
    "||": _OR,
    "or": _OR,
    "//": "comments start with `#`",
    "/*": "comments start with `#`",
    "===": "compare with `==`",
    "!==": "compare with `!=`",
    "=>": "write `>=`",
    "=<": "write `<=`",
    "<>": "write `!=`",
    "!": "negate an expression with `not`",
    "'": _QUOTES,
    "\u201c": _QUOTES,
    "\u2018": _QUOTES,
    '"': "close the string on the same line, or use backticks for several lines",
    "`": "close the raw string with a backtick",
    "$": 'a template string reads `$"text {expression}"`; write `\\{` for a plain brace',
}


def guess_hint(tokens: Tokens, kinds: list[str], position: int) -> str | None:
    """`kinds` are those of the grammar in use, and `position` is the offending token."""
    text, kind = tokens.source.text, kinds[position]
    word = text[tokens.starts[position] : tokens.ends[position]]
    before = max(position - 1, 0)
    pair = text[tokens.starts[before] : tokens.ends[position]] if kinds[before] != STRING else ""
    for spelling in (pair, word):
        if spelling in _BY_TEXT:
            return _BY_TEXT[spelling]
    if kind == NAME and word in V1_WORDS:
        return f"`{word}` needs Rego v1, or `import future.keywords.{word}`"
    if kind == "not" and kinds[position + 1] == "in":
        return "write `not x in xs`"
    if kind == ILLEGAL:
        return None if word.isascii() else f"this character is U+{ord(word):04X}"
    opener = _innermost_open(kinds[:position])
    if opener is None:
        return "nothing is open here" if kind in _CLOSERS.values() else None
    if kind in ("=", ":="):
        return f"`{kind}` cannot be part of a value; to compare, write `==`"
    closer = _CLOSERS[kinds[opener]]
    if kind in (END, "if", "default", "import", *_CLOSERS.values()) and kind != closer:
        place = Location(tokens.source, tokens.starts[opener], tokens.ends[opener])
        return f"the `{place.text}` on line {place.row} is still open: is a `{closer}` missing?"
    return None


def _innermost_open(kinds: list[str]) -> int | None:
    opened = []
    for position, kind in enumerate(kinds):
        if kind in _CLOSERS:
            opened.append(position)
        elif opened and kind == _CLOSERS[kinds[opened[-1]]]:
            opened.pop()
    return opened[-1] if opened else None
