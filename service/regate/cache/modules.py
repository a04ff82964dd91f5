"""Modules that are known by a digest of their source, and parsed only when their rules are read."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from msgspec.structs import astuple, replace

from regate.cache.entries import Cache, Kept
from regate.rego.location import Location, Source
from regate.rego.syntax.nodes import Module, RegoVersion, Rule
from regate.rego.syntax.parser import parse_source, source_of

_PARSED = ("imports", "rules", "annotations", "comments")


class _Header(NamedTuple):
    """What is known of a module without parsing it."""

    package: tuple[str, ...]
    version: RegoVersion  # that it was read as
    start: int  # of the package line
    end: int
    names: frozenset[str]  # of its rules


class Remember(Protocol):
    """Gives what `compute` gives, which must follow from the key and from the memo's modules."""

    def __call__(self, key: object, compute: Callable[[], Kept], /) -> Kept: ...


def forget(_key: object, compute: Callable[[], Kept], /) -> Kept:
    return compute()


def memo_for(modules: Sequence[Module], *options: object) -> Remember:
    """It keeps nothing unless all the modules were read through a cache."""
    origins = list(filter(None, map(_origin_of, modules)))
    if not modules or len(origins) < len(modules):
        return forget
    cache, whole = origins[0].cache, sha256(b"".join(each.digest for each in origins)).hexdigest()
    sources = [module.location.source for module in modules]
    return lambda key, compute: cache.remember((whole, options, key), compute, sources)


def with_rules(module: Module, rules: Sequence[Rule], change: object) -> Module:
    """The module with other rules, which must follow from `change` and from its own, once read."""
    altered = replace(module, rules=tuple(rules))
    if not (origin := _origin_of(module)):
        return altered
    return _known(altered, origin.cache, sha256(origin.digest + ascii(change).encode()).digest())


class ModuleReader:
    """Parses modules, or with a cache, puts off parsing those that it has seen before.

    `paths` are where the modules come from. They say only where to look for what was seen.
    """

    def __init__(self, cache: Cache | None, paths: Sequence[str] = ()) -> None:
        self._cache, self._paths = cache, paths
        self._place = ("headers", *paths)
        with suppress(OSError):
            self._place += (os.getcwd(),)
        self._seen: dict[bytes, _Header] = (cache and paths and cache.get(self._place)) or {}

    def parse(
        self, file: str, text: str, version: RegoVersion | None, *, annotations: bool = True
    ) -> Module:
        source = source_of(file, text)
        parse = partial(parse_source, source, version, annotations=annotations)
        if not self._cache:
            return parse()
        given = ascii((file, version, annotations)) + source.text
        digest = sha256(given.encode("utf-8", "surrogatepass")).digest()
        if digest not in self._seen:
            return _known(parse(), self._cache, digest)
        return _unparsed(source, self._seen[digest], self._cache, digest, parse)

    def save(self, modules: Iterable[Module]) -> None:
        """Takes all the modules from these paths, for the next reader."""
        headers = {origin.digest: _header(m) for m in modules if (origin := _origin_of(m))}
        if self._cache and self._paths and not headers.keys() <= self._seen.keys():
            self._cache.put(self._place, headers)


class SentModule(NamedTuple):
    """A module on its way to another process, which finds in the cache what follows from it."""

    file: str
    text: str
    header: _Header
    digest: bytes | None

    @classmethod
    def of(cls, module: Module) -> Self:
        source, origin = module.location.source, _origin_of(module)
        return cls(source.file, source.text, _header(module), origin.digest if origin else None)

    def received(self, cache: Cache | None) -> Module:
        parse = partial(parse_source, source := Source(self.file, self.text), self.header.version)
        if cache and self.digest:
            return _unparsed(source, self.header, cache, self.digest, parse)
        return parse()


class _Origin(NamedTuple):
    cache: Cache
    digest: bytes
    names: frozenset[str]


class _KnownModule(Module, dict=True):
    """`origin` is no field, so a copy with changes does not pass for the module that was read."""

    origin: ClassVar[_Origin | None] = None

    @property
    def rule_names(self) -> frozenset[str]:
        return self.origin.names if self.origin else super().rule_names

    def __getattr__(self, name: str) -> Any:
        """Called for a field that is not set."""
        if name not in _PARSED:
            raise AttributeError(name)
        # Should two threads both parse it, they must still see the same rules.
        own = vars(self)
        parsed = own.get("parsed") or own.setdefault("parsed", own["parse"]())
        for field in _PARSED:
            setattr(self, field, getattr(parsed, field))
        return getattr(parsed, name)


def _header(module: Module) -> _Header:
    place = module.location
    return _Header(module.package, module.version, place.start, place.end, module.rule_names)


def _unparsed(
    source: Source, header: _Header, cache: Cache, digest: bytes, parse: Callable[[], Module]
) -> Module:
    location = Location(source, header.start, header.end)
    module = _KnownModule(header.package, (), (), header.version, location)
    for field in _PARSED:
        delattr(module, field)
    vars(module).update(origin=_Origin(cache, digest, header.names), parse=parse)
    return module


def _known(module: Module, cache: Cache, digest: bytes) -> Module:
    known = _KnownModule(*astuple(module))
    vars(known)["origin"] = _Origin(cache, digest, module.rule_names)
    return known


def _origin_of(module: Module) -> _Origin | None:
    return module.origin if type(module) is _KnownModule else None
