"""Runs the type checker over an analysed policy again, with types for `input` and `data`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from regate.rego.analysis.metadata import scoped
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode
from regate.rego.errors import RegoError, raise_all
from regate.rego.schemas.checkers import PrintChecker, ThoroughChecker
from regate.rego.schemas.declarations import Declarations, Roots
from regate.rego.syntax.nodes import Annotation, Body, Branch, Module
from regate.rego.typecheck.bodies import Variables
from regate.rego.typecheck.documents import DocumentTypes
from regate.rego.typecheck.rules import check_types
from regate.rego.typecheck.types import Type


def check_schemas(
    analysis: Analysis,
    declarations: Declarations,
    *,
    query: Body = (),
    input_of: Callable[[Module], Type | None] | None = None,
) -> None:
    """Raises every fault of the schemas, and every type error that they show.

    `input_of` gives the type of an input that Regate makes, for the modules that are given it.
    """
    tree, everywhere = analysis.tree, declarations.everywhere()
    roots: dict[Branch, Roots] = {}

    @cache
    def of_document(node: RuleNode) -> list[Annotation]:
        return [block for rule in node.written for block in scoped(rule.annotations, "document")]

    for module, analysed in analysis.modules.items():
        outer = {"input": made} if input_of and (made := input_of(module)) else everywhere
        of_package = _of_package(analysis, module.package)
        for written, (rule, _) in zip(module.rules, analysed.rules, strict=True):
            blocks = [*of_package, *of_document(tree.node_of[written])]
            shared = declarations.within(outer, blocks, written.head_location)
            own = scoped(written.annotations, "rule")
            # As in OPA, a rule's own annotations do not reach its `else`.
            roots |= dict.fromkeys(rule.branches, shared)
            roots[rule.branches[0]] = declarations.within(shared, own, written.head_location)
    checker = ThoroughChecker if input_of else PrintChecker
    documents = DocumentTypes(tree, analysis.builtins)
    errors = _errors(analysis.order, documents, roots.__getitem__, checker)
    raise_all([*declarations.errors, *errors])
    checker(documents, Variables.of_roots(everywhere), errors).check(query)
    raise_all(errors)


def input_errors(analysis: Analysis, nodes: Iterable[RuleNode], input: Type) -> list[RegoError]:
    """The type errors of these rules, in the order of analysis, for an input that Regate makes."""
    documents = DocumentTypes(analysis.tree, analysis.builtins)
    return _errors(nodes, documents, lambda _: {"input": input}, ThoroughChecker)


def _errors(
    nodes: Iterable[RuleNode],
    documents: DocumentTypes,
    roots_of: Callable[[Branch], Roots],
    checker: type[PrintChecker],
) -> list[RegoError]:
    def variables_of(branch: Branch) -> Variables:
        return Variables.of_roots(roots_of(branch))

    try:
        check_types(nodes, documents, {}, variables_of=variables_of, checker=checker)
    except RegoError as error:
        return list(error.errors)
    return []


def _of_package(analysis: Analysis, package: tuple[str, ...]) -> Sequence[Annotation]:
    """From the widest scope to the narrowest."""
    blocks = analysis.tree.annotations
    above = (blocks.get(package[:length], ()) for length in range(1, len(package) + 1))
    inherited = [block for each in above for block in scoped(each, "subpackages")]
    return inherited + scoped(blocks[package], "package")
