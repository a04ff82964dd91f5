"""`glob.match`, by translation into a regular expression."""

import re
from collections.abc import Callable
from functools import lru_cache

from regate.rego.builtins.operands import only_strings
from regate.rego.builtins.regex_engine import compile_matcher
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError

# Brackets hold one range or a list of characters, never both: `[a-z0-9]` is an error.
_TOKEN = re.compile(
    r"""(?P<any_run>\*\*+) | (?P<run>\*) | (?P<one>\?) | (?P<brace>[{,}])
      | \[ (?P<negated>!?+) (?: (?P<low>.)-(?P<high>.) | (?!.-)(?P<listed>(?:\\.|[^\\\]])++) ) \]
      | (?P<bad_class>\[) | \\(?P<escaped>.?) | (?P<literal>.)""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_PUNCTUATION = re.compile(r"[!-/:-@\[-^`{-~]")
_GLOB_METACHARACTER = re.compile(r"[*?\\\[\]{}]")


@builtin("glob.match")
def match(pattern: str, delimiters: list[str] | None, text: str) -> bool:
    key = None if delimiters is None else tuple(only_strings(delimiters, 2))
    return compile_glob(pattern, key)(text)


@builtin("glob.quote_meta")
def quote_meta(text: str) -> str:
    return _GLOB_METACHARACTER.sub(r"\\\g<0>", text)


@lru_cache(maxsize=1024)
def compile_glob(pattern: str, delimiters: tuple[str, ...] | None) -> Callable[[str], bool]:
    """The test of whether a text matches. No delimiters is `None`: an empty list means `.`."""
    if any(len(delimiter) != 1 for delimiter in delimiters or ()):
        raise OperandError(2, "must be array of runes but got array containing string")
    one = "." if delimiters is None else f"[^{_escape(''.join(delimiters) or '.')}]"
    wildcards = {"any_run": ".*", "run": f"{one}*", "one": one}
    tokens = list(_TOKEN.finditer(pattern))
    parts = []
    depth = 0
    for token in tokens:
        kind = token.lastgroup or ""
        if kind in wildcards:
            parts.append(wildcards[kind])
        elif kind == "brace" and (depth or token[0] == "{"):
            depth += {"{": 1, ",": 0, "}": -1}[token[0]]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token[0]])
        elif kind in ("high", "listed", "bad_class"):
            parts.append(_character_class(token))
        else:
            parts.append(_escape(token[kind]))
    matches = compile_matcher(f"(?s)^{''.join(parts)}{')' * depth}$")
    return _as_opa_simplifies(tokens, delimiters is None, matches)


def _as_opa_simplifies(
    tokens: list[re.Match[str]], undelimited: bool, matches: Callable[[str], bool]
) -> Callable[[str], bool]:
    """OPA has looser tests for two shapes of pattern, and policies have come to rely on one."""
    kinds = [token.lastgroup for token in tokens]
    special = [index for index, kind in enumerate(kinds) if kind not in ("literal", "escaped")]
    if len(special) != 1:
        return matches
    index = special[0]
    prefix, suffix = (
        "".join(token["literal"] or token["escaped"] for token in side)
        for side in (tokens[:index], tokens[index + 1 :])
    )
    if kinds[index] == "any_run" or (kinds[index] == "run" and undelimited):
        # The two ends may overlap: `a/**/b` matches `a/b`.
        return lambda text: text.startswith(prefix) and text.endswith(suffix)
    if kinds[index] in ("one", "high", "listed") and not prefix and not suffix:
        return lambda text: matches(text or "\ufffd")  # a lone `?` matches the empty string
    return matches


def _character_class(token: re.Match[str]) -> str:
    if token["bad_class"]:
        raise BuiltinError("expected one range or a list of characters, and a closing ]")
    if token["listed"]:
        members = _escape(_ESCAPED.sub(r"\1", token["listed"]))
    elif token["high"] < token["low"]:
        raise BuiltinError(f"hi character '{token['high']}' should be greater than lo")
    else:
        members = f"{_escape(token['low'])}-{_escape(token['high'])}"
    return f"[{'^' if token['negated'] else ''}{members}]"


def _escape(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", text)
