"""Go's Unicode classes for RE2: other spellings such as `\\p{Letter}`, and those that RE2 lacks."""

import re
import sys
from array import array
from functools import cache

from regate.compat.errors import GoError
from regate.compat.limits import before_long_work, check_length, check_time
from regate.compat.patterns import lazy_pattern
from regate.compat.strings import quote

_NAMED = r"\\(?P<sign>[pP])(?:\{(?P<negation>\^?)(?P<name>[^}\\]*+)\}|(?P<letter>[A-Za-z]))"
_ESCAPE = lazy_pattern(rf"{_NAMED}|\\.", re.DOTALL)
_TOKEN = lazy_pattern(
    rf"""\\Q.*?(?:\\E|\Z) | {_ESCAPE.pattern} | \(\?P?<(?P<group>[^>(]*+)>
       | (?P<brackets>\[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+)""",
    re.DOTALL | re.VERBOSE,
)
_IGNORED_IN_NAMES = lazy_pattern("[-_ ]")
_LONG_NAMES = """
    letter=L uppercaseletter=Lu lowercaseletter=Ll titlecaseletter=Lt modifierletter=Lm
    otherletter=Lo mark=M combiningmark=M nonspacingmark=Mn spacingmark=Mc enclosingmark=Me
    number=N decimalnumber=Nd digit=Nd letternumber=Nl othernumber=No punctuation=P punct=P
    connectorpunctuation=Pc dashpunctuation=Pd openpunctuation=Ps closepunctuation=Pe
    initialpunctuation=Pi finalpunctuation=Pf otherpunctuation=Po symbol=S mathsymbol=Sm
    currencysymbol=Sc modifiersymbol=Sk othersymbol=So separator=Z spaceseparator=Zs
    lineseparator=Zl paragraphseparator=Zp other=C control=Cc cntrl=Cc format=Cf surrogate=Cs
    privateuse=Co casedletter=Lc unassigned=Cn
"""
_CATEGORIES = dict(entry.split("=") for entry in _LONG_NAMES.split())
_ASSIGNED = "L M N P S Z C"
# The categories in each class, and in its complement. RE2 has no `Cn`, and leaves it out of `C`.
_UNIONS = {
    "Assigned": (_ASSIGNED, "Cn"),
    "Cn": ("Cn", _ASSIGNED),
    "C": ("Cn C", "L M N P S Z"),
    "Lc": ("Lu Ll Lt", "Cn Lm Lo M N P S Z C"),
}


def in_re2_syntax(pattern: str) -> str:
    length = 0

    def respell(token: re.Match[str]) -> str:
        nonlocal length
        text = _respell_token(token)
        check_length(length := length + len(text))
        return text

    return _TOKEN.sub(respell, pattern)


def _respell_token(token: re.Match[str]) -> str:
    if token["brackets"]:
        return _ESCAPE.sub(_respell_escape, token[0])
    if token["group"] and not token["group"].isascii():
        raise GoError(f"error parsing regexp: invalid named capture: {quote(token[0])}")
    return _respell_escape(token, alone=True)


def _respell_escape(escape: re.Match[str], *, alone: bool = False) -> str:
    """Unless `alone`, the escape stands between brackets."""
    check_time()
    if escape[0] == r"\C":  # only RE2 has it
        raise GoError(r"error parsing regexp: invalid escape sequence: `\C`")
    if not escape["sign"]:
        return escape[0]
    folded = _IGNORED_IN_NAMES.sub("", escape["name"] or escape["letter"] or "").lower()
    name = _CATEGORIES.get(folded, folded.capitalize())
    negated = (escape["sign"] == "P") != bool(escape["negation"])
    caret = "^" * negated
    if name != "Ascii" and name not in _UNIONS:
        return rf"\p{{{caret}{name}}}"
    members = f"[:{caret}ascii:]" if name == "Ascii" else _members(_UNIONS[name][negated])
    return f"[{members}]" if alone else members


def _members(categories: str) -> str:
    names = categories.split()
    return "".join(_unassigned() if name == "Cn" else rf"\p{{{name}}}" for name in names)


@cache
def _unassigned() -> str:
    """The code points that RE2's tables do not assign, as ranges for a character class."""
    import re2  # type: ignore[import-untyped]

    before_long_work()
    every = array("I", range(sys.maxunicode + 1)).tobytes().decode("utf-32", "ignore")
    runs = re2.findall(f"[^{_members(_ASSIGNED)}]+".encode(), every.encode())
    ends = [(ord(text[0]), ord(text[-1])) for text in map(bytes.decode, runs)]
    return "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in ends)
