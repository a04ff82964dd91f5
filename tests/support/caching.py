"""Tells a load that the cache of compiled policy served from one that did the work again."""

from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from unittest.mock import patch

_STAGES = {
    "parse": "regate.cache.modules.parse_source",
    "analyse": "regate.engines.native.analyse",
    "compile": "regate.rego.compiler.compile_procedure",
}


@contextmanager
def stages_run():
    """Gives a set, which in the end has the names of the stages that ran."""
    ran = set()
    with ExitStack() as patches:
        for name, target in _STAGES.items():
            patches.enter_context(patch(target, _noting(ran, name, resolve_name(target))))
        yield ran


def _noting(ran, name, stage):
    def noted(*arguments, **options):
        ran.add(name)
        return stage(*arguments, **options)

    return noted
