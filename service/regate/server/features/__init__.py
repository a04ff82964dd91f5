"""The features of `regate serve`, a module for each. `server.feature` says how to write one."""

from importlib import import_module
from pkgutil import iter_modules

from regate.server.feature import Feature

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

FEATURES = sorted(Feature.__subclasses__(), key=lambda feature: feature.__module__)
