"""Python for the steps that neither loop nor hold a body.

Each becomes statements and a test. The usual types are handled inline, and the rest by a call.
"""

import ast
from collections.abc import Collection, Iterable
from typing import TypeAlias

from regate.rego import ir
from regate.rego.builtins.sprintf import CONVERTERS
from regate.rego.codegen.inline import inline_form
from regate.rego.codegen.shortcuts import shortcut
from regate.rego.codegen.syntax import EQ, GT, IN, IS, IS_NOT, Syntax
from regate.rego.runtime.indexes import SHORTEST_IN_DECISION
from regate.rego.values import NUMBER_TYPES, Value, to_key
from regate.rego.values.model import PLAIN_KEY_TYPES

_LONGEST_CHAIN = 30
# A shorter text takes no time worth a look at the clock.
_LONG_TEXT = 4096
_GETITEM = ir.Runtime("getitem")
_CANDIDATES = ir.Runtime("candidates_in_decision")
_VALUE_LISTINGS = (ir.Runtime("values_of"), ir.Runtime("unordered_values_of"))
_CAUGHT = ir.Local("error")

# Run the statements, then go on only if the test, if any, holds.
Code: TypeAlias = tuple[list[ast.stmt], ast.expr | None]


class Operations(Syntax):
    def operation(self, step: ir.Operation) -> Code:
        if type(step) is ir.Lookup:
            return [self._lookup(step)], self.is_defined(step.target)
        if type(step) is ir.Invoke:
            return self._invoke(step)
        if type(step) is ir.Apply:
            return (self._inline(step) if step.inline else None) or self._apply(step)
        if type(step) is ir.Equal:
            return [], self.equality(step.left, step.right)
        if type(step) is ir.Build:
            return [self.assign(step.target, self._collection(step))], None
        if type(step) is ir.Format:
            return self._format(step)
        if type(step.operand) is ir.Const:
            return [], self.constant(step.operand.value is not False)
        return [], self.compare(self.load(step.operand), IS_NOT, self.constant(False))

    def _invoke(self, step: ir.Invoke) -> Code:
        args = map(self.load, step.args)
        if step.function == _GETITEM:
            result = self.item(*args)
        else:
            result = self.call(self.load(step.function), *args)
        if step.function == _CANDIDATES and step.args[2] in _VALUE_LISTINGS:
            source = step.args[3]  # most often a short array, which is its own list of candidates
            length = self.call("len", self.load(source))
            is_short = self.compare(self.constant(SHORTEST_IN_DECISION), GT, length)
            tests = [*self.type_tests(source, [list]), is_short]
            result = self.choice(tests, self.load(source), result)
        test = self.is_defined(step.target) if step.partial else None
        return [self.assign(step.target, result)], test

    def is_only_a_test(self, step: ir.Step) -> bool:
        """Whether its code has no statements."""
        if type(step) is ir.Apply and step.inline and step.is_condition:
            name = step.builtin.name
            return name in ("equal", "neq") or inline_form(name, step.args) is not None
        return type(step) is ir.Equal or type(step) is ir.Holds

    def is_defined(self, local: ir.Local) -> ast.expr:
        return self.compare(self.load(local), IS_NOT, self.runtime("UNDEFINED"))

    def type_tests(self, operand: ir.Operand, wanted: Collection[type] | None) -> list[ast.expr]:
        """A test that the operand has one of the types, unless it is known to."""
        known = ir.types_of(operand)
        if wanted is None or (known is not None and known.issubset(wanted)):
            return []
        kind = self.call("type", self.load(operand))
        if len(wanted) == 1:
            return [self.compare(kind, IS, self.runtime(next(iter(wanted)).__name__))]
        return [self.compare(kind, IN, self.constant(frozenset(wanted)))]

    def key(self, operand: ir.Operand) -> ast.expr:
        if type(operand) is ir.Const:
            return self.constant(to_key(operand.value))
        known = ir.types_of(operand)
        if known is not None and known <= PLAIN_KEY_TYPES:
            return self.load(operand)
        wrapped = self.call("to_key", self.load(operand))
        if known is not None and str not in known:
            return wrapped
        return self.choice(self.type_tests(operand, [str]), self.load(operand), wrapped)

    def equality(self, left: ir.Operand, right: ir.Operand) -> ast.expr:
        """Python's `==` is Rego's, except that it takes `true` for 1, at any depth."""
        if type(left) is ir.Const:
            left, right = right, left
        if type(right) is ir.Const and (right.value is None or type(right.value) is bool):
            if type(left) is ir.Const:
                return self.constant(left.value is right.value)
            return self.compare(self.load(left), IS, self.load(right))
        same = self.compare(self.load(left), EQ, self.load(right))
        first, second = ir.types_of(left), ir.types_of(right)
        are_numbers = first and second and first | second <= NUMBER_TYPES
        if are_numbers or ir.is_always(str, left) or ir.is_always(str, right):
            return same
        if type(right) is ir.Const and type(right.value) in NUMBER_TYPES:
            kind = self.call("type", self.load(left))
            no_boolean = self.compare(kind, IS_NOT, self.runtime("bool"))
            return self.all_of([same, no_boolean]) if right.value in (0, 1) else same
        general = self.call("equal", self.load(left), self.load(right))
        if type(right) is ir.Const and not _could_pass_for_a_boolean(right.value):
            return self.choice(self.type_tests(left, [type(right.value)]), same, general)
        return self.choice(self.type_tests(right, [str]), same, general)

    def _lookup(self, step: ir.Lookup) -> ast.stmt:
        if not step.keys:
            return self.assign(step.target, self.load(step.source))
        if ir.is_name(step.keys[0]):
            return self._lookup_names(step)
        source, (key,) = step.source, step.keys
        lookup = "lookup_stored" if step.stored else "lookup"
        general = self.call(lookup, self.load(source), self.load(key))
        is_index = type(key) is ir.Const and type(key.value) is int and key.value >= 0
        if is_index and ir.can_be(list, source):
            in_range = self.compare(self.call("len", self.load(source)), GT, self.load(key))
            tests = [*self.type_tests(source, [list]), in_range]
            usual = self.item(self.load(source), self.load(key))
        elif ir.is_always(frozenset, source):
            tests = self.type_tests(key, [str])
            is_member = self.compare(self.load(key), IN, self.load(source))
            usual = self.choice([is_member], self.load(key), self.runtime("UNDEFINED"))
        else:
            tests = [*self.type_tests(source, [dict]), *self.type_tests(key, [str])]
            usual = self.method(self.load(source), "get", self.load(key), self.runtime("UNDEFINED"))
        return self.assign(step.target, self.choice(tests, usual, general))

    def _lookup_names(self, step: ir.Lookup) -> ast.stmt:
        names = [key.value for key in step.keys if type(key) is ir.Const]
        lookup = "lookup_stored_path" if step.stored else "lookup_path"
        general = self.call(lookup, self.load(step.source), self.constant(names))
        if len(names) > _LONGEST_CHAIN or ir.is_always(frozenset, step.source):
            return self.assign(step.target, general)
        if step.prefix:
            chain = self._descend(step.prefix.reached, names[len(step.prefix.names) : -1])
        else:
            chain = self._descend(step.source, names[:-1])
        chain = self.method(chain, "get", self.constant(names[-1]), self.runtime("UNDEFINED"))
        rescue = self.assign(step.target, general)
        return self.attempt(self.assign(step.target, chain), "AttributeError", rescue)

    def follow(self, prefix: ir.Prefix, context: ir.Local) -> ast.stmt:
        """Any fault leaves None, which sends the lookups that run the long way, to meet it."""
        chain = self._descend(ir.Root(context, "input"), prefix.names)
        rescue = self.assign(prefix.reached, self.constant(None))
        return self.attempt(self.assign(prefix.reached, chain), "Exception", rescue)

    def _descend(self, source: ir.Operand, names: Iterable[str]) -> ast.expr:
        chain = self.load(source)
        for name in names:
            chain = self.method(chain, "get", self.constant(name), self.runtime("EMPTY"))
        return chain

    def _format(self, step: ir.Format) -> Code:
        texts, verbs = step.texts, step.verbs
        pieces = [self.constant(texts[0])]
        for arg, verb, text in zip(step.args, verbs, texts[1:], strict=True):
            written = self.call(CONVERTERS[verb].__name__, self.load(arg))
            if verb in "vs":
                written = self.choice(self.type_tests(arg, [str]), self.load(arg), written)
            pieces += (ast.FormattedValue(written, -1, **self.at), self.constant(text))
        length = self.call("len", self.load(step.target))
        check = self.call("after_long_text", self.load(step.context), self.load(step.target))
        is_long = self.compare(length, GT, self.constant(_LONG_TEXT))
        joined = self.assign(step.target, ast.JoinedStr(pieces, **self.at))
        return [joined, self.when(is_long, [self.run(check)])], None

    def _collection(self, step: ir.Build) -> ast.expr:
        if step.kind is list:
            return self.array([self.load(item) for item in step.items])
        if step.kind is frozenset:
            return self.call("frozenset", self.array([self.key(item) for item in step.items]))
        keys: list[ast.expr | None] = [self.key(key) for key in step.items[::2]]
        return ast.Dict(keys, [self.load(value) for value in step.items[1::2]], **self.at)

    def _apply(self, step: ir.Apply) -> Code:
        if step.builtin.nondeterministic:  # its call site can record and replay it
            call = self.assign(step.target, self._checked_call(step))
        else:
            call = self._direct_call(step)
        test = self.load(step.target) if step.is_condition else self.is_defined(step.target)
        statements = [call, self.clock_check(step.context)]
        if step.inline and (short := shortcut(self, step)):
            applies = self.all_of([*self.type_tests(step.args[0], [str]), *short[0]])
            statements = [self.when(applies, [self.assign(step.target, short[1])], statements)]
        return statements, test

    def _direct_call(self, step: ir.Apply) -> ast.stmt:
        builtin, site = step.builtin, self.load(step.site)
        operands = (step.context, *step.args) if builtin.takes_context else step.args
        if step.prepared:
            usual = self.call(self.load(step.prepared), self.load(operands[-1]))
        else:
            function = self.constant(ir.BuiltinLink(builtin.name, "function"))
            usual = self.call(function, *map(self.load, operands))
        tests = self._operand_tests(step, builtin.operand_types)
        result = self.choice(tests, usual, self._checked_call(step)) if tests else usual
        caught = self.load(_CAUGHT)
        rescue = self.assign(
            step.target, self.method(site, "failed", self.load(step.context), caught)
        )
        return self.attempt(
            self.assign(step.target, result), "CompatError", rescue, self.name_of(_CAUGHT)
        )

    def _inline(self, step: ir.Apply) -> Code | None:
        if step.builtin.name in ("equal", "neq"):
            test = self.equality(*step.args)
            result = test if step.builtin.name == "equal" else self.negation(test)
            return ([], result) if step.is_condition else ([self.assign(step.target, result)], None)
        form = inline_form(step.builtin.name, step.args)
        if form is None:
            return None
        tests = self._operand_tests(step, form.operand_types)
        result = form.fill(self, step.args)
        result = self.choice(tests, result, self._checked_call(step)) if tests else result
        if step.is_condition:
            return [], result  # `UNDEFINED` is falsy
        statements = [self.assign(step.target, result)]
        if form.builds_a_set:
            statements.append(self.clock_check(step.context))
        return statements, self.is_defined(step.target) if tests else None

    def _operand_tests(
        self, step: ir.Apply, wanted: Collection[Collection[type] | None]
    ) -> list[ast.expr]:
        pairs = zip(step.args, wanted, strict=True)
        return [test for arg, types in pairs for test in self.type_tests(arg, types)]

    def _checked_call(self, step: ir.Apply) -> ast.expr:
        operands = map(self.load, (step.context, *step.args))
        return self.method(self.load(step.site), "call", *operands)

    def clock_check(self, context: ir.Local) -> ast.stmt:
        late = self.compare(self.call("monotonic"), GT, self.attribute(self.load(context), "alarm"))
        return self.when(late, [self.run(self.method(self.load(context), "check_time"))])


def _could_pass_for_a_boolean(value: Value) -> bool:
    """Or holds what could. A set's booleans are wrapped, so Python tells them apart."""
    if type(value) is dict or type(value) is list:
        return any(map(_could_pass_for_a_boolean, value.values() if type(value) is dict else value))
    return value in (0, 1)
