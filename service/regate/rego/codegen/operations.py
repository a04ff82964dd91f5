"""Python for the steps that neither loop nor hold a body.

Each becomes statements and a test. The usual types are handled inline, and the rest by a call.
"""

import ast
import operator
from collections.abc import Collection, Iterable
from time import monotonic
from typing import Any, NamedTuple

from regate.compat.errors import CompatError
from regate.rego.builtins.sprintf import CONVERTERS, after_long_text
from regate.rego.codegen.inline import inline_form
from regate.rego.codegen.syntax import Syntax
from regate.rego.planning.steps import (
    Apply,
    Build,
    Const,
    Equal,
    Format,
    Holds,
    Invoke,
    Local,
    Lookup,
    Operand,
    Operation,
    Prefix,
    Root,
    Step,
    can_be,
    is_always,
    types_of,
)
from regate.rego.planning.writer import is_name
from regate.rego.runtime import access
from regate.rego.values import NUMBER_TYPES, UNDEFINED, Value, equal, to_key
from regate.rego.values.model import PLAIN_KEY_TYPES

# Stands in for a missing object halfway down a path. Nothing is found in it either.
_EMPTY: dict[str, Any] = {}
_LONGEST_CHAIN = 30
# A shorter text takes no time worth a look at the clock.
_LONG_TEXT = 4096
_CAUGHT = Local("error")


class Code(NamedTuple):
    """Run the statements, then go on only if the test, if any, holds."""

    statements: list[ast.stmt]
    test: ast.expr | None = None


class Operations(Syntax):
    def operation(self, step: Operation) -> Code:
        match step:
            case Lookup():
                return Code([self._lookup(step)], self.is_defined(step.target))
            case Equal():
                return Code([], self.equality(step.left, step.right))
            case Holds(operand=Const(value=value)):
                return Code([], self.constant(value is not False))
            case Holds():
                return Code(
                    [], self.compare(self.load(step.operand), ast.IsNot, self.constant(False))
                )
            case Build():
                return Code([self.assign(step.target, self._collection(step))])
            case Apply():
                return (self._inline(step) if step.inline else None) or self._apply(step)
            case Format():
                return self._format(step)
            case Invoke(function=Const(value=operator.getitem), args=(items, index)):
                return Code(
                    [self.assign(step.target, self.item(self.load(items), self.load(index)))]
                )
            case Invoke():
                result = self.call(self.load(step.function), *map(self.load, step.args))
                test = self.is_defined(step.target) if step.partial else None
                return Code([self.assign(step.target, result)], test)

    def is_only_a_test(self, step: Step) -> bool:
        """Whether its code has no statements."""
        if type(step) is Apply and step.inline and step.is_condition:
            name = step.builtin.name
            return name in ("equal", "neq") or inline_form(name, step.args) is not None
        return type(step) is Equal or type(step) is Holds

    def is_defined(self, local: Local) -> ast.expr:
        return self.compare(self.load(local), ast.IsNot, self.constant(UNDEFINED))

    def type_tests(self, operand: Operand, wanted: Collection[type] | None) -> list[ast.expr]:
        """A test that the operand has one of the types, unless it is known to."""
        known = types_of(operand)
        if wanted is None or (known is not None and known.issubset(wanted)):
            return []
        kind = self.call(type, self.load(operand))
        if len(wanted) == 1:
            return [self.compare(kind, ast.Is, self.constant(*wanted))]
        return [self.compare(kind, ast.In, self.constant(frozenset(wanted)))]

    def key(self, operand: Operand) -> ast.expr:
        if isinstance(operand, Const):
            return self.constant(to_key(operand.value))
        wrapped = self.call(to_key, self.load(operand))
        known = types_of(operand)
        if known is not None and known <= PLAIN_KEY_TYPES:
            return self.load(operand)
        if known is not None and str not in known:
            return wrapped
        return self.choice(self.type_tests(operand, [str]), self.load(operand), wrapped)

    def equality(self, left: Operand, right: Operand) -> ast.expr:
        """Python's `==` is Rego's, except that it takes `true` for 1, at any depth."""
        if isinstance(left, Const):
            left, right = right, left
        if isinstance(right, Const) and (right.value is None or type(right.value) is bool):
            if isinstance(left, Const):
                return self.constant(left.value is right.value)
            return self.compare(self.load(left), ast.Is, self.load(right))
        same = self.compare(self.load(left), ast.Eq, self.load(right))
        first, second = types_of(left), types_of(right)
        are_numbers = first and second and first | second <= NUMBER_TYPES
        if are_numbers or is_always(str, left) or is_always(str, right):
            return same
        if isinstance(right, Const) and type(right.value) in NUMBER_TYPES:
            kind = self.call(type, self.load(left))
            no_boolean = self.compare(kind, ast.IsNot, self.constant(bool))
            return self.all_of([same, no_boolean]) if right.value in (0, 1) else same
        general = self.call(equal, self.load(left), self.load(right))
        if isinstance(right, Const) and not _could_pass_for_a_boolean(right.value):
            return self.choice(self.type_tests(left, [type(right.value)]), same, general)
        return self.choice(self.type_tests(right, [str]), same, general)

    def _lookup(self, step: Lookup) -> ast.stmt:
        if not step.keys:
            return self.assign(step.target, self.load(step.source))
        if is_name(step.keys[0]):
            return self._lookup_names(step)
        source, (key,) = step.source, step.keys
        lookup = access.lookup_stored if step.stored else access.lookup
        general = self.call(lookup, self.load(source), self.load(key))
        is_index = isinstance(key, Const) and type(key.value) is int and key.value >= 0
        if is_index and can_be(list, source):
            in_range = self.compare(self.call(len, self.load(source)), ast.Gt, self.load(key))
            tests = [*self.type_tests(source, [list]), in_range]
            usual = self.item(self.load(source), self.load(key))
        elif is_always(frozenset, source):
            tests = self.type_tests(key, [str])
            is_member = self.compare(self.load(key), ast.In, self.load(source))
            usual = self.choice([is_member], self.load(key), self.constant(UNDEFINED))
        else:
            tests = [*self.type_tests(source, [dict]), *self.type_tests(key, [str])]
            usual = self.method(self.load(source), "get", self.load(key), self.constant(UNDEFINED))
        return self.assign(step.target, self.choice(tests, usual, general))

    def _lookup_names(self, step: Lookup) -> ast.stmt:
        names = [key.value for key in step.keys if isinstance(key, Const)]
        lookup = access.lookup_stored_path if step.stored else access.lookup_path
        general = self.call(lookup, self.load(step.source), self.constant(names))
        if len(names) > _LONGEST_CHAIN or is_always(frozenset, step.source):
            return self.assign(step.target, general)
        if step.prefix:
            chain = self._descend(step.prefix.reached, names[len(step.prefix.names) : -1])
        else:
            chain = self._descend(step.source, names[:-1])
        chain = self.method(chain, "get", self.constant(names[-1]), self.constant(UNDEFINED))
        rescue = self.assign(step.target, general)
        return self.attempt(self.assign(step.target, chain), AttributeError, rescue)

    def follow(self, prefix: Prefix, context: Local) -> ast.stmt:
        """Any fault leaves None, which sends the lookups that run the long way, to meet it."""
        chain = self._descend(Root(context, "input"), prefix.names)
        rescue = self.assign(prefix.reached, self.constant(None))
        return self.attempt(self.assign(prefix.reached, chain), Exception, rescue)

    def _descend(self, source: Operand, names: Iterable[str]) -> ast.expr:
        chain = self.load(source)
        for name in names:
            chain = self.method(chain, "get", self.constant(name), self.constant(_EMPTY))
        return chain

    def _format(self, step: Format) -> Code:
        texts, verbs = step.format
        pieces = [self.constant(texts[0])]
        for arg, verb, text in zip(step.args, verbs, texts[1:], strict=True):
            written = self.call(CONVERTERS[verb], self.load(arg))
            if verb in "vs":
                written = self.choice(self.type_tests(arg, [str]), self.load(arg), written)
            pieces += (ast.FormattedValue(written, -1, **self.at), self.constant(text))
        length = self.call(len, self.load(step.target))
        check = self.call(after_long_text, self.load(step.context), self.load(step.target))
        is_long = self.compare(length, ast.Gt, self.constant(_LONG_TEXT))
        joined = self.assign(step.target, ast.JoinedStr(pieces, **self.at))
        return Code([joined, self.when(is_long, [self.run(check)])])

    def _collection(self, step: Build) -> ast.expr:
        if step.kind is list:
            return self.array([self.load(item) for item in step.items])
        if step.kind is frozenset:
            return self.call(frozenset, self.array([self.key(item) for item in step.items]))
        keys: list[ast.expr | None] = [self.key(key) for key in step.items[::2]]
        return ast.Dict(keys, [self.load(value) for value in step.items[1::2]], **self.at)

    def _apply(self, step: Apply) -> Code:
        if step.builtin.nondeterministic:  # its call site can record and replay it
            call = self.assign(step.target, self._checked_call(step))
        else:
            call = self._direct_call(step)
        test = self.load(step.target) if step.is_condition else self.is_defined(step.target)
        return Code([call, self.clock_check(step.context)], test)

    def _direct_call(self, step: Apply) -> ast.stmt:
        builtin, site = step.builtin, self.load(step.site)
        operands = (step.context, *step.args) if builtin.takes_context else step.args
        if step.prepared:
            usual = self.call(self.load(step.prepared), self.load(operands[-1]))
        else:
            usual = self.call(builtin.function, *map(self.load, operands))
        result = self.choice(
            self._operand_tests(step, builtin.operand_types),
            usual,
            self._checked_call(step),
        )
        caught = ast.Name(self.name_of(_CAUGHT), ast.Load(), **self.at)
        rescue = self.assign(
            step.target, self.method(site, "failed", self.load(step.context), caught)
        )
        return self.attempt(self.assign(step.target, result), CompatError, rescue, caught.id)

    def _inline(self, step: Apply) -> Code | None:
        if step.builtin.name in ("equal", "neq"):
            test = self.equality(*step.args)
            result = test if step.builtin.name == "equal" else self.negation(test)
            return (
                Code([], result) if step.is_condition else Code([self.assign(step.target, result)])
            )
        form = inline_form(step.builtin.name, step.args)
        if form is None:
            return None
        tests = self._operand_tests(step, form.operand_types)
        result = self.choice(tests, form.fill(self, step.args), self._checked_call(step))
        if step.is_condition:
            return Code([], result)  # `UNDEFINED` is falsy
        statements = [self.assign(step.target, result)]
        if form.builds_a_set:
            statements.append(self.clock_check(step.context))
        return Code(statements, self.is_defined(step.target) if tests else None)

    def _operand_tests(
        self, step: Apply, wanted: Collection[Collection[type] | None]
    ) -> list[ast.expr]:
        pairs = zip(step.args, wanted, strict=True)
        return [test for arg, types in pairs for test in self.type_tests(arg, types)]

    def _checked_call(self, step: Apply) -> ast.expr:
        operands = map(self.load, (step.context, *step.args))
        return self.method(self.load(step.site), "call", *operands)

    def clock_check(self, context: Local) -> ast.stmt:
        late = self.compare(
            self.call(monotonic), ast.Gt, self.attribute(self.load(context), "alarm")
        )
        return self.when(late, [self.run(self.method(self.load(context), "check_time"))])


def _could_pass_for_a_boolean(value: Value) -> bool:
    """Or holds what could. A set's booleans are wrapped, so Python tells them apart."""
    if type(value) is dict or type(value) is list:
        return any(map(_could_pass_for_a_boolean, value.values() if type(value) is dict else value))
    return value in (0, 1)
