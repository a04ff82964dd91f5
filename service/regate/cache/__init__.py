"""The cache of compiled policy, which processes of one user share on disk.

Modules that are read through a cache carry a digest of their source. Whatever follows from a set of
them and from some options is then computed once: see `memo_for`. Errors are never kept.
"""

from regate.cache.entries import Cache, open_cache
from regate.cache.modules import ModuleReader, Remember, SentModule, forget, memo_for, with_rules

__all__ = [
    "Cache",
    "ModuleReader",
    "Remember",
    "SentModule",
    "forget",
    "memo_for",
    "open_cache",
    "with_rules",
]
