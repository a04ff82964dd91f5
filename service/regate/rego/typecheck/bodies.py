"""Checks the expressions of a flat, safely ordered body, and infers the types of its variables.

A variable takes its type from its first use. For a function's argument that may be a call, so
`f(x) if upper(x)` takes only strings.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TypeGuard

from regate.rego.analysis.terms import COLLECTIONS, PRINT, component_pairs, scan, written_name
from regate.rego.analysis.tree import step_text
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node
from regate.rego.typecheck.documents import DocumentTypes
from regate.rego.typecheck.types import (
    ANY,
    ANY_OBJECT,
    Record,
    Type,
    array_of,
    choices,
    element_type,
    key_type,
    object_of,
    overlap,
    record_of,
    select,
    set_of,
    tuple_of,
    type_of_value,
    union,
)
from regate.rego.values import COLLECTION_TYPES, from_key, rego_text, to_key

_KEYS_SHOWN = 30


class Variables:
    def __init__(self, outer: "Variables | None" = None) -> None:
        """What a closure learns about the variables of `outer` stays inside it."""
        self._types: dict[str, Type] = outer._types.copy() if outer else {}

    @classmethod
    def of_roots(cls, roots: Mapping[str, Type]) -> "Variables":
        """With the types that are declared for `input` or `data`."""
        variables = cls()
        variables._types.update(roots)
        return variables

    def is_typed(self, term: nodes.Term) -> bool:
        if type(term) is nodes.Var:
            return term.name in self._types or term.name in nodes.ROOTS
        return isinstance(term, nodes.Constant) or all(map(self.is_typed, scan([term])[0]))

    def type_of(self, term: nodes.Term, *, as_pattern: bool = False) -> Type:
        """Where OPA matches a term against a type, it overlooks what is under a computed key."""
        if type(term) is nodes.Var:
            return self._types.get(term.name, ANY)
        if isinstance(term, nodes.Constant):
            return type_of_value(term.value)
        part = partial(self.type_of, as_pattern=True) if as_pattern else self.type_of
        match term:
            case nodes.ArrayTerm():
                return tuple_of(map(part, term.items))
            case nodes.SetTerm():
                return set_of(*map(part, term.items))
            case nodes.ObjectTerm():
                fields = {
                    to_key(key.value): part(value)
                    for key, value in term.entries
                    if isinstance(key, nodes.Constant)
                }
                if len(fields) == len(term.entries):
                    return record_of(fields)
                keys, values = (union(map(part, side)) for side in zip(*term.entries, strict=True))
                return ANY_OBJECT if as_pattern else object_of(keys, values)
        return ANY

    def match(self, term: nodes.Term, expected: Type) -> bool:
        """Whether the term can be of that type. Either way, each of its variables has one after."""
        if type(term) is nodes.Var:
            if known := self._types.get(term.name):
                return overlap(known, expected)
            if term.name not in nodes.ROOTS:
                self._types[term.name] = expected
            return True
        fits = expected is ANY or overlap(self.type_of(term, as_pattern=True), expected)
        self._absorb(term, expected if fits else ANY)
        return fits

    def _absorb(self, term: nodes.Term, expected: Type) -> None:
        match term:
            case nodes.Constant():
                pass
            case nodes.Var() if term.name not in nodes.ROOTS:
                # OPA widens a variable inside a collection: after `count([x])`, x may be anything.
                known = self._types.get(term.name)
                self._types[term.name] = union([known, expected]) if known else expected
            case nodes.ArrayTerm():
                for index, item in enumerate(term.items):
                    self._absorb(item, select(expected, index) or ANY)
            case nodes.SetTerm():
                for item in term.items:
                    self._absorb(item, element_type(expected) or ANY)
            case nodes.ObjectTerm():
                for key, value in term.entries:
                    self._absorb(key, ANY)
                    found = select(expected, key.value) if isinstance(key, nodes.Constant) else None
                    self._absorb(value, found or ANY)

    def settle(self, roots: Iterable[Node]) -> None:
        """Give `any` to those variables of the nodes that have no type yet."""
        for variable in scan(roots)[0]:
            self._types.setdefault(variable.name, ANY)

    def forget(self, roots: Iterable[Node]) -> None:
        """Give `any` to all variables of the nodes."""
        for variable in scan(roots)[0]:
            self._types[variable.name] = ANY


class BodyChecker:
    def __init__(
        self, documents: DocumentTypes, variables: Variables, errors: list[RegoError]
    ) -> None:
        self._documents = documents
        self._variables = variables
        self._errors = errors

    def check(self, body: nodes.Body) -> None:
        for expr in body:
            form = expr.form
            if type(form) is nodes.Unify:
                self._unify(form, expr.location)
            elif type(form) is nodes.Every or type(form) is nodes.NotBody:
                self._check_lightly(expr)
            else:
                self._computed(form)
            if expr.withs:
                self._variables.settle([modifier.value for modifier in expr.withs])

    def _check_lightly(self, expr: nodes.Expr) -> None:
        """Inside `every` and a `not` body, OPA checks only refs and comprehensions."""
        form = expr.form
        self._variables.settle([expr])
        if isinstance(form, nodes.Every | nodes.NotBody):
            for inner in form.body:
                self._check_lightly(inner)
            return
        for side in (form.left, form.right) if isinstance(form, nodes.Unify) else (form,):
            if isinstance(side, nodes.Comprehension) or _is_ref_of_variable(side):
                self._computed(side)

    def _unify(self, form: nodes.Unify, location: Location) -> None:
        variables = self._variables
        left, right = self._computed(form.left), self._computed(form.right)
        if left and right:
            fits = overlap(left, right)
        elif known := left or right:
            fits = variables.match(form.right if left else form.left, known)
        else:
            fits = self._match_operands(form.left, form.right)
        if not fits:
            left, right = (
                left or variables.type_of(form.left),
                right or variables.type_of(form.right),
            )
            self._fail("match error", location, f"left: {left}; right: {right}")

    def _match_operands(self, left: nodes.Term, right: nodes.Term) -> bool:
        variables = self._variables
        left_typed, right_typed = variables.is_typed(left), variables.is_typed(right)
        if left_typed and right_typed:
            return overlap(variables.type_of(left), variables.type_of(right))
        if left_typed:
            return variables.match(right, variables.type_of(left))
        if right_typed:
            return variables.match(left, variables.type_of(right))
        if pairs := component_pairs(left, right):
            outcomes = [self._match_operands(*pair) for pair in pairs]
            return all(outcomes)
        variables.forget([left, right])
        return True

    def _computed(self, term: nodes.Form) -> Type | None:
        """Checks a ref, a call or a comprehension, and gives its type. None for anything else."""
        if type(term) is nodes.Var or type(term) is nodes.Constant:
            return None
        if type(term) is nodes.Ref:
            return self._ref(term)
        if type(term) is nodes.Call:
            return self._call(term)
        return self._comprehension(term) if isinstance(term, nodes.Comprehension) else None

    def _comprehension(self, term: nodes.Comprehension) -> Type:
        inner, known_errors = Variables(self._variables), len(self._errors)
        type(self)(self._documents, inner, self._errors).check(term.body)
        if isinstance(term, nodes.Interpolation):
            self._variables.forget(term.body)  # OPA may put a bare variable in a set instead
        if len(self._errors) > known_errors:
            return ANY
        value = inner.type_of(term.value)
        if term.key:
            return object_of(inner.type_of(term.key), value)
        return array_of(value) if term.kind == "array" else set_of(value)

    def _call(self, call: nodes.Call) -> Type:
        if call.name == PRINT:  # OPA erases it, faults and all, when printing is off
            return ANY
        signature = self._documents.signature(call.name)
        if signature is None or len(signature.operands) != len(call.args):
            self._variables.forget(call.args)
            return ANY
        for position, argument in enumerate(call.args):
            # A failed match widens the variables inside a collection.
            before = self._variables.type_of(argument) if type(argument) in COLLECTIONS else None
            if not self._variables.match(argument, signature.operands[position]):
                have = [self._variables.type_of(each) for each in call.args]
                have[position] = before or have[position]
                hint = f"have: {_listed(have)}; want: {_listed(signature.operands)}"
                self._fail(f"{'.'.join(call.name)}: invalid argument(s)", call.location, hint)
                self._variables.forget(call.args[position + 1 :])
                return ANY
        return signature.result

    def _ref(self, ref: nodes.Ref) -> Type:
        if type(ref.head) is nodes.Var and ref.head.name == "data":
            kind, skipped = self._variables.type_of(ref.head), 0
            if not _is_declared(kind, ref.path):
                kind, skipped = self._documents.under_data(ref.path)
        else:
            if not self._variables.is_typed(ref.head):
                self._variables.settle([ref.head])
            kind, skipped = self._variables.type_of(ref.head), 0
        for position, step in enumerate(ref.path[skipped:], start=skipped):
            if kind is ANY and type(step) is nodes.Constant:
                continue
            found = self._subscript(kind, step)
            if found is None:
                self._fail(f"undefined ref: {_ref_text(ref)}", ref.location, self._why(kind, step))
                self._variables.settle(ref.path[position:])
                return ANY
            kind = found
        return kind

    def _subscript(self, collection: Type, step: nodes.Term) -> Type | None:
        if type(step) is nodes.Constant and type(step.value) not in COLLECTION_TYPES:
            return select(collection, step.value)
        keys = key_type(collection)
        return element_type(collection) if keys and self._variables.match(step, keys) else None

    def _why(self, collection: Type, step: nodes.Term) -> str:
        keys = key_type(collection)
        if keys is None:
            return f"have: {collection}, which has no keys or members"
        if not isinstance(step, nodes.Constant):
            return f"have (type): {self._variables.type_of(step)}; want (type): {keys}"
        records = [choice for choice in choices(collection) if isinstance(choice, Record)]
        known = {from_key(key) for record in records for key in record.fields}
        names = (key for key in known if type(key) is str)
        if type(step.value) is str and (nearest := suggestion(step.value, names)):
            return nearest
        listed = sorted(map(rego_text, known))
        if listed[_KEYS_SHOWN:]:
            listed[_KEYS_SHOWN:] = ["..."]
        wanted = (
            f"want (one of): [{', '.join(listed)}]" if known else f"want a key of: {collection}"
        )
        return f"have: {rego_text(step.value)}; {wanted}"

    def _fail(self, message: str, location: Location, hint: str) -> None:
        self._errors.append(RegoError(TYPE_ERROR, message, location, hint))


def _is_declared(kind: Type, path: Sequence[nodes.Term]) -> bool:
    """Whether a path under `data` leads to a schema, and not off it to where rules may be."""
    for step in path:
        if not (isinstance(kind, Record) and kind.is_open):
            break
        if not isinstance(step, nodes.Constant):
            return False
        kind = kind.fields.get(to_key(step.value), ANY)
    return kind is not ANY


def _is_ref_of_variable(term: nodes.Form) -> TypeGuard[nodes.Ref]:
    return isinstance(term, nodes.Ref) and isinstance(term.head, nodes.Var)


def _listed(kinds: Sequence[Type]) -> str:
    return f"({', '.join(map(str, kinds))})"


def _ref_text(ref: nodes.Ref) -> str:
    head, *steps = (ref.head, *ref.path)
    return _term_text(head) + "".join(
        step_text(step.value) if isinstance(step, nodes.Constant) else f"[{_term_text(step)}]"
        for step in steps
    )


def _term_text(term: nodes.Term) -> str:
    name = written_name(term.name) if isinstance(term, nodes.Var) else ""
    return name or " ".join(term.location.text.split())
