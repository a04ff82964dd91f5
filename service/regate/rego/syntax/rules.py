"""Parses rules in the forms of both v0 and v1, and notes which of them v1 forbids."""

from msgspec import Struct
from msgspec.structs import replace

from regate.rego.catalogue import CATALOGUE
from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS, MismatchError, import_hint
from regate.rego.syntax.expressions import ExpressionParser
from regate.rego.syntax.lexer import NAME, Tokens
from regate.rego.syntax.tree import describe, walk

_BRACE_HINT = "a body in braces holds expressions, separated by new lines or `;`"
_STRAY_HINT = "this stands outside any rule: a condition belongs in the braces after `if`"


class _Head(Struct):
    name: str
    path: tuple[nodes.Term, ...]
    args: tuple[nodes.Term, ...] | None
    location: Location
    value: nodes.Term | None = None
    contains: bool = False
    assigns: bool = False

    @property
    def noun(self) -> str:
        return "function" if self.args else "rule"

    @property
    def has_lone_key(self) -> bool:
        """Whether it reads `p[x]` or `p.x`, which means a set or an object if no `if` follows."""
        return len(self.path) == 1 and not self.args and not self.contains

    def branch(self, body: nodes.Body, location: Location) -> nodes.Branch:
        return nodes.Branch(
            self.value or nodes.Constant(True, self.location), body, location, self.assigns
        )

    def rule(
        self, branches: list[nodes.Branch], location: Location, *, default: bool = False
    ) -> nodes.Rule:
        return nodes.Rule(
            self.name,
            self.path,
            self.args,
            tuple(branches),
            location,
            self.location,
            self.contains,
            default,
            self.assigns,
        )


class RuleParser(ExpressionParser):
    def __init__(self, tokens: Tokens) -> None:
        super().__init__(tokens)
        self.v1_faults: list[RegoError] = []

    def definition(self) -> list[nodes.Rule]:
        """A rule, or several if it chains bodies: `p { a } { b }`."""
        rules = self._definition()
        if (rule := rules[0]).name in KEYWORDS and not rule.path:
            self._forbid_in_v1(f"{rule.name} keyword cannot be used for rule name", rule.location)
        return rules

    def _definition(self) -> list[nodes.Rule]:
        first = self.position
        if self.kind_allowing_ref() == "default":
            return [self._default()]
        if self.kinds[first] == NAME:
            head = self._head()
            if self.kinds[self.position] in ("if", "{"):
                return self._with_bodies(head, first)
            if head.contains:
                return [head.rule([head.branch((), head.location)], head.location)]
            self.position = first
        return [self._without_body()]

    def _head(self) -> _Head:
        first = self.position
        term: nodes.Term = self.var()
        if self.kinds[self.position] in (".", "[", "("):
            term = self.suffixes(term, first)
        head = self._named(term, first)
        mark = self.kinds[self.position]
        if mark == "contains" and head.args is not None:
            raise self.unexpected(
                "the contains keyword can only be used with multi-value rule definitions "
                f"(e.g., {head.name} contains <VALUE> {{ ... }})"
            )
        if mark in ("contains", "=", ":="):
            self.position += 1
            head.value = self.value()
            head.contains, head.assigns = mark == "contains", mark == ":="
        head.location = self.since(first)
        return head

    def _named(self, term: nodes.Term, first: int) -> _Head:
        if isinstance(term, nodes.Var):
            return _Head(term.name, (), None, term.location)
        if isinstance(term, nodes.Ref) and isinstance(term.head, nodes.Var):
            return _Head(term.head.name, term.path, None, term.location)
        if isinstance(term, nodes.Call) and not term.infix and term.name[0].isidentifier():
            path = tuple(nodes.Constant(name, term.location) for name in term.name[1:])
            return _Head(term.name[0], path, term.args, term.location)
        raise MismatchError(first, f"{describe(term)} cannot be used for rule name")

    def _default(self) -> nodes.Rule:
        first = self.position
        self.position += 1
        if self.kind_allowing_ref() != NAME:
            raise self.unexpected("expected rule name")
        head = self._head()
        if fault := _default_fault(head):
            hint = "a default is a constant, as in `default allow := false`"
            raise MismatchError(first, f"illegal default rule ({fault})", hint)
        if self.kinds[self.position] == "{" or self.kind_allowing_ref() == "if":
            raise self.unexpected(hint="a default has no body: it applies when no other rule does")
        location = self.since(first)
        return head.rule([head.branch((), location)], location, default=True)

    def _with_bodies(self, head: _Head, first: int) -> list[nodes.Rule]:
        has_if = self.accept("if")
        keyed = head.has_lone_key and not has_if
        if not has_if:
            self._require_if(head, head.location)
            head = self._as_v0_set(head)
        body = self._body_after_if() if has_if else self._braced_body()
        branches = [head.branch(body, self.since(first))]
        if self.kind_allowing_ref() == "else":
            if any(isinstance(node, nodes.Var) for node in walk(head.path)):
                message = "else keyword cannot be used on rules with variables in head"
                raise MismatchError(self.position, message)
            if head.contains or keyed:
                message = "else keyword cannot be used on multi-value rules"
                raise MismatchError(self.position, message)
            while branches[-1].body and self.kinds[self.position] == "else":
                branches.append(self._else(head))
        rules = [head.rule(branches, self.since(first))]
        while self.kinds[chained := self.position] == "{":
            if len(branches) > 1:
                raise MismatchError(chained, "expected else keyword")
            branch = head.branch(self._braced_body(), self.since(chained))
            rules.append(head.rule([branch], branch.location))
            if not has_if:
                self._require_if(head, branch.location)
        return rules

    def _braced_body(self) -> nodes.Body:
        self.position += 1
        return self.body("}")

    def _body_after_if(self) -> nodes.Body:
        """One expression, or a body in braces. `{x}` is a body here, and `{x} == y` is not."""
        first, kinds = self.position, self.kinds
        if kinds[first] == "{" and (
            kinds[first + 1] in ("some", "not", "every")
            or kinds[first + 1 : first + 3] in ([NAME, ":="], [NAME, "="])
        ):
            return self._braced_body()  # no term starts like that
        failure = None
        try:
            expr = self.expression()
            if not isinstance(expr.form, nodes.SetTerm):
                return (expr,)
        except MismatchError as mismatch:
            failure = mismatch.with_traceback(None)
        self.position = first
        if self.kinds[first] != "{":
            raise failure or self.unexpected("expected rule body", _BRACE_HINT)
        try:
            return self._braced_body()
        except MismatchError as mismatch:
            raise mismatch.or_further(failure) from None

    def _else(self, head: _Head) -> nodes.Branch:
        first = self.position
        self.position += 1
        assigns = head.assigns
        if self.accept("=") or self.accept(":="):
            assigns = self.kinds[first + 1] == ":="
            value = self.value()
        elif self.kinds[self.position] in ("if", "{"):
            value = nodes.Constant(True, self.place(first))
        else:
            raise self.unexpected("expected else value term or rule body")
        has_if = self.accept("if")
        body: nodes.Body = ()
        if self.kinds[self.position] == "{":
            if not has_if:
                self._require_if(head, self.since(first))
            body = self._braced_body()
        elif has_if:
            body = (self.expression(),)
        return nodes.Branch(value, body, self.since(first), assigns)

    def _without_body(self) -> nodes.Rule:
        """`p := 1`, `f(1)` and the like, which OPA reads as expressions."""
        first = self.position
        expr = self.expression()
        form = expr.form
        if self.kinds[self.position] == ";":
            raise MismatchError(self.position, "multiple expressions cannot be used for rule head")
        if expr.withs or expr.negated or not isinstance(form, nodes.Unify | nodes.Term):
            raise MismatchError(first, "expression cannot be used for rule head", _STRAY_HINT)
        if isinstance(form, nodes.Unify):
            head = self._named(form.left, first)
            head.value, head.assigns, head.location = form.right, form.declares, expr.location
        else:
            head = self._bare_head(form, first)
        return head.rule([head.branch((), expr.location)], expr.location)

    def _bare_head(self, term: nodes.Term, first: int) -> _Head:
        if isinstance(term, nodes.Call) and (term.infix or _is_builtin(term.name)):
            hint = _STRAY_HINT + (", and a rule gets its value with `:=`" * term.infix)
            raise MismatchError(first, "rule name conflicts with built-in function", hint)
        if isinstance(term, nodes.Call) and not term.args:
            raise MismatchError(first, "rule argument list must take at least one argument")
        if isinstance(term, nodes.Var):
            raise MismatchError(first, "var cannot be used for rule name", self._name_hint(first))
        head = self._named(term, first)
        if not head.args and not head.has_lone_key:
            message = "rule must have value assignment and/or body declaration"
            self._forbid_in_v1(message, term.location, _STRAY_HINT)
        return self._as_v0_set(head)

    def _name_hint(self, position: int) -> str | None:
        following = self.texts[position + 1]
        if following in ("if", "contains"):
            return import_hint(following)
        if self.texts[position] in (*KEYWORDS, "and", "or"):
            return None
        return "a rule reads `name := value` or `name if condition`"

    def _as_v0_set(self, head: _Head) -> _Head:
        """Without `if`, `p[x]` means `p contains x`."""
        if head.value or not head.has_lone_key:
            return head
        [member] = head.path
        hint = f"write `{head.name} contains {_brief(member.location)} if ...`"
        message = "`contains` keyword is required for partial set rules"
        self._forbid_in_v1(message, head.location, hint)
        return replace(head, path=(), args=None, value=member, contains=True)

    def _require_if(self, head: _Head, location: Location) -> None:
        message = f"`if` keyword is required before {head.noun} body"
        self._forbid_in_v1(message, location, "write `if` before the `{`")

    def _forbid_in_v1(self, message: str, location: Location, hint: str | None = None) -> None:
        self.v1_faults.append(RegoError(PARSE_ERROR, message, location, hint))


def _is_builtin(name: tuple[str, ...]) -> bool:
    return name == ("print",) or ".".join(name) in CATALOGUE


def _default_fault(head: _Head) -> str | None:
    if head.contains or (head.value is None and head.has_lone_key):
        return "must have a value"
    for node in walk(filter(None, [head.value]), comprehensions=False):
        if isinstance(node, nodes.Var | nodes.Ref | nodes.Call):
            return f"value cannot contain {_describe_root_as_ref(node)}"
    seen = set()
    for argument in head.args or ():
        if not isinstance(argument, nodes.Var) or argument.name in nodes.ROOTS:
            return f"arguments cannot contain {_describe_root_as_ref(argument)}"
        if argument.name in seen and argument.name != "_":
            return f"arguments cannot be repeated {argument.name}"
        seen.add(argument.name)
    return None


def _describe_root_as_ref(term: nodes.Term) -> str:
    return "ref" if isinstance(term, nodes.Var) and term.name in nodes.ROOTS else describe(term)


def _brief(location: Location) -> str:
    text = location.text
    return text if len(text) < 40 and text.isprintable() else "..."
