"""Cuts Rego source into tokens. The result serves both v0 and v1.

A token's kind is its own text for punctuation and for the words that are always reserved, and
otherwise one of the constants below. Nothing is raised here: text that is no token becomes an
`ILLEGAL` one, and ends the list.
"""

import re
from itertools import accumulate

from regate.compat.limits import check_time
from regate.compat.patterns import lazy_pattern
from regate.rego.location import Location, Source

NAME = "identifier"
NUMBER = "number"
STRING = "string"
TEMPLATE_START = "template-string"
TEMPLATE_TEXT = "template-string text"
TEMPLATE_END = "template-string end"
ILLEGAL = "illegal"
END = "eof"

RESERVED_WORDS = frozenset(
    {"not", "package", "import", "as", "default", "else", "with", "null", "true", "false", "some"}
)
# Reserved in v1. In v0 they are names until imported, so the parser decides.
V1_WORDS = frozenset({"in", "every", "if", "contains"})

_CHARACTERS_AT_ONCE = 4096
# The white space and comments before a token, and then the token. Anything else takes all that
# remains, and so ends a search for many tokens.
_TOKEN = re.compile(
    r"""([ \t\r\n]*(?:\#[^\n]*[ \t\r\n]*)*)
    (?:( [A-Za-z_][A-Za-z_\d]*
       | [:=<>!]= | [][(){},:;.+\-*/%&|=<>]
       | "[^"\\\n]*(?:\\.[^"\\\n]*)*" | `[^`]*`
       | [0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]*)?[A-Za-z_\d]*
    )|(?s:.*))""",
    re.VERBOSE,
)
_MARKS = (*"[](){},:;.+-*/%&|=<>", ":=", "==", "<=", ">=", "!=")
_KIND_BY_TEXT = {text: text for text in (*_MARKS, *RESERVED_WORDS)}
_KIND_BY_INITIAL = {'"': STRING, "`": STRING, **dict.fromkeys("0123456789", NUMBER)}
_KIND_BY_INITIAL |= dict.fromkeys("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_", NAME)
_TEMPLATE_TEXT = {
    '"': lazy_pattern(r'[^"\\{\n]*(?:\\.[^"\\{\n]*)*'),
    "`": lazy_pattern(r"[^`\\{]*(?:\\\{?[^`\\{]*)*"),
}
# Refused everywhere, strings and comments included.
_FORBIDDEN = lazy_pattern("[\0\ufeff\ud800-\udfff]")
_COMPLAINTS = {
    '"': "non-terminated string",
    "`": "non-terminated string",
    "!": "illegal ! character",
    "$": "illegal $ character",
    "\0": "illegal null character",
    "\ufeff": "illegal byte-order mark",
    "\xa0": "illegal non-breaking space character, use a regular space instead",
}


class Tokens:
    """Token `i` is `texts[i]`, from `starts[i]` to `ends[i]`. The last one is `END`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.kinds: list[str] = []
        self.texts: list[str] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.comments: list[Location] = []
        self.complaint = ""  # what is wrong with the `ILLEGAL` token

    def add(self, kind: str, start: int, end: int) -> None:
        self.kinds.append(kind)
        self.texts.append(self.source.text[start:end])
        self.starts.append(start)
        self.ends.append(end)

    def add_comments(self, start: int, end: int) -> None:
        """Those in a stretch between two tokens."""
        text = self.source.text
        while (start := text.find("#", start, end)) >= 0:
            if (stop := text.find("\n", start, end)) < 0:
                stop = end
            self.comments.append(Location(self.source, start, stop - (text[stop - 1] == "\r")))
            start = stop

    def refuse(self, offset: int, complaint: str) -> None:
        self.complaint = complaint
        self.add(ILLEGAL, offset, offset + 1)


def is_metadata_title(comment: str) -> bool:
    return comment[1:].lstrip().startswith("METADATA")


def tokenize(source: Source) -> Tokens:
    tokens, text = Tokens(source), source.text
    if ("\0" in text or not text.isascii()) and (forbidden := _FORBIDDEN.search(text)):
        tokens.refuse(forbidden.start(), _COMPLAINTS.get(forbidden[0], "illegal utf-8 character"))
    else:
        _scan(tokens)
    last = tokens.ends[-1] if tokens.ends else 0
    tokens.add(END, last, last)
    return tokens


def _scan(tokens: Tokens) -> None:
    text, end = tokens.source.text, 0
    # Inside a template string: for each open brace, the offset of the string that it interrupts.
    braces: list[int | None] = []
    while not tokens.complaint:
        check_time()  # for `rego.parse_module`
        if not braces:
            end = _scan_many(tokens, end)
        match = _TOKEN.match(text, end)
        assert match
        start, word, template = match.end(1), match[2], None
        tokens.add_comments(end, start)
        if word:
            end = match.end()
            tokens.add(_KIND_BY_TEXT.get(word) or _KIND_BY_INITIAL[word[0]], start, end)
            if braces and word == "{":
                braces.append(None)
            elif braces and word == "}":
                template = braces.pop()
        elif text.startswith(('$"', "$`"), start):
            template, end = start, start + 2
            tokens.add(TEMPLATE_START, start, end)
        elif start < len(text):
            tokens.refuse(start, _COMPLAINTS.get(text[start], "illegal token"))
        else:
            return
        if template is not None:
            end = _scan_template_text(tokens, template, end, braces)


def _scan_many(tokens: Tokens, start: int) -> int:
    """Add a run of ordinary tokens, with little work in Python for each. Returns their end."""
    # A match gives three parts: an empty one, the gap and the token. The last match is empty, and
    # the one before it may have been cut short, so both are left out.
    parts = _TOKEN.split(tokens.source.text[start : start + _CHARACTERS_AT_ONCE])[:-7]
    offsets = list(accumulate(map(len, parts), initial=start))
    texts = parts[2::3]
    tokens.kinds += [_KIND_BY_TEXT.get(text) or _KIND_BY_INITIAL[text[0]] for text in texts]
    tokens.texts += texts
    tokens.starts += offsets[2::3]
    tokens.ends += offsets[3::3]
    for index in [index for index, gap in enumerate(parts[1::3]) if "#" in gap]:
        tokens.add_comments(offsets[3 * index], offsets[3 * index + 2])
    return offsets[-1]


def _scan_template_text(tokens: Tokens, template: int, start: int, braces: list[int | None]) -> int:
    """Add the text up to the next `{` or the closing quote, and that mark. Returns their end."""
    text = tokens.source.text
    quote = text[template + 1]
    match = _TEMPLATE_TEXT[quote].match(text, start)
    end = match.end() if match else start
    tokens.add(TEMPLATE_TEXT, start, end)
    if text.startswith(quote, end):
        tokens.add(TEMPLATE_END, end, end + 1)
    elif text.startswith("{", end):
        tokens.add("{", end, end + 1)
        braces.append(template)
    else:
        tokens.refuse(template, "non-terminated string")
    return end + 1
