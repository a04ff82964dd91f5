"""Finds the METADATA blocks among a module's comments, and attaches each to what follows it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from regate.rego.errors import PARSE_ERROR, RegoError, raise_all
from regate.rego.location import Location
from regate.rego.syntax.metadata import read_metadata
from regate.rego.syntax.nodes import Annotation, Import, Module, Rule
from regate.rego.values import Object

_TARGETS = {"rule": "rule", "document": "rule", "package": "package", "subpackages": "package"}
_NOUNS = {Module: "package", Import: "import", Rule: "rule"}


def annotated(module: Module) -> Module:
    blocks = _blocks(module.comments)
    if not blocks:
        return module
    statements: list[Module | Import | Rule] = [module, *module.imports, *module.rules]
    statements.sort(key=lambda statement: statement.location.start)
    starts = [statement.location.start for statement in statements]
    attached = defaultdict(list)
    errors = []
    for title, *lines in blocks:
        following = bisect_right(starts, title.start)
        statement = statements[following] if following < len(statements) else None
        try:
            fields = read_metadata(title, lines)
            _settle_scope(fields, _NOUNS[type(statement)] if statement else "", title)
        except RegoError as error:
            errors.append(error)
        else:
            attached[statement].append(Annotation(fields, title._replace(end=lines[-1].end)))
    raise_all(errors)
    rules = tuple(
        replace(rule, annotations=tuple(attached[rule])) if rule in attached else rule
        for rule in module.rules
    )
    return replace(module, rules=rules, annotations=tuple(attached[module]))


def _blocks(comments: Sequence[Location]) -> list[list[Location]]:
    """Each `# METADATA` comment, with the comments directly below it. None is indented."""
    blocks: list[list[Location]] = []
    block: list[Location] = []
    for comment in comments:
        if comment.text[1:].lstrip().startswith("METADATA") and comment.col == 1:
            block = [comment]
            blocks.append(block)
        elif block and comment.source.text[block[-1].end : comment.start] in ("\n", "\r\n"):
            block.append(comment)
        else:
            block = []
    return blocks


def _settle_scope(fields: Object, target: str, location: Location) -> None:
    usual = "document" if target == "rule" and "entrypoint" in fields else target
    scope = fields.setdefault("scope", usual)
    if scope not in _TARGETS:
        choices = "'rule', 'document', 'package', or 'subpackages'"
        message = f"invalid annotation scope '{scope}'. Use one of {choices}"
    elif _TARGETS[scope] != target:
        found = f" (have {target})" if target else ""
        message = f"annotation scope '{scope}' must be applied to {_TARGETS[scope]}{found}"
    elif "entrypoint" in fields and scope not in ("document", "package"):
        message = f"annotation entrypoint applied to non-document or package scope '{scope}'"
    else:
        return
    misplaced = target in ("", "import")
    hint = "a METADATA block stands above the package line or a rule" if misplaced else None
    raise RegoError(PARSE_ERROR, message, location, hint)
