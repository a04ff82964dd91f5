"""Formats a module's source, and refuses to give a text that says anything else."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from regate.rego.errors import TYPE_ERROR, RegoError, deprecated_call, raise_all
from regate.rego.location import Location
from regate.rego.stack import allow_deep_body
from regate.rego.syntax import nodes
from regate.rego.syntax.parser import DEPRECATED_CALLS, parse_module
from regate.rego.syntax.printer.imports import Target, imports_for
from regate.rego.syntax.printer.layout import SourceLayout
from regate.rego.syntax.printer.modules import ModulePrinter
from regate.rego.syntax.printer.operators import MARKS, operand_count
from regate.rego.syntax.printer.page import Comment, Page
from regate.rego.syntax.printer.shapes import rule_shape
from regate.rego.syntax.printer.style import style_of
from regate.rego.syntax.shadowing import shadowing_errors
from regate.rego.syntax.tree import walk

FORMAT_ERROR = "rego_format_error"


def format_source(
    file: str,
    text: str,
    version: nodes.RegoVersion = 1,
    target: Target | None = None,
    *,
    drop_v0_imports: bool = False,
    keywords_in_refs: bool = True,
) -> str:
    """Reads the text in that version, and writes it for the `target`, by default the same."""
    target = target or ("v1" if version else "v0")
    module = parse_module(file, text, version, annotations=False)
    raise_all(list(_faults(module, as_v1=target != "v0" or module.version == 1)))
    allow_deep_body()
    try:
        formatted = _laid_out(module, target, drop_v0_imports, keywords_in_refs)
        _verify(module, formatted, 1 if target == "v1" else 0)
    except RecursionError:
        raise _refusal("it is nested too deeply", module.location) from None
    return formatted


def _faults(module: nodes.Module, *, as_v1: bool) -> Iterator[RegoError]:
    """Those that `opa fmt` reports too, though the module parses."""
    if as_v1:
        yield from shadowing_errors(module)
    statements, own = set(), {*module.rule_names, *_imported(module)}
    for node in walk(module.rules):
        if type(node) is nodes.Expr:
            statements.add(node.form)
        if type(node) is not nodes.Call:
            continue
        name = ".".join(node.name)
        if as_v1 and node.name in DEPRECATED_CALLS:
            yield deprecated_call(name, node.location)
        extra = len(node.args) - operand_count(node.name)
        if node.name in MARKS and extra and not (extra == 1 and node in statements):
            yield RegoError(TYPE_ERROR, f"{name}: arity mismatch", node.location)
        elif node.name in MARKS and extra and name in own:
            reason = f"this call would be taken for the operator `{MARKS[node.name]}`"
            yield _refusal(reason, node.location, "give the function another name")


def _laid_out(
    module: nodes.Module, target: Target, drop_v0_imports: bool, keywords_in_refs: bool
) -> str:
    layout = SourceLayout(module.location.source)
    imports = imports_for(module, layout, target, drop_v0_imports=drop_v0_imports)
    style = style_of(0 if target == "v0" else 1, module.rules, module.imports)
    style = replace(style, keywords_in_refs=keywords_in_refs)
    page = Page(Comment(each.row, _rest_of_line(each)) for each in module.comments)
    ModulePrinter(page, layout, style).module(module, imports)
    return page.text()


def _rest_of_line(location: Location) -> str:
    return location.source.lines[location.row - 1][location.col - 1 :]


def _verify(module: nodes.Module, formatted: str, version: nodes.RegoVersion) -> None:
    source = module.location.source
    if formatted == source.text and version == module.version:
        return
    try:
        result = parse_module(source.file, formatted, version, annotations=False)
    except RegoError as error:
        line = f" in `{error.location.line.strip()}`" if error.location else ""
        raise _refusal(
            f"the result would not parse: {error.message}{line}", module.location
        ) from None
    if (result.package, _imported(result)) != (module.package, _imported(module)):
        hint = "remove the imports that share a name, whose order matters"
        raise _refusal("its imports would change", module.location, hint)
    for before, after in zip_longest(module.rules, result.rules):
        if not (before and after and rule_shape(before) == rule_shape(after)):
            raise _refusal("this rule would change", (before or module).location)
    if _comment_texts(module) != _comment_texts(result):
        raise _refusal("a comment would be lost", module.location)
    if "METADATA" in formatted:
        _verify_annotations(module, result)


def _imported(module: nodes.Module) -> dict[str, tuple[str, ...]]:
    named = (each for each in module.imports if each.path[0] in nodes.ROOTS)
    return {each.name: each.path for each in named}


def _comment_texts(module: nodes.Module) -> Counter[str]:
    """Two comments may end up on one line."""
    return Counter(part.strip() for each in module.comments for part in each.text.split("#")[1:])


def _verify_annotations(module: nodes.Module, result: nodes.Module) -> None:
    from regate.rego.syntax.annotations import annotated  # YAML is slow to import

    def fields(each: nodes.Module) -> object:
        try:
            each = annotated(each)
        except RegoError:
            return None
        blocks = [each.annotations, *(rule.annotations for rule in each.rules)]
        return [[annotation.fields for annotation in block] for block in blocks]

    if (before := fields(module)) is not None and before != fields(result):
        hint = "start each METADATA block in the first column, with no spaces at the ends of lines"
        raise _refusal("its annotations would change", module.location, hint)


def _refusal(reason: str, location: Location, hint: str | None = None) -> RegoError:
    return RegoError(FORMAT_ERROR, f"cannot format this file: {reason}", location, hint)
