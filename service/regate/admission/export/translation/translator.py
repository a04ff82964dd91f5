"""A residual's formulas, terms and generators as CEL.

A formula becomes a test that is true or false, and never an error for a field that is missing.
"""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from regate.admission.export.translation import lists, units
from regate.admission.export.translation.expressions import (
    FALSE,
    NO_ITEMS,
    NO_TEXT,
    TRUE,
    Expr,
    added,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    exists,
    guarded,
    let,
    list_of,
    loop,
    negation,
    operator,
    refused,
    scalar,
    unused_name,
    variable,
)
from regate.admission.export.translation.formats import formatted
from regate.admission.export.translation.functions import FUNCTIONS
from regate.admission.export.translation.generators import (
    cases_of,
    gives_one_at_most,
    grouped,
    yields_of,
)
from regate.admission.export.translation.numbers import MIRRORED, by_excess, scaled_comparison
from regate.admission.export.translation.operands import (
    JSON,
    KEYWORDS,
    UNSEEN,
    Operand,
    array_of,
    constant,
    fields_of,
    item_of,
    object_of,
    one_of,
    typed,
    unavailable,
)
from regate.admission.export.translation.rego import call_builtin
from regate.admission.export.translation.review import review_part
from regate.admission.export.translation.strings import recased_for_ascii
from regate.rego.location import NOWHERE, Location
from regate.rego.partial.atoms import MEMBER
from regate.rego.partial.formulas import note_defined
from regate.rego.partial.residual import (
    DATA,
    INPUT,
    And,
    Call,
    Collection,
    Comprehension,
    Constant,
    Defined,
    Each,
    Equal,
    Exists,
    ForAll,
    Formula,
    Generator,
    Holds,
    Not,
    Or,
    Ref,
    Term,
    Use,
    Variable,
    When,
    Yield,
)
from regate.rego.partial.variables import free_variables
from regate.rego.values import UNDEFINED, Value, order_key, type_name
from regate.rego.values.json_text import json_text

_RESERVED = KEYWORDS.union(
    "authorizer bool bytes cidr double duration dyn format int ip list map namespaceObject "  # noqa: SIM905
    "null_type object oldObject optional optional_type params request sets string strings "
    "timestamp type uint variables "
    # CEL takes `net.IP` for the name of a type, even if there is a variable `net`.
    "apiserver google kubernetes net".split()
)
_COMPARISONS = frozenset({"equal", "neq", MEMBER, *MIRRORED})
# These can be asked of a Namespace, of which CEL is not shown all.
_OF_A_PART = frozenset({"object.get", "type_name", *(f"is_{name}" for name in (*JSON, "set"))})
_INVENTORY = "it reads the inventory, which the API server does not have"
_PAIR, _PAIRS = variable("_pair"), variable("_pairs")


class Translator:
    """For the inside of one loop, or for what is outside all loops."""

    def __init__(
        self,
        is_typed: bool,
        note: Callable[[Expr, Location, str], None],
        bound: Mapping[Variable, Operand] = {},
        names: frozenset[str] = _RESERVED,
    ) -> None:
        self._is_typed = is_typed  # whether every object is of a built-in kind
        self._note = note  # is told where an expression comes from, or what to call it
        self._bound, self._names = bound, names
        # These hold the nodes too, as the identity of a large constant lasts only as it does.
        self._formulas: dict[Hashable, tuple[Expr, Formula]] = {}
        self._terms: dict[Hashable, tuple[Operand, Term]] = {}
        self._loops: dict[Hashable, tuple[Operand, Expr, list[Expr], Translator]] = {}

    def formula(self, formula: Formula) -> Expr:
        if (done := self._formulas.get(formula.identity)) is None:
            self._formulas[formula.identity] = done = self._formula(formula), formula
            self._note(done[0], _location(formula), "")
        return done[0]

    def _formula(self, formula: Formula) -> Expr:
        match formula:
            case And(parts):
                return all_of(*map(self.formula, parts))
            case Or(parts):
                return any_of(*map(self.formula, parts))
            case Not(part):
                return negation(self.formula(part))
            case Defined(term, at):
                return self._as_shown(term, at).defined
            case Holds(term, at):
                found = self._as_shown(term, at)
                if found.is_always("boolean"):
                    return all_of(found.defined, found.value)
                is_set = operator(found.value, "!=", FALSE) if "boolean" in found.types else TRUE
                return all_of(found.defined, is_set)
            case Equal(left, right, at):
                found = self._call("equal", (left, right), at)
                is_index = self.term(left, at).as_index()[0] if formula.as_index else TRUE
                return all_of(found.defined, is_index, found.value)
            case Exists():
                _, domain, variables, inner = self.enter(formula, [formula.body])
                return exists(domain, variables, inner.formula(formula.body))
            case ForAll():
                source, domain, variables, inner = self.enter(formula, [formula.body])
                fails = exists(domain, variables, negation(inner.formula(formula.body)))
                is_collection = source.has_type("array", "object", "set")
                return all_of(source.defined, is_collection, negation(fails))

    def enter(
        self, node: Exists | ForAll | Each, body: Sequence[Formula | Generator]
    ) -> tuple[Operand, Expr, list[Expr], "Translator"]:
        """A loop's domain, its entries, the variables for those, and the translator of its body."""
        only_key = None if type(node) is ForAll else _only_key(node.key, body)
        entry = node.key, node.domain, node.key in free_variables(body), only_key
        if entry not in self._loops:
            self._loops[entry] = self._enter(node, *entry[2:])
        return self._loops[entry]

    def _enter(
        self, node: Exists | ForAll | Each, is_keyed: bool, only_key: str | None
    ) -> tuple[Operand, Expr, list[Expr], "Translator"]:
        at, source = node.location, self.term(node.domain, node.location)
        stem = (
            node.value.name if re.fullmatch(r"[A-Za-z]\w*", node.value.name, re.ASCII) else "item"
        )
        name = unused_name(stem, self._names)
        key_name = unused_name(f"{name}_key", self._names)
        value = Operand(variable(name), JSON, at, may_be_list=is_keyed or source.may_be_list)
        if source.holds_strings:
            value = typed("string", variable(name), at)
        key = Operand(variable(key_name), frozenset({"string", "number"}), at, is_integer=True)
        if source.is_always("set"):
            key, is_keyed = value, False
        entries = source.members if source.members and not is_keyed else source.value
        has_entries = all_of(source.defined, source.has_type("array", "object", "set"))
        if len(source.types) == 1 or has_entries == FALSE:
            entries = dyn(guarded(has_entries, entries, NO_ITEMS))
        else:
            entries = guarded(has_entries, entries, NO_ITEMS)
        if only_key is not None and "object" in source.types:
            found = fields_of(source, [only_key], at, is_typed=False)
            key, value = constant(only_key, at), Operand(variable(name), JSON, at)
            entries = dyn(guarded(found.defined, lists.one(found.value), NO_ITEMS))
            self._note(entries, at, only_key)
        elif type(node.domain) is Ref and type(last := node.domain.path[-1]) is Constant:
            self._note(entries, at, str(last.value))
        if entries.refusal:
            key = value = unavailable(*entries.refusal)
        bound = {**self._bound, node.key: key, node.value: value}
        inner = Translator(self._is_typed, self._note, bound, self._names | {name, key_name})
        return source, entries, [variable(key_name), variable(name)], inner

    def reaches(self, generators: Sequence[Generator]) -> Expr:
        """Whether they give any value."""
        ways = []
        for each in generators:
            if type(each) is Each:
                _, domain, variables, inner = self.enter(each, each.then)
                ways.append(exists(domain, variables, inner.reaches(each.then)))
            elif type(each) is When:
                ways.append(all_of(self.condition(each), self.reaches(each.then)))
            else:
                return TRUE
        return any_of(*ways)

    def condition(self, when: When) -> Expr:
        """A loop over what is undefined does nothing, and so needs no test of that."""
        parts = when.condition.parts if type(when.condition) is And else (when.condition,)
        needed: set[Hashable] = set()
        if all(type(each) is Each for each in when.then):
            needed = set.intersection(*map(_defined_for, when.then))
        kept = (p for p in parts if type(p) is not Defined or p.term.identity not in needed)
        return all_of(*map(self.formula, kept))

    def term(self, term: Term, at: Location) -> Operand:
        found = self._as_shown(term, at)
        return unavailable(UNSEEN, at) if found.unseen else found

    def _as_shown(self, term: Term, at: Location) -> Operand:
        """For a use that cannot tell whether the value has its `unseen` parts, or looks at that."""
        # The identity of [1.0] is that of [1], and each use of a constant has a line of its own.
        if type(term) is Constant or (done := self._terms.get(term.identity)) is None:
            self._terms[term.identity] = done = self._term(term, at), term
            self._note(done[0].value, done[0].at, "")
        return done[0]

    def _term(self, term: Term, at: Location) -> Operand:
        match term:
            case Constant(value):
                return constant(value, at)
            case Variable():
                return self._bound.get(term) or unavailable(f"it reads all of {term.name}", at)
            case Ref():
                return self._ref(term, term.location if term.location.file else at)
            case Call(name, args, at):
                return self._call(name, args, at)
            case Collection(kind, parts, at):
                items = [self.term(part, at) for part in parts]
                if kind == "object":
                    return object_of(list(zip(items[::2], items[1::2], strict=True)), at)
                made = array_of(items, at)
                as_set = lists.set_of(made.value, at, holds_strings=made.holds_strings)
                return made if kind == "array" else replace(as_set, defined=made.defined)
            case Comprehension():
                return self._comprehension(term, term.location if term.location.file else at)
            case Use():
                raise AssertionError("every rule is inlined")

    def _ref(self, ref: Ref, at: Location) -> Operand:
        path, keys = list(ref.path), list(map(_known, ref.path))
        if ref.head is DATA:
            return unavailable(_INVENTORY, at)
        if ref.head is INPUT:
            found, used = review_part(keys[1:], at)
            path = path[1 + used :]
        elif type(ref.head) is Comprehension and ref.head.kind == "array" and _is_zero(keys[0]):
            found, path = self._first(ref.head), path[1:]
        else:
            found = self._as_shown(ref.head, at)
        while path:
            names: list[Any] = [*takewhile(lambda key: type(key) is str, keys[-len(path) :])]
            if names and not found.is_always("set"):
                found = fields_of(found, names, at, is_typed=self._is_typed)
                path = path[len(names) :]
            else:
                found = item_of(found, self.term(path.pop(0), at), at)
        return found

    def _call(self, name: str, args: Sequence[Term], at: Location) -> Operand:
        if name == "internal.template_string" and type(parts := args[0]) is Collection:
            texts = [self._interpolated(part, at) for part in parts.items]
            defined = all_of(*(each.defined for each in texts))
            return typed("string", added([each.value for each in texts], NO_TEXT), at, defined)
        if name not in FUNCTIONS:
            return unavailable(f"CEL has no equivalent of `{name}`", at)
        operands = self._operands(name, args, at)
        if name in ("equal", "neq", MEMBER) and _is_ascii(operands[1].known):
            match args[0]:
                case Call("lower" | "upper" as case, (source,)):
                    text = recased_for_ascii(case, self.term(source, at))
                    operands[0] = replace(operands[0], value=text)
        made = self._get(at, *operands) if name == "object.get" else FUNCTIONS[name](at, *operands)
        if name in ("equal", "neq", *MIRRORED) and (test := self._scaled(name, *args, at=at)):
            made = replace(made, value=test)
        return replace(made, defined=all_of(*(each.defined for each in operands), made.defined))

    def _operands(self, name: str, args: Sequence[Term], at: Location) -> list[Operand]:
        known = list(map(_known, args))
        is_null_test = name in ("equal", "neq") and any(each is None for each in known)
        translate = self._as_shown if is_null_test or name in _OF_A_PART else self.term
        operands = []
        for arg in args:
            if type(arg) is Constant and name in _COMPARISONS:
                operands.append(constant(arg.value, at, is_compared=True))
                self._note(operands[-1].value, at, "")
            else:
                operands.append(translate(arg, at))
        return operands

    def _interpolated(self, part: Term, at: Location) -> Operand:
        """A part of a template string: text, or the set of an expression's values."""
        if type(part) is Constant:
            return constant(call_builtin("internal.template_string", [part.value]), at)
        if type(part) is Collection and part.kind == "set" and len(part.items) == 1:
            value = self.term(part.items[0], at)
            return typed("string", formatted("%v", value, at), at, value.defined)
        if type(part) is Comprehension and gives_one_at_most(part.generators):
            found = self.term(Ref(replace(part, kind="array"), (Constant(0),), at), at)
            text = choice(found.defined, formatted("%v", found, at), scalar("<undefined>"))
            return typed("string", text, at)
        return unavailable("an expression in this template string could have several values", at)

    def _get(self, at: Location, source: Operand, key: Operand, default: Operand) -> Operand:
        """`object.get`, more briefly if its key is a name."""
        if type(key.known) is not str:
            return FUNCTIONS["object.get"](at, source, key, default)
        holder = replace(typed("object", source.as_type("object"), at), unseen=source.unseen)
        found = fields_of(holder, [key.known], at, is_typed=True)
        made = one_of(found.defined, found, default)
        return replace(made, defined=source.has_type("object"), known=UNDEFINED)

    def _scaled(self, name: str, left: Term, right: Term, *, at: Location) -> Expr | None:
        """A comparison of a constant with a number that may be a fraction, times constants."""
        if type(left) is Constant:
            name, left, right = MIRRORED.get(name, name), right, left
        if type(right) is not Constant or type_name(right.value) != "number":
            return None
        bound = right.value
        if type(left) is Call and (parser := left.name) in units.UNITS:
            text = self.term(left.args[0], at)
            return by_excess(name, lambda each: units.exceeds(parser, text, each, bound))
        steps: list[tuple[str, Value]] = []
        while type(left) is Call and left.name in ("mul", "div"):
            is_swapped = left.name == "mul" and type(left.args[0]) is Constant
            inner, factor = reversed(left.args) if is_swapped else left.args
            if not (type(factor) is Constant and _is_positive(factor.value)):
                return None
            steps.insert(0, (left.name, factor.value))
            left = inner
        if type(left) is Call and left.name == "to_number":
            left = left.args[0]
        elif not steps:
            return None
        source = self.term(left, at)
        return by_excess(name, lambda each: scaled_comparison(each, source, steps, bound))

    def _first(self, values: Comprehension) -> Operand:
        """The first item of an array, which is how partial evaluation writes a choice."""
        at, is_there = values.location, self.reaches(values.generators)
        if cases := cases_of(values.generators):
            found = self._as_shown(cases[-1][1], at)
            for conditions, value in reversed(cases[:-1]):
                test = all_of(*map(self.formula, conditions))
                found = one_of(test, self._as_shown(value, at), found)
            return replace(found, defined=is_there, known=UNDEFINED, items=None)
        first = code("$[?0].orValue(dyn(null))", dyn(self._items(values.generators, at, "first")))
        types = JSON | {"set"} if first.refusal else JSON
        return Operand(first, types, at, is_there, may_be_list=True)

    def _comprehension(self, values: Comprehension, at: Location) -> Operand:
        generators = values.generators
        if values.kind == "object":
            return typed("object", refused("CEL cannot build this object", at), at)
        leaves = yields_of(generators)
        are_strings = all(_is_string(each.value) for each in leaves)
        if values.kind == "set" and all(type(each.value) is Constant for each in leaves):
            return self._subset(generators, are_strings, at)
        members = self._items(generators, at, "members" if values.kind == "set" else "any")
        if values.kind == "set":
            return lists.set_of(members, at, holds_strings=are_strings)
        made = typed("array", self._items(generators, at, "all"), at)
        return replace(made, members=members, holds_strings=are_strings)

    def _subset(self, generators: Sequence[Generator], are_strings: bool, at: Location) -> Operand:
        """A set of constants, whose order is known."""
        groups = grouped(generators, lambda leaf: order_key(_known(leaf.value)))
        parts = []
        for _, group in sorted(groups.items()):
            member = lists.one(self.term(yields_of(group)[0].value, at).as_dyn())
            parts.append(choice(self.reaches(group), member, NO_ITEMS))
        return replace(typed("set", added(parts, NO_ITEMS), at), holds_strings=are_strings)

    def _items(self, generators: Sequence[Generator], at: Location, wanted: str) -> Expr:
        """A list of `all` their values in order, of them in `any` order, or with the `first`.

        Among the `members` of a set, a value may also come more often than they give it.
        """
        parts = []
        for each in generators:
            if type(each) is Yield:
                parts.append(lists.one(self.term(each.value, at).as_dyn()))
            elif type(each) is When:
                then = self._items(each.then, at, wanted)
                parts.append(choice(self.condition(each), then, NO_ITEMS))
            elif type(each) is Each:
                parts.append(self._items_of_loop(each, at, wanted))
        return added(parts, NO_ITEMS)

    def _items_of_loop(self, each: Each, at: Location, wanted: str) -> Expr:
        source, domain, variables, inner = self.enter(each, each.then)
        body = inner._items(each.then, at, wanted)
        is_single = wanted == "first" or gives_one_at_most(each.then)
        if wanted == "any" and source.is_always("set") and source.members:
            nested = loop("transformList", lists.distinct(domain), variables, body)
        elif wanted in ("any", "members"):
            nested = loop("transformList", domain, variables, body)
        elif not is_single:
            return refused("CEL cannot keep the order of nested loops", at)
        elif source.is_always("array") or source.is_always("set"):
            in_order = dyn(guarded(source.defined, source.value, NO_ITEMS))
            nested = loop("transformList", in_order, variables, body)
        else:
            # CEL goes through an object in no fixed order.
            pairs = loop(
                "transformList", domain, variables, list_of([dyn(variables[0]), dyn(body)])
            )
            by_key = lists.ordered(_PAIRS, lambda pair: code("$[0]", pair))
            in_order = let(_PAIRS, pairs, choice(source.has_type("object"), by_key, dyn(_PAIRS)))
            nested = loop("map", in_order, [_PAIR], code("$[1]", _PAIR))
        return lists.only_items(nested) if is_single else lists.flattened(nested)


def _is_zero(key: Value) -> bool:
    return type(key) is int and key == 0


def _only_key(key: Variable, body: Sequence[Formula | Generator]) -> str | None:
    """The name that a loop's key must be, as in `labels[key]; key == "team"`."""
    test = body[0].condition if type(body[0]) is When else body[0]
    for part in (test.parts if type(test) is And else (test,)) if len(body) == 1 else ():
        if type(part) is Equal and part.left is key and type(name := _known(part.right)) is str:
            return name
    return None


def _defined_for(loop: Any) -> set[Hashable]:
    note_defined(loop.domain, found := set[Hashable]())
    return found


def _location(formula: Formula) -> Location:
    if isinstance(formula, And | Or):
        return _location(formula.parts[0]) if formula.parts else NOWHERE
    return formula.location


def _known(term: Term) -> Value:
    return term.value if type(term) is Constant else UNDEFINED


def _is_string(term: Term) -> bool:
    return type(_known(term)) is str or (type(term) is Call and term.types == frozenset({"string"}))


def _is_positive(value: Value) -> bool:
    return type_name(value) == "number" and float(json_text(value)) > 0


def _is_ascii(value: Value) -> bool:
    texts = value if type(value) in (list, frozenset) else [value]
    return all(type(each) is str and each.isascii() for each in texts)
