"""Cuts Rego source into tokens. The result serves both v0 and v1.

A token's kind is its own text for punctuation and for the words that are always reserved, and
otherwise one of the constants below. Nothing is raised here: text that is no token becomes an
`ILLEGAL` one, and ends the list.
"""

import re
from dataclasses import dataclass, field

from regate.compat.limits import check_time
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

_TOKENS_BETWEEN_CHECKS = 256
_TOKEN = re.compile(
    r"""[ \t\r\n]*(?:
      (?P<word>[A-Za-z_][A-Za-z_\d]*)
    | (?P<mark>[:=<>!]=|[][(),:;.+\-*/%&|=<>])
    | (?P<string>"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`)
    | (?P<brace>[{}])
    | (?P<number>[0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]*)?[A-Za-z_\d]*)
    | (?P<comment>\#[^\n]*)
    | (?P<template>\$["`])
    | (?P<other>.|\Z)
    )""",
    re.VERBOSE,
)
_TEMPLATE_TEXT = {
    '"': re.compile(r'[^"\\{\n]*(?:\\.[^"\\{\n]*)*'),
    "`": re.compile(r"[^`\\{]*(?:\\\{?[^`\\{]*)*"),
}
# Refused everywhere, strings and comments included.
_FORBIDDEN = re.compile("[\0\ufeff\ud800-\udfff]")
_COMPLAINTS = {
    '"': "non-terminated string",
    "`": "non-terminated string",
    "!": "illegal ! character",
    "$": "illegal $ character",
    "\0": "illegal null character",
    "\ufeff": "illegal byte-order mark",
    "\xa0": "illegal non-breaking space character, use a regular space instead",
}


@dataclass(slots=True)
class Tokens:
    """Token `i` is `source.text[starts[i]:ends[i]]`. The last one is `END`."""

    source: Source
    kinds: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    v1_words: dict[str, list[int]] = field(default_factory=dict)  # the tokens that spell each
    comments: list[Location] = field(default_factory=list)
    complaint: str = ""  # what is wrong with the `ILLEGAL` token

    def add(self, kind: str, start: int, end: int) -> None:
        self.kinds.append(kind)
        self.starts.append(start)
        self.ends.append(end)

    def refuse(self, offset: int, complaint: str) -> None:
        self.complaint = complaint
        self.add(ILLEGAL, offset, offset + 1)


def tokenize(source: Source) -> Tokens:
    tokens = Tokens(source)
    if forbidden := _FORBIDDEN.search(source.text):
        tokens.refuse(forbidden.start(), _COMPLAINTS.get(forbidden[0], "illegal utf-8 character"))
    else:
        _scan(tokens)
    last = tokens.ends[-1] if tokens.ends else 0
    tokens.add(END, last, last)
    return tokens


def _scan(tokens: Tokens) -> None:
    text, kinds, starts, ends = tokens.source.text, tokens.kinds, tokens.starts, tokens.ends
    # For each open brace, the offset of the template string that it interrupts, if any.
    braces: list[int | None] = []
    end = 0
    while not tokens.complaint and (match := _TOKEN.match(text, end)):
        if not len(kinds) % _TOKENS_BETWEEN_CHECKS:
            check_time()  # for `rego.parse_module`
        group = match.lastgroup or ""
        start, end = match.span(group)
        kind = text[start:end]
        template = None
        if group == "word":
            if kind in V1_WORDS:
                tokens.v1_words.setdefault(kind, []).append(len(kinds))
            if kind not in RESERVED_WORDS:
                kind = NAME
        elif group == "mark":
            pass
        elif group in (STRING, NUMBER):
            kind = STRING if group == STRING else NUMBER
        elif kind == "{":
            braces.append(None)
        elif kind == "}":
            template = braces.pop() if braces else None
        elif group == "comment":
            tokens.comments.append(Location(tokens.source, start, end - kind.endswith("\r")))
            continue
        elif group == "template":
            kind, template = TEMPLATE_START, start
        else:
            if kind:
                tokens.refuse(start, _COMPLAINTS.get(kind, "illegal token"))
            return
        kinds.append(kind)
        starts.append(start)
        ends.append(end)
        if template is not None:
            end = _scan_template_text(tokens, template, end, braces)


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
