"""Writes whole modules, and is the way in for trees that have no source."""

from collections.abc import Sequence
from itertools import groupby

from regate.rego.syntax import nodes
from regate.rego.syntax.printer.imports import PlacedImport, imports_for
from regate.rego.syntax.printer.layout import Layout, SourceLayout
from regate.rego.syntax.printer.page import Page
from regate.rego.syntax.printer.rules import RulePrinter
from regate.rego.syntax.printer.style import style_of

Tree = nodes.Term | nodes.Expr | nodes.Body | nodes.Rule | nodes.Module


def print_tree(tree: Tree, *, version: nodes.RegoVersion = 1) -> str:
    """Ignores positions and comments. A term or an expression has no line end."""
    page, layout = Page(), Layout()
    if isinstance(tree, nodes.Module):
        imports = imports_for(tree, layout, "v1" if version else "v0")
        style = style_of(version, tree.rules, tuple(each.statement for each in imports))
        ModulePrinter(page, layout, style).module(tree, imports)
    elif isinstance(tree, nodes.Rule):
        ModulePrinter(page, layout, style_of(version, (tree,))).rule(tree)
        page.blank_line()
    else:
        printer = ModulePrinter(page, layout, style_of(version))
        if isinstance(tree, nodes.Expr):
            printer.expression(tree)
        elif not isinstance(tree, tuple):
            printer.term(tree)
        elif tree:
            printer.body(tree)
    return page.text()


class ModulePrinter(RulePrinter):
    def module(self, module: nodes.Module, imports: Sequence[PlacedImport]) -> None:
        self.reach(self.layout.row_at(module.location))
        self.page.indent()
        self.write(f"package {self.path(module.package, module.location)}")
        self.page.blank_line()
        statements: list[PlacedImport | nodes.Rule] = [*imports, *module.rules]
        for _, group in groupby(sorted(statements, key=self._position), type):
            run = list(group)
            self._imports([each for each in run if isinstance(each, PlacedImport)])
            self.rules([each for each in run if isinstance(each, nodes.Rule)])
        self.page.remaining_comments()

    def _position(self, statement: PlacedImport | nodes.Rule) -> tuple[int, int]:
        if isinstance(statement, nodes.Rule):
            row, place = self.layout.row_at(statement.location), statement.location
        else:
            row, place = statement.row, statement.statement.location
        return row, place.start if isinstance(self.layout, SourceLayout) else 0

    def _imports(self, imports: Sequence[PlacedImport]) -> None:
        """Sorted within each run of lines, and each with the comment that it had."""
        comments = {each: self.page.extract(row) for row, each in imports}
        paragraphs: list[list[PlacedImport]] = []
        for each in imports:
            if not paragraphs or each.row > paragraphs[-1][-1].row + 1:
                paragraphs.append([])
            paragraphs[-1].append(each)
        for paragraph in paragraphs:
            self.reach(paragraph[0].row)
            statements = [statement for _, statement in paragraph]
            for statement in sorted(statements, key=lambda each: (each.path, each.alias or "")):
                self.page.indent()
                self.write(f"import {self._import_path(statement)}")
                if statement.alias:
                    self.write(f" as {statement.alias}")
                if comment := comments[statement]:
                    self.write(f" {comment.trimmed}")
                self.page.end_line()
            self.page.blank_line()

    def _import_path(self, statement: nodes.Import) -> str:
        if statement.path[0] == "future" and len(statement.path) <= 3:
            return ".".join(statement.path)
        return self.path(statement.path, statement.location)
