"""The stages of analysis, in order. Each reports all of its errors at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial

from msgspec import Struct, field

from regate.rego.analysis.conflicts import rule_conflicts
from regate.rego.analysis.lifting import CallLifter, OperandLifter
from regate.rego.analysis.metadata import CHAIN_CALL, RULE_CALL, Metadata, redeclared_annotations
from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.resolve import Resolver
from regate.rego.analysis.reuse import AnalysedModule, ShapeChange
from regate.rego.analysis.safety import Orderer
from regate.rego.analysis.terms import Names
from regate.rego.analysis.tree import Path, RuleNode, RuleTree
from regate.rego.analysis.usage import Usage, dependency_order, usage_of
from regate.rego.builtins import Builtin
from regate.rego.errors import COMPILE_ERROR, RegoError, deprecated_call, raise_all
from regate.rego.syntax.nodes import Body, Import, Module, Rule
from regate.rego.syntax.shadowing import shadowing_errors
from regate.rego.typecheck.documents import DocumentTypes
from regate.rego.typecheck.rules import check_query_types, check_types
from regate.rego.values import Value


class Analysis(Struct, eq=False):
    """A valid policy. The nodes of `tree` hold its rules as `OperandLifter` leaves them."""

    tree: RuleTree
    builtins: Mapping[str, Builtin]
    strict: bool
    types: DocumentTypes
    modules: dict[Module, AnalysedModule] = field(default_factory=dict)
    usage: dict[Rule, Usage] = field(default_factory=dict)  # by analysed rule
    uses: dict[Path, set[Path]] = field(default_factory=dict)  # the rules that each rule reaches
    order: list[RuleNode] = field(default_factory=list)  # each after all that it uses

    def used_by(self, path: Path) -> Set[Path]:
        """As `uses`, but `p[x]` also computes the rules below it, such as `p.a`."""
        node = self.tree.root.descend(path)
        if not node.children:
            return self.uses[path]
        below = [each.path for each in node.rule_nodes()]
        return set(below[1:]).union(*map(self.uses.__getitem__, below))

    def reach(self, paths: Iterable[Path]) -> set[Path]:
        """These rules, and all that they can come to."""
        reached = set(new := set(paths))
        while new := set[Path]().union(*map(self.used_by, new)) - reached:
            reached |= new
        return reached


def analyse(
    modules: Sequence[Module],
    builtins: Mapping[str, Builtin],
    *,
    strict: bool = False,
    previous: Analysis | None = None,
) -> Analysis:
    """A rule that needs no new analysis is the very object that it is in `previous`."""
    tree = RuleTree(modules)
    raise_all(rule_conflicts(tree))
    raise_all(redeclared_annotations(modules, tree))
    analysis = Analysis(tree, builtins, strict, DocumentTypes(tree, builtins))
    if previous and (previous.builtins, previous.strict) != (builtins, strict):
        previous = None
    reusable = _reusable_modules(previous, tree) if previous else {}
    errors: list[RegoError] = []
    for module in modules:
        try:
            analysed = reusable.get(module) or _analyse_module(module, analysis)
        except RegoError as error:
            errors.append(error)
            continue
        analysis.modules[module] = analysed
        for written, (rule, usage) in zip(module.rules, analysed.rules, strict=True):
            node = tree.node_of[written]
            node.rules.append(rule)
            analysis.usage[rule] = usage
            analysis.uses.setdefault(node.path, set()).update(usage.rules)
    raise_all(errors)
    analysis.order = dependency_order(tree, analysis.uses)
    known = previous.types.limited_to(_unchanged(analysis, previous)) if previous else {}
    check_types(analysis.order, analysis.types, known)
    return analysis


def _reusable_modules(previous: Analysis, tree: RuleTree) -> dict[Module, AnalysedModule]:
    change = ShapeChange(previous.tree, tree)
    return {module: each for module, each in previous.modules.items() if not change.affects(each)}


def _unchanged(analysis: Analysis, previous: Analysis) -> set[Path]:
    """The rules that are as they were, and use only rules that are."""
    paths: set[Path] = set()
    for node in analysis.order:
        before = previous.tree.root.find(node.path)
        if before and before.rules == node.rules and analysis.uses[node.path] <= paths:
            paths.add(node.path)
    return paths


def _analyse_module(module: Module, of: Analysis) -> AnalysedModule:
    namespace = Namespace(of.tree, of.builtins, module.package, module.imports)
    metadata = Metadata(of.tree)
    rules, errors = [], []
    for written in module.rules:
        try:
            rules.append(_analyse_rule(written, module, namespace, metadata, of.strict))
        except RegoError as error:
            errors.append(error)
    if module.version == 1 or of.strict:
        errors += shadowing_errors(module)
        errors += [error for _, usage in rules for error in _deprecated_calls(usage, of.builtins)]
    if of.strict:
        errors += namespace.unused_imports()
    raise_all(errors)
    mentions = {module.package, *(path for _, usage in rules for path in usage.mentions)}
    return AnalysedModule(rules, None if metadata.read_chain else mentions)


def _analyse_rule(
    rule: Rule, module: Module, namespace: Namespace, metadata: Metadata, strict: bool
) -> tuple[Rule, Usage]:
    names, errors = Names(), list[RegoError]()
    constants: dict[tuple[str, ...], Callable[[], Value]] = {
        RULE_CALL: partial(metadata.of_rule, rule),
        CHAIN_CALL: partial(metadata.chain, rule, module.package),
    }
    try:
        rule = Resolver(namespace, names, errors, constants, strict=strict).rule(rule)
        rule = CallLifter(namespace, names, errors).rule(rule)
    except RecursionError:
        message = "an expression is too long or too deeply nested"
        raise RegoError(COMPILE_ERROR, message, rule.head_location) from None
    raise_all(errors)
    usage = usage_of([rule], namespace, errors)
    raise_all(errors)
    rule = Orderer(errors).rule(rule)
    raise_all(errors)
    return OperandLifter(names).rule(rule), usage


def _deprecated_calls(usage: Usage, builtins: Mapping[str, Builtin]) -> Iterator[RegoError]:
    for name, location in usage.builtins.items():
        if builtins[name].deprecated:
            yield deprecated_call(name, location)


def analyse_query(
    analysis: Analysis, body: Body, package: tuple[str, ...], imports: Sequence[Import]
) -> tuple[Body, Usage]:
    namespace = Namespace(analysis.tree, analysis.builtins, package, imports)
    names, errors = Names(), list[RegoError]()
    body = Resolver(namespace, names, errors, {}, strict=False).query(body)
    body = CallLifter(namespace, names, errors).body(body)
    raise_all(errors)
    usage = usage_of(body, namespace, errors)
    raise_all(errors)
    body = Orderer(errors).body(body, set())
    raise_all(errors)
    body = OperandLifter(names).body(body)
    check_query_types(body, analysis.types)
    return body, usage
