"""File name patterns as Go's `filepath.Match` reads them, which differs from Python's `fnmatch`.

`[^a]` negates and `[!a]` does not, a backslash escapes, and no wildcard matches a slash.
"""

import re

from regate.compat.caches import cached
from regate.compat.patterns import lazy_pattern

_MEMBER = r"(?:\\.|[^-\]\\])"
_RANGE = lazy_pattern(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_PART = lazy_pattern(rf"\[(\^?+)((?:{_MEMBER}(?:-{_MEMBER})?)+)\]|\\.|[^\[\\]", re.DOTALL)


def matches_pattern(pattern: str, path: str) -> bool:
    return compile_pattern(pattern).fullmatch(path) is not None


@cached(growth=32)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Raises `ValueError` for one that Go calls malformed, and would match nothing with."""
    if _PART.sub("", pattern):
        raise ValueError(f"{pattern!r} is not a valid pattern: check its [ ] and backslashes")
    return re.compile(_PART.sub(_as_regex, pattern), re.DOTALL)


def _as_regex(part: re.Match[str]) -> str:
    if part[2] is None:
        return {"*": "[^/]*", "?": "[^/]"}.get(part[0]) or re.escape(part[0][-1])
    bounds = ((low[-1], (high or low)[-1]) for low, high in _RANGE.findall(part[2]))
    ranges = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in bounds if low <= high)
    return f"[{part[1]}{ranges}]" if ranges else "." if part[1] else "(?!)"
