"""Writes syntax trees as Rego v1, since regopy misreads v0: it takes `p[x] { ... }` for an object.

The printer's text will not do, as regopy refuses many rules on one line, and keywords in heads.
regopy also compares strings by their spelling, so policy, data and input all spell them one way.
"""

import json
from collections.abc import Callable, Iterable, Sequence

from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import OPERATOR_NAMES
from regate.rego.syntax.terms import MEMBER, MEMBER_WITH_KEY
from regate.rego.values import Value, from_key, number_text, sorted_members, type_name

_OPERATORS: dict[tuple[str, ...], str] = {
    **{(name,): sign for sign, name in OPERATOR_NAMES.items()},
    MEMBER: "in",
    MEMBER_WITH_KEY: "in",
}


def literal(value: Value) -> str:
    """Rego source for a value. It is JSON if the value is."""
    match type_name(value):
        case "array":
            return f"[{', '.join(map(literal, value))}]"
        case "set":
            return f"{{{', '.join(map(literal, sorted_members(value)))}}}" if value else "set()"
        case "object":
            entries = (f"{literal(from_key(key))}: {literal(item)}" for key, item in value.items())
            return f"{{{', '.join(entries)}}}"
        case "number":
            return number_text(value)
    return json.dumps(value, ensure_ascii=False)


def rule_name(name: str) -> str:
    """A name that regopy can parse, even for a repeated test such as `test_a#01`."""
    return name.replace("#", "__repeat")


def path_text(path: Sequence[Value]) -> str:
    head, *keys = path
    return str(head) + "".join(map(_key_text, keys))


def _key_text(key: Value) -> str:
    is_name = type(key) is str and key.isascii() and key.isidentifier()
    return f".{key}" if is_name else f"[{literal(key)}]"


class Writer:
    """`path_of` gives the full path of a name that regopy would not know, as in a query."""

    def __init__(self, path_of: Callable[[str], Sequence[str] | None] = lambda _: None) -> None:
        self._path_of = path_of

    def module(self, module: nodes.Module) -> str:
        imports = [self._import(each) for each in module.imports if each.path[0] in nodes.ROOTS]
        rules = map(self._rule, module.rules)
        return "\n".join([f"package {path_text(module.package)}", *imports, *rules, ""])

    def _import(self, statement: nodes.Import) -> str:
        alias = f" as {statement.alias}" if statement.alias else ""
        return f"import {path_text(statement.path)}{alias}"

    def _rule(self, rule: nodes.Rule) -> str:
        head = "default " * rule.default + rule_name(rule.name) + self._steps(rule.path)
        if rule.args is not None:
            head += f"({self._terms(rule.args)})"
        first, *others = rule.branches
        text = f"{head} {'contains' if rule.contains else ':='} {self._branch(first)}"
        return text + "".join(f" else := {self._branch(branch)}" for branch in others)

    def _branch(self, branch: nodes.Branch) -> str:
        condition = f" if {{\n{self._body(branch.body)}\n}}" if branch.body else ""
        return self._operand(branch.value) + condition

    def _body(self, body: nodes.Body) -> str:
        return "\n".join(map(self.expr, body))

    def expr(self, expr: nodes.Expr) -> str:
        if isinstance(expr.form, nodes.NotBody):
            message = "the regopy engine lacks `import future.keywords.not`"
            raise RegoError(COMPILE_ERROR, message, expr.location)
        withs = [f" with {self._term(w.target)} as {self._operand(w.value)}" for w in expr.withs]
        return "not " * expr.negated + self._form(expr.form) + "".join(withs)

    def _form(self, form: nodes.Form) -> str:
        assert not isinstance(form, nodes.NotBody)
        match form:
            case nodes.Unify():
                sign = ":=" if form.declares else "="
                return f"{self._operand(form.left)} {sign} {self._operand(form.right)}"
            case nodes.SomeDecl():
                return f"some {self._terms(form.names)}"
            case nodes.SomeIn():
                return f"some {self._iteration(form)}"
            case nodes.Every():
                return f"every {self._iteration(form)} {{\n{self._body(form.body)}\n}}"
        return self._term(form)

    def _iteration(self, form: nodes.SomeIn | nodes.Every) -> str:
        patterns = self._terms(filter(None, [form.key, form.value]))
        return f"{patterns} in {self._operand(form.domain)}"

    def _terms(self, terms: Iterable[nodes.Term]) -> str:
        return ", ".join(map(self._item, terms))

    def _item(self, term: nodes.Term) -> str:
        """regopy refuses some parentheses, so an item has them only where it would be misread."""
        is_loose = isinstance(term, nodes.Call) and _OPERATORS.get(term.name) in ("|", "in")
        return self._operand(term) if is_loose else self._term(term)

    def _operand(self, term: nodes.Term) -> str:
        text = self._term(term)
        return f"({text})" if isinstance(term, nodes.Call) and term.infix else text

    def _steps(self, path: Sequence[nodes.Term]) -> str:
        return "".join(
            _key_text(step.value) if isinstance(step, nodes.Constant) else f"[{self._item(step)}]"
            for step in path
        )

    def _name(self, first: str, *rest: str) -> str:
        return path_text([*(self._path_of(first) or [first]), *rest])

    def _term(self, term: nodes.Term) -> str:
        match term:
            case nodes.Constant():
                return literal(term.value)
            case nodes.Var():
                return self._name(term.name)
            case nodes.Ref():
                return self._operand(term.head) + self._steps(term.path)
            case nodes.ArrayTerm():
                return f"[{self._terms(term.items)}]"
            case nodes.SetTerm():
                return f"{{{self._terms(term.items)}}}" if term.items else "set()"
            case nodes.ObjectTerm():
                return f"{{{', '.join(self._entry(*entry) for entry in term.entries)}}}"
            case nodes.Call(infix=True):
                *left, right = term.args
                before = ", ".join(map(self._operand, left))
                return f"{before} {_OPERATORS[term.name]} {self._operand(right)}"
            case nodes.Call():
                return f"{self._name(*term.name)}({self._terms(term.args)})"
            case nodes.Comprehension():
                head = self._entry(term.key, term.value) if term.key else self._item(term.value)
                inside = f"{head} | {self._body(term.body)}"
                return f"[{inside}]" if term.kind == "array" else f"{{{inside}}}"
            case nodes.TemplateString():
                return f'$"{"".join(map(self._template_part, term.parts))}"'

    def _entry(self, key: nodes.Term, value: nodes.Term) -> str:
        return f"{self._item(key)}: {self._item(value)}"

    def _template_part(self, part: str | nodes.Expr) -> str:
        if isinstance(part, str):
            return literal(part)[1:-1].replace("{", "\\{")
        return f"{{{self.expr(part)}}}"
