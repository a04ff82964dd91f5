"""Name resolution: rules and imports become full refs, and each local gets a unique name.

Sugar goes here too: `some x in xs` becomes `x = xs[_]`, and `print` and template strings become
calls of internal built-ins.
"""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.terms import (
    PRINT,
    TEMPLATE_STRING,
    Names,
    extend,
    is_root,
    map_parts,
    map_terms,
    pattern_vars,
)
from regate.rego.analysis.tree import constant_prefix
from regate.rego.errors import COMPILE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import describe, static_path
from regate.rego.values import Value

_STATEMENTS = frozenset({("eq",), ("assign",), ("print",)})  # they only look like calls


class Origin(Enum):
    """How a name entered a scope. The value is the complaint if it is declared again."""

    ARGUMENT = "arg {} redeclared"
    ASSIGNED = "var {} assigned above"
    DECLARED = "var {} declared above"  # by `some x` or `every`
    ITERATED = "var {} declared above "  # by `some x in`
    REFERENCED = "var {} referenced above"


class Declaration(Struct):
    variable: nodes.Var  # under its unique name
    origin: Origin
    used: bool = False


class Scope(Struct):
    """One body. A name that it declares anywhere hides a rule throughout."""

    hidden: set[str]
    declarations: dict[str, Declaration]

    def unused(self, *, strict: bool) -> Iterator[RegoError]:
        for name, declaration in self.declarations.items():
            if declaration.used:
                continue
            location = declaration.variable.location
            if declaration.origin is Origin.DECLARED:
                yield RegoError(COMPILE_ERROR, f"declared var {name} unused", location)
            elif strict and declaration.origin is Origin.ASSIGNED:
                yield RegoError(COMPILE_ERROR, f"assigned var {name} unused", location)


def _declared_in(body: nodes.Body) -> set[str]:
    variables: list[nodes.Var] = []
    for expr in body:
        form = expr.form
        if type(form) is nodes.Unify:
            if form.declares:
                variables += pattern_vars(form.left)
        elif type(form) is nodes.SomeDecl:
            variables += form.names
        elif type(form) is nodes.SomeIn:
            variables += pattern_vars(form.key) if form.key else ()
            variables += pattern_vars(form.value)
    return {variable.name for variable in variables}


class Resolver:
    """Resolves one rule or query. `constants` gives the calls that are known before it runs."""

    def __init__(
        self,
        namespace: Namespace,
        names: Names,
        errors: list[RegoError],
        constants: Mapping[tuple[str, ...], Callable[[], Value]],
        *,
        strict: bool,
    ) -> None:
        self._namespace = namespace
        self._names = names
        self._errors = errors
        self._constants = constants
        self._strict = strict
        self._scopes: list[Scope] = []

    def rule(self, rule: nodes.Rule) -> nodes.Rule:
        arguments = Scope(set(), {})
        self._scopes = [arguments]
        args = rule.args and tuple([self._pattern(arg, Origin.ARGUMENT, {}) for arg in rule.args])
        path: tuple[nodes.Term, ...] = ()
        branches: list[nodes.Branch] = []
        for branch in rule.branches:
            self._enter(branch.body).declarations.update(arguments.declarations)
            body = self._body(branch.body)
            if rule.path and not branches:
                path = map_terms(rule.path[len(constant_prefix(rule.path)) :], self._term)
            branches.append(nodes.Branch(self._term(branch.value), body, branch.location))
            self._leave()
        if self._strict and not rule.default:
            for name, argument in arguments.declarations.items():
                if not argument.used:
                    hint = "use _ (wildcard variable) instead"
                    self._fail(f"unused argument {name}", argument.variable.location, hint)
        return replace(rule, args=args, path=path, branches=tuple(branches))

    def query(self, body: nodes.Body) -> nodes.Body:
        scope = self._enter(body)
        resolved = self._body(body)
        self._errors += scope.unused(strict=False)
        return resolved

    def _enter(self, body: nodes.Body) -> Scope:
        self._scopes.append(scope := Scope(_declared_in(body), {}))
        return scope

    def _leave(self) -> None:
        self._errors += self._scopes.pop().unused(strict=self._strict)

    def _body(self, body: nodes.Body) -> nodes.Body:
        resolved = []
        for expr in body:
            if type(expr.form) is nodes.SomeDecl:
                for variable in expr.form.names:
                    self._declare(variable, Origin.DECLARED)
            else:
                resolved.append(self._expr(expr))
        return tuple(resolved)

    def _expr(self, expr: nodes.Expr) -> nodes.Expr:
        withs = expr.withs and tuple(map(self._with, expr.withs))
        return nodes.Expr(self._form(expr), expr.location, expr.negated, withs)

    def _form(self, expr: nodes.Expr) -> nodes.Form:
        form = expr.form
        if type(form) is nodes.Unify:
            if form.declares:
                return self._assignment(form, expr)
            return nodes.Unify(self._term(form.left), self._term(form.right))
        if type(form) is nodes.Call and form.name not in _STATEMENTS:
            return self._call(form)
        if type(form) is nodes.Ref or type(form) is nodes.Var:
            return self._term(form)
        match form:
            case nodes.Call(name=("eq",), args=(left, right)):
                return nodes.Unify(self._term(left), self._term(right))
            case nodes.Call(name=("assign",), args=(left, right)):
                return self._assignment(nodes.Unify(left, right), expr)
            case nodes.Call(name=("print",)) if not self._namespace.path_of("print"):
                operands = [self._interpolation(nodes.Expr(arg, arg.location)) for arg in form.args]
                return nodes.Call(
                    PRINT, (nodes.ArrayTerm(tuple(operands), form.location),), form.location
                )
            case nodes.SomeIn():
                domain, declared = self._term(form.domain), dict[str, nodes.Var]()
                key = self._pattern(
                    form.key or nodes.Var("_", expr.location), Origin.ITERATED, declared
                )
                value = self._pattern(form.value, Origin.ITERATED, declared)
                return nodes.Unify(value, extend(domain, [key], domain.location), declares=True)
            case nodes.Every():
                domain = self._term(form.domain)
                self._enter(form.body)
                index = form.key and self._declare(form.key, Origin.DECLARED)
                item = self._declare(form.value, Origin.DECLARED)
                body = self._body(form.body)
                self._leave()
                return nodes.Every(index, item, domain, body)
            case nodes.NotBody():
                self._enter(form.body)
                body = self._body(form.body)
                self._leave()
                return nodes.NotBody(body, form.braced)
            case nodes.SomeDecl():
                return nodes.Constant(True, expr.location)
            case _:
                return self._term(form)

    def _assignment(self, form: nodes.Unify, expr: nodes.Expr) -> nodes.Unify:
        right = self._term(form.right)
        if expr.negated:
            self._fail("cannot assign vars inside negated expression", expr.location)
        if type(form.left) is nodes.Var:
            return nodes.Unify(self._declare(form.left, Origin.ASSIGNED), right, True)
        if wrong := _unassignable(form.left):
            hint = "`:=` declares a variable; compare with `==`"
            self._fail(f"cannot assign to {describe(wrong)}", wrong.location, hint)
        return nodes.Unify(self._pattern(form.left, Origin.ASSIGNED, {}), right, declares=True)

    def _pattern(
        self, term: nodes.Term, origin: Origin, declared: dict[str, nodes.Var]
    ) -> nodes.Term:
        """Declares a pattern's variables. Arguments may repeat one, as in `f(x, x)`."""
        match term:
            case nodes.Var():
                known = self._scopes[-1].declarations.get(term.name)
                repeated = origin is Origin.ARGUMENT or (
                    origin is Origin.ITERATED and term.name in declared
                )
                if repeated and known and known.origin is origin:
                    return self._term(term)
                declared[term.name] = term
                return self._declare(term, origin)
            case nodes.ArrayTerm():
                return map_parts(term, lambda item: self._pattern(item, origin, declared))
            case nodes.ObjectTerm():
                keys = {key for key, _ in term.entries}
                return map_parts(
                    term,
                    lambda p: self._term(p) if p in keys else self._pattern(p, origin, declared),
                )
        return self._term(term)

    def _declare(self, variable: nodes.Var, origin: Origin) -> nodes.Var:
        unique = nodes.Var(self._names.unique(variable.name), variable.location)
        if variable.name != "_":
            declarations = self._scopes[-1].declarations
            if earlier := declarations.get(variable.name):
                complaint = earlier.origin.value.strip().format(variable.name)
                self._fail(complaint, variable.location, "give each variable a name of its own")
                return earlier.variable
            declarations[variable.name] = Declaration(unique, origin)
        return unique

    def _term(self, term: nodes.Term) -> nodes.Term:
        if type(term) is nodes.Var:
            return self._variable(term)
        if type(term) is nodes.Call:
            return self._call(term)
        if type(term) is nodes.Constant:
            return term
        if type(term) is nodes.Comprehension:
            self._enter(term.body)
            body = self._body(term.body)
            key, value = term.key and self._term(term.key), self._term(term.value)
            self._leave()
            return nodes.Comprehension(term.kind, key, value, body, term.location)
        if type(term) is nodes.TemplateString:
            parts = [
                self._interpolation(p)
                if isinstance(p, nodes.Expr)
                else nodes.Constant(p, term.location)
                for p in term.parts
            ]
            operand = nodes.ArrayTerm(tuple(parts), term.location)
            return nodes.Call(TEMPLATE_STRING, (operand,), term.location)
        return map_parts(term, self._term)

    def _variable(self, variable: nodes.Var) -> nodes.Term:
        name, location = variable.name, variable.location
        if name == "_":
            return nodes.Var(self._names.unique(name), location)
        hidden = False
        for scope in reversed(self._scopes):
            if declaration := scope.declarations.get(name):
                declaration.used = True
                return nodes.Var(declaration.variable.name, location)
            hidden = hidden or name in scope.hidden
        if not hidden and (path := self._namespace.path_of(name)):
            return _ref(path, location)
        if name not in nodes.ROOTS:
            self._scopes[-1].declarations[name] = Declaration(variable, Origin.REFERENCED)
        return variable

    def _is_declared(self, name: str) -> bool:
        return any(name in scope.declarations for scope in self._scopes)

    def _call(self, call: nodes.Call) -> nodes.Term:
        name = self._namespace.function_name(call.name)
        if call.infix and name is not call.name and not self._namespace.tree.function(name):
            name = call.name
        if not call.args and name in self._constants:
            return nodes.Constant(self._constants[name](), call.location)
        if not call.args and self._namespace.tree.is_complete_rule(name):
            return _ref(name, call.location)  # `f()` means `f`, as `opa fmt` writes `f() := 1` so
        return nodes.Call(name, map_terms(call.args, self._term), call.location, call.infix)

    def _interpolation(self, expr: nodes.Expr) -> nodes.Term:
        value = self._names.temporary(expr.location)
        resolved = self._expr(expr)
        if not isinstance(resolved.form, nodes.Term):
            self._fail("expected a value", expr.location)
            return value
        body = (replace(resolved, form=nodes.Unify(value, resolved.form)),)
        return nodes.Interpolation("set", None, value, body, expr.location)

    def _with(self, modifier: nodes.With) -> nodes.With:
        target = self._function(modifier.target)
        value = self._function(modifier.value) if target else None
        return nodes.With(
            target or self._document(modifier.target),
            value or self._term(modifier.value),
            modifier.location,
        )

    def _document(self, target: nodes.Term) -> nodes.Term:
        """In v0 a local can be called `input` or `data`. After `with`, those are the documents."""
        for root in nodes.ROOTS:
            if is_root(target, root) and self._is_declared(root):
                path = target.path if isinstance(target, nodes.Ref) else ()
                return extend(
                    nodes.Var(root, target.location), map(self._term, path), target.location
                )
        return self._term(target)

    def _function(self, term: nodes.Term) -> nodes.FunctionName | None:
        written = static_path(term)
        if written is None or self._is_declared(written[0]):
            return None
        name = self._namespace.function_name(written)
        arity = self._namespace.arity(name)
        if name in (("eq",), ("print",)) or arity or (arity == 0 and name[0] != "data"):
            return nodes.FunctionName(name, term.location)
        return None

    def _fail(self, message: str, location: Location, hint: str | None = None) -> None:
        self._errors.append(RegoError(COMPILE_ERROR, message, location, hint))


def _ref(path: tuple[str, ...], location: Location) -> nodes.Term:
    return extend(
        nodes.Var(path[0], location), [nodes.Constant(key, location) for key in path[1:]], location
    )


def _unassignable(term: nodes.Term) -> nodes.Term | None:
    if isinstance(term, nodes.ArrayTerm):
        return next(filter(None, map(_unassignable, term.items)), None)
    if isinstance(term, nodes.ObjectTerm):
        return next(filter(None, (_unassignable(value) for _, value in term.entries)), None)
    return None if isinstance(term, nodes.Var) else term
