"""Go's other spellings of Unicode classes, such as `\\p{Letter}` and `\\p{greek}`, for RE2."""

import re

from regate.rego.errors import BuiltinError

_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\([pP])(?:\{(\^?)([^}]*)\}|([A-Za-z]))|\\.", re.DOTALL)
_IGNORED_IN_NAMES = re.compile("[-_ ]")
_LONG_NAMES = """
    letter=L uppercaseletter=Lu lowercaseletter=Ll titlecaseletter=Lt modifierletter=Lm
    otherletter=Lo mark=M combiningmark=M nonspacingmark=Mn spacingmark=Mc enclosingmark=Me
    number=N decimalnumber=Nd digit=Nd letternumber=Nl othernumber=No punctuation=P punct=P
    connectorpunctuation=Pc dashpunctuation=Pd openpunctuation=Ps closepunctuation=Pe
    initialpunctuation=Pi finalpunctuation=Pf otherpunctuation=Po symbol=S mathsymbol=Sm
    currencysymbol=Sc modifiersymbol=Sk othersymbol=So separator=Z spaceseparator=Zs
    lineseparator=Zl paragraphseparator=Zp other=C control=Cc cntrl=Cc format=Cf surrogate=Cs
    privateuse=Co
"""
_CATEGORIES = dict(entry.split("=") for entry in _LONG_NAMES.split())


def in_re2_syntax(pattern: str) -> str:
    return _ESCAPE.sub(_respell, pattern)


def _respell(escape: re.Match[str]) -> str:
    if escape[0] == r"\C":  # only RE2 has it
        raise BuiltinError(r"error parsing regexp: invalid escape sequence: `\C`")
    sign, negation, name, letter = escape.groups("")
    if not sign:
        return escape[0]
    folded = _IGNORED_IN_NAMES.sub("", name or letter).lower()
    return f"\\{sign}{{{negation}{_CATEGORIES.get(folded, folded.capitalize())}}}"
