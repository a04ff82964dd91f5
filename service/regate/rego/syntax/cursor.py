"""A place in the tokens, the keywords in force there, and the errors and hints of the parser."""

from collections.abc import Collection

from regate.compat.limits import check_time
from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.stack import USUAL_NESTING, allow_deep_term
from regate.rego.syntax.lexer import END, ILLEGAL, NAME, RESERVED_WORDS, STRING, V1_WORDS, Tokens

MAX_NESTING = 256
KEYWORDS = RESERVED_WORDS | V1_WORDS


OPERATOR_NAMES = {
    "==": "equal",
    "!=": "neq",
    "<": "lt",
    "<=": "lte",
    ">": "gt",
    ">=": "gte",
    "|": "or",
    "&": "and",
    "+": "plus",
    "-": "minus",
    "*": "mul",
    "/": "div",
    "%": "rem",
    "=": "eq",
    ":=": "assign",
}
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


class MismatchError(Exception):
    """The tokens do not fit one reading. It is cheap to raise, as the parser may try another."""

    def __init__(self, position: int, message: str, hint: str | None = None) -> None:
        self.position = position
        self.message = message
        self.hint = hint

    def or_further(self, other: "MismatchError | None") -> "MismatchError":
        return other if other and other.position > self.position else self


class Cursor:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.source = tokens.source
        self.kinds = tokens.kinds.copy()
        self.texts = tokens.texts
        self.starts = tokens.starts
        self.ends = tokens.ends
        self.position = 0
        self.depth = 0
        self.keywords: set[str] = set()  # the optional ones in force

    def reserve(self, words: Collection[str]) -> None:
        """Read the words as keywords from here on."""
        if new := V1_WORDS.intersection(words) - self.keywords:
            for position in [at for at, text in enumerate(self.texts) if text in new]:
                if position >= self.position and self.kinds[position] == NAME:
                    self.kinds[position] = self.texts[position]
        self.keywords.update(words)

    def place(self, position: int) -> Location:
        return Location(self.source, self.starts[position], self.ends[position])

    def since(self, first: int) -> Location:
        """The source from the token at `first` to the last one read."""
        return Location(self.source, self.starts[first], self.ends[self.position - 1])

    def accept(self, kind: str) -> bool:
        if self.kinds[self.position] != kind:
            return False
        self.position += 1
        return True

    def expect(self, kind: str, note: str) -> None:
        if self.kinds[self.position] != kind:
            raise self.unexpected(note)
        self.position += 1

    def touches_previous(self) -> bool:
        return self.starts[self.position] == self.ends[self.position - 1]

    def starts_line(self) -> bool:
        position = self.position
        return self.source.text.find("\n", self.ends[position - 1], self.starts[position]) >= 0

    def kind_allowing_ref(self) -> str:
        """The next token's kind, given that a keyword may start a ref, as in `default.name`."""
        position, kinds = self.position, self.kinds
        if (
            kinds[position] in KEYWORDS
            and kinds[position + 1] in (".", "[")
            and self.starts[position + 1] == self.ends[position]
        ):
            kinds[position] = NAME
        return kinds[position]

    def descend(self) -> None:
        """Enter a level of nesting. The caller takes it off `depth` again."""
        check_time()  # for `rego.parse_module`
        self.depth += 1
        if self.depth > USUAL_NESTING:
            if self.depth > MAX_NESTING:
                message = f"nested more than {MAX_NESTING} levels deep"
                hint = "move the inner part to a rule of its own"
                raise RegoError(PARSE_ERROR, message, self.place(self.position), hint)
            allow_deep_term()

    def unexpected(self, note: str = "", hint: str | None = None) -> MismatchError:
        kind = self.kinds[self.position]
        if kind == ILLEGAL:
            return MismatchError(self.position, self.tokens.complaint)
        found = f"{kind} keyword" if kind in KEYWORDS else f"{OPERATOR_NAMES.get(kind, kind)} token"
        return MismatchError(self.position, f"unexpected {found}{note and ': '}{note}", hint)

    def explain(self, mismatch: MismatchError) -> RegoError:
        hint = mismatch.hint or _guess_hint(self.tokens, self.kinds, mismatch.position)
        return RegoError(PARSE_ERROR, mismatch.message, self.place(mismatch.position), hint)


def import_hint(keyword: str) -> str:
    return f"`{keyword}` needs Rego v1, or `import future.keywords.{keyword}`"


def _guess_hint(tokens: Tokens, kinds: list[str], position: int) -> str | None:
    """What the author may have meant, judging by the tokens around the one at `position`."""
    text, kind = tokens.source.text, kinds[position]
    word = tokens.texts[position]
    before = max(position - 1, 0)
    pair = text[tokens.starts[before] : tokens.ends[position]] if kinds[before] != STRING else ""
    for spelling in (pair, word):
        if spelling in _BY_TEXT:
            return _BY_TEXT[spelling]
    if kind == NAME and word in V1_WORDS:
        return import_hint(word)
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
