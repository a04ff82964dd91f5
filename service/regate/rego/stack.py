"""Python's recursion limit, which belongs to the program that embeds Regate.

It is raised only for a policy that Python's default limit is too low for. It is never lowered
again: Python can abort if a thread is already deeper than the new limit.
"""

import sys

# Past this, recursion through C code could overflow a thread's stack.
_MOST_FRAMES = 12_000
# The default limit has room for bodies nested this deep, and for a chain of this many rules.
USUAL_NESTING = 32
_USUAL_CHAIN = 100
_FRAMES_PER_RULE = 4  # at most, between one rule and the next that it uses
_FRAMES_FOR_VALUES = 900  # below the last rule of a chain, and for the caller above the first
_FRAMES_FOR_LATER_STAGES = 200  # beyond those that parsing a deep term takes


def allow_chain(rules: int) -> None:
    """Makes room to evaluate a chain of rules, each of which uses the next."""
    if rules > _USUAL_CHAIN:
        _raise_limit(min(rules * _FRAMES_PER_RULE + _FRAMES_FOR_VALUES, _MOST_FRAMES))


def allow_deep_body() -> None:
    """Later stages take more frames for a nested body than the parser does."""
    _raise_limit(_MOST_FRAMES)


def allow_deep_term() -> None:
    """Raises the limit if the parser has nearly reached it."""
    try:
        sys._getframe(sys.getrecursionlimit() - _FRAMES_FOR_LATER_STAGES)
    except ValueError:  # the stack is not that deep
        return
    _raise_limit(_MOST_FRAMES)


def allows_deep_policies() -> bool:
    """Code that is stored now may need the same limit where it is loaded, with no parser."""
    return sys.getrecursionlimit() >= _MOST_FRAMES


def _raise_limit(frames: int) -> None:
    if frames > sys.getrecursionlimit():
        sys.setrecursionlimit(frames)
