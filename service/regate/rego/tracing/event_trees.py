"""Analysed Rego as OPA's JSON syntax tree, in the form that OPA's compiler leaves, and as text."""

from collections.abc import Iterable

from regate.rego.analysis.terms import written_name
from regate.rego.analysis.tree import constant_prefix
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS
from regate.rego.syntax.json_tree import TreeWriter, typed
from regate.rego.tracing.events import Subject
from regate.rego.values import Array, Object, Value, rego_text, sorted_members, to_key, type_name

_MOST_PARTS, _DEEPEST, _CHARACTERS_PER_PART = 1000, 32, 16
_TOO_LARGE = typed("var", "__large__")
_BRACKETS = {"array": "[{}]", "set": "{{{}}}", "object": "{{{}}}"}


class _TooLargeError(Exception):
    pass


class CompiledWriter(TreeWriter):
    def subject(self, subject: Subject) -> Value:
        if isinstance(node := subject.node, nodes.Rule):
            return self.rule(node)
        return self.body(node) if isinstance(node, tuple) else self.expr(node, subject.index)

    def form(self, form: nodes.Form) -> Value:
        if type(form) is not nodes.Unify:
            return super().form(form)
        if type(form.right) is nodes.Call:  # its result is its last operand
            return self.call(form.right.name, [*form.right.args, form.left])
        if type(form.left) is nodes.Var and form.left.name.startswith("#value"):  # of a query
            return self.call(["eq"], [form.right, form.left])
        return self.call(["eq"], [form.left, form.right])

    def term(self, term: nodes.Term) -> Object:
        if type(term) is nodes.FunctionName:
            function: Object = self.call(term.value, [])[0]
            return function
        return self.value(term.value) if type(term) is nodes.Constant else super().term(term)

    def var(self, var: nodes.Var) -> Object:
        return variable(var.name)

    def fits(self, value: Value) -> bool:
        return self.value(value) is not _TOO_LARGE

    def value(self, value: Value) -> Object:
        self._parts = 0
        try:
            return self._value(value, 0)
        except _TooLargeError:
            return _TOO_LARGE

    def _value(self, value: Value, depth: int) -> Object:
        kind = type_name(value)
        if kind in _BRACKETS or kind == "string":
            self._parts += len(value) // (_CHARACTERS_PER_PART if kind == "string" else 1)
            if self._parts > _MOST_PARTS or depth > _DEEPEST:
                raise _TooLargeError
        if kind == "object":
            pairs = ((key, value[to_key(key)]) for key in sorted_members(frozenset(value)))
            return typed(kind, [[self._value(part, depth + 1) for part in pair] for pair in pairs])
        if kind in _BRACKETS:
            items = value if kind == "array" else sorted_members(value)
            return typed(kind, [self._value(item, depth + 1) for item in items])
        return typed(kind, {} if value is None else value)


def variable(name: str) -> Object:
    """As in OPA, a wildcard starts with `$`, and so does the value of a query's expression."""
    written, number = written_name(name), name.partition("#")[2]
    if written == "_" or number.startswith("value"):
        return typed("var", f"${number}")
    return typed("var", written or f"__local{number}__")


def rule_text(name: str, rule: nodes.Rule) -> str:
    """`name` has the head's constant keys, and this adds the rest."""
    keys = rule.path[len(constant_prefix(rule.path)) :]
    return name + "".join(_step_text(CompiledWriter().term(key)) for key in keys)


def body_text(body: Array) -> str:
    return "; ".join(map(expr_text, body))


def expr_text(expr: Object) -> str:
    withs = (f" with {_text(w['target'])} as {_text(w['value'])}" for w in expr.get("with", ()))
    return "not " * ("negated" in expr) + _form_text(expr["terms"]) + "".join(withs)


def _form_text(form: Array | Object) -> str:
    if isinstance(form, list):
        name, *operands = map(_text, form)
        return " = ".join(operands) if name == "eq" else f"{name}({', '.join(operands)})"
    if "domain" in form:
        names = _listed(filter(None, [form["key"], form["value"]]))
        return f"every {names} in {_text(form['domain'])} {{ {body_text(form['body'])} }}"
    if form["type"] == "not":
        return f"not {{ {body_text(form['body'])} }}"
    return _text(form)


def _text(term: Object) -> str:
    kind, value = term["type"], term["value"]
    if kind == "var":
        return "_" if value.startswith("$") else str(value)
    if kind == "ref":
        return _text(value[0]) + "".join(map(_step_text, value[1:]))
    if kind == "call":
        return _form_text(value)
    if kind.endswith("comprehension"):
        head = ": ".join(_text(value[part]) for part in ("term", "key", "value") if part in value)
        brackets = _BRACKETS[kind.removesuffix("comprehension")]
        return brackets.format(f"{head} | {body_text(value['body'])}")
    if kind == "object":
        return _BRACKETS[kind].format(", ".join(": ".join(map(_text, pair)) for pair in value))
    if kind in _BRACKETS:
        return _BRACKETS[kind].format(_listed(value)) if value or kind == "array" else "set()"
    return "null" if kind == "null" else rego_text(value)


def _step_text(step: Object) -> str:
    key = step["value"]
    is_name = step["type"] == "string" and key.isascii() and key.isidentifier()
    return f".{key}" if is_name and key not in KEYWORDS else f"[{_text(step)}]"


def _listed(terms: Iterable[Object]) -> str:
    return ", ".join(map(_text, terms))
