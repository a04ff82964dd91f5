"""Compiled rules, linked into Python functions under a tree of documents. It needs no analysis."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from threading import Lock
from types import FunctionType
from typing import Any, NoReturn, TypeAlias

from regate.compat.errors import CompatError
from regate.rego import ir
from regate.rego.analysis.tree import Kind, Path
from regate.rego.builtins import Builtin
from regate.rego.builtins.registry import CallSite
from regate.rego.errors import INTERNAL_ERROR, RegoError, uncalled_function
from regate.rego.operations import OPERATIONS, PREPARERS
from regate.rego.runtime.context import Options, Store, as_decision
from regate.rego.runtime.documents import Document, value_at
from regate.rego.runtime.set_views import SetViews
from regate.rego.units import CompiledRule, Parts, Rules, Target, Unit
from regate.rego.values import UNDEFINED, Value, order_key, to_key

Function: TypeAlias = Callable[..., Value]


class Program:
    """It starts from `RuleTree.outline`, and gains its rules by `link`."""

    def __init__(
        self, outline: Iterable[tuple[Path, str, Kind]], builtins: Mapping[str, Builtin]
    ) -> None:
        self._builtins = builtins
        self._documents: dict[Path, Document] = {}
        self._functions: dict[ir.RuleLink, Function] = {}
        self._unlinked: list[tuple[Unit, dict[str, Any]]] = []
        self._lock = Lock()
        self._entries: dict[Document, tuple[CompiledRule, Function]] = {}
        for path, name, kind in outline:
            document = self._documents[path] = Document(name)
            if path:
                self._documents[path[:-1]].children[path[-1]] = document
            if kind is Kind.FUNCTION:
                document.evaluate = _no_value
            elif kind is not Kind.NAMESPACE:
                document.evaluate = _not_linked
        self.root = self._documents[()]

    def missing(self, keys: Sequence[Value]) -> list[Path]:
        """The rules to link before the document at these keys can be evaluated."""
        path: Path = ()
        for key in keys:
            if self._documents[path].evaluate:
                break
            if (path := (*path, to_key(key))) not in self._documents:
                return []
        return list(_unlinked_rules(self._documents[path], path))

    def link(self, rules: Rules) -> None:
        with self._lock:
            new = {link: rule for link, rule in rules.items() if link not in self._functions}
            for link, rule in new.items():
                document = self._documents[link.path]
                self._functions[link] = function = self._instantiate(rule.unit)
                if rule.listed:
                    views = SetViews(document.name, function, lasting=rule.listed == "store")
                    self._functions[link] = views.value
                    self._functions[ir.RuleLink(link.path, view="values")] = views.values
                    self._functions[ir.RuleLink(link.path, view="entries")] = views.entries
                if not link.keys:
                    self._entries[document] = rule, function
            self._resolve_links()
            for link in new:  # only now, as another thread may be deciding
                document = self._documents[link.path]
                if document.evaluate is _not_linked and not link.keys:
                    document.evaluate = self._functions[link]

    def decision(self, keys: Sequence[Value]) -> Callable[[Value, Store, Options], Value]:
        """It gives the document at these keys. For a set, that can be an array, in order."""
        if not (document := self._rule_at(keys)):
            return as_decision(partial(value_at, root=self.root, keys=keys))
        assert document.evaluate
        if document.evaluate is _no_value:
            return as_decision(partial(_not_called, document.name))
        rule, function = self._entries[document]
        if not rule.members:
            return as_decision(document.evaluate, is_quick=rule.is_quick)
        order = itemgetter(*names) if (names := rule.members.sorted_by) else order_key
        return as_decision(function, is_quick=rule.is_quick, order=order)

    def gives_plain(self, keys: Sequence[Value]) -> bool:
        """Whether that decision gives plain JSON, which nothing else holds."""
        entry = (document := self._rule_at(keys)) and self._entries.get(document)
        return bool(entry and entry[0].members and entry[0].members.are_plain)

    def _rule_at(self, keys: Sequence[Value]) -> Document | None:
        document: Document | None = self.root
        for key in keys:
            # A rule with computed keys can add to, or clash with, the rules below it.
            is_package = document and not document.evaluate
            document = document.children.get(to_key(key)) if document and is_package else None
        return document if document and document.evaluate else None

    def rule(self, link: ir.RuleLink) -> Function | None:
        """Its function, if it has been linked."""
        with self._lock:
            return self._functions.get(link)

    def function(self, unit: Unit) -> Function:
        """For a unit that calls linked rules, such as that of a query."""
        with self._lock:
            function = self._instantiate(unit)
            self._resolve_links()
        return function

    def _instantiate(self, unit: Unit) -> Function:
        namespace = {"__builtins__": OPERATIONS, **unit.constants}
        self._unlinked.append((unit, namespace))
        return FunctionType(unit.code, namespace)

    def _resolve_links(self) -> None:
        while self._unlinked:
            unit, namespace = self._unlinked.pop()
            for name, target in unit.links.items():
                namespace[name] = self._resolve(target)

    def _resolve(self, target: Target) -> object:
        if type(target) is ir.RuleLink:
            return self._functions[target]
        if type(target) is ir.BuiltinLink:
            return _builtin_as(self._builtins[target.name], target)
        if type(target) is ir.DocumentLink:
            return self._documents[target.path]
        return self._instantiate(target) if isinstance(target, Unit) else self._parts(target)

    def _parts(self, parts: Parts) -> list[Function]:
        own = {place: self._instantiate(unit) for place, unit in parts.units.items()}
        every = dict(own)
        for place, variant in parts.variants.items():
            shared, given = own[variant.of], variant.constants
            values = tuple([self._resolve(c) if type(c) is ir.BuiltinLink else c for c in given])
            every[place] = FunctionType(shared.__code__, shared.__globals__, None, values)
        return [every[place] for place in range(len(every))]


def _unlinked_rules(document: Document, path: Path) -> Iterator[Path]:
    if document.evaluate is _not_linked:
        yield path
    elif not document.evaluate:
        for key, child in document.children.items():
            yield from _unlinked_rules(child, (*path, key))


def _builtin_as(builtin: Builtin, link: ir.BuiltinLink) -> object:
    if link.form == "function":
        return builtin.function
    if link.form != "prepared":
        site = CallSite(builtin, *link.given)
        return site.call if link.form == "call" else site
    # A bad operand stays, to fail when and if it is used.
    pairs = zip(link.given, builtin.operand_types, strict=False)
    if all(type(operand) in (types or ()) for operand, types in pairs):
        with suppress(CompatError):
            return PREPARERS[link.name](*link.given)
    return partial(builtin.function, *link.given)


def _no_value(_: object) -> Value:
    return UNDEFINED


def _not_called(name: str, _: object) -> NoReturn:
    raise uncalled_function(name)


def _not_linked(_: object) -> NoReturn:
    raise RegoError(INTERNAL_ERROR, "a decision came to a rule that has not been compiled")
