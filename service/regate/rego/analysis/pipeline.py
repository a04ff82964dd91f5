"""The stages of analysis, in order. Each reports all of its errors at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from regate.rego.analysis.calls import CallLifter
from regate.rego.analysis.conflicts import rule_conflicts
from regate.rego.analysis.metadata import Metadata
from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.operands import OperandLifter
from regate.rego.analysis.recursion import dependency_order
from regate.rego.analysis.resolve import Resolver
from regate.rego.analysis.safety import Orderer
from regate.rego.analysis.terms import Names
from regate.rego.analysis.tree import Path, RuleNode, RuleTree
from regate.rego.analysis.usage import Usage, usage_of
from regate.rego.builtins import Builtin
from regate.rego.errors import COMPILE_ERROR, RegoError, raise_all
from regate.rego.syntax.nodes import Body, Import, Module, Rule
from regate.rego.typecheck import DocumentTypes, check_query_types, check_types
from regate.rego.values import Value


@dataclass
class Analysis:
    """A valid policy. The nodes of `tree` hold its rules in the form that `operands` describes."""

    tree: RuleTree
    builtins: Mapping[str, Builtin]
    order: list[RuleNode] = field(default_factory=list)  # each after all that it uses
    usage: dict[Rule, Usage] = field(default_factory=dict)  # by analysed rule
    types: DocumentTypes = field(init=False)


def analyse(
    modules: Sequence[Module], builtins: Mapping[str, Builtin], *, strict: bool = False
) -> Analysis:
    tree = RuleTree(modules)
    raise_all(rule_conflicts(tree))
    analysis = Analysis(tree, builtins)
    metadata = Metadata(modules, tree)
    errors: list[RegoError] = []
    for module in modules:
        namespace = Namespace(tree, builtins, module.package, module.imports)
        for written in module.rules:
            try:
                rule, usage = _analyse_rule(written, module, namespace, metadata, strict)
            except RegoError as error:
                errors.append(error)
            else:
                tree.node_of[written].rules.append(rule)
                analysis.usage[rule] = usage
        errors += namespace.unused_imports() if strict else ()
    raise_all(errors)
    uses: dict[Path, set[Path]] = {
        node.path: {path for rule in node.rules for path in analysis.usage[rule].rules}
        for node in tree.root.rule_nodes()
    }
    analysis.order = dependency_order(tree, uses)
    analysis.types = check_types(tree, analysis.order, builtins)
    return analysis


def _analyse_rule(
    rule: Rule, module: Module, namespace: Namespace, metadata: Metadata, strict: bool
) -> tuple[Rule, Usage]:
    names, errors = Names(), list[RegoError]()
    constants: dict[tuple[str, ...], Callable[[], Value]] = {
        ("rego", "metadata", "rule"): partial(metadata.of_rule, rule),
        ("rego", "metadata", "chain"): partial(metadata.chain, rule, module.package),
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
