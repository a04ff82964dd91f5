"""Writes expressions as text, without the tests already made, and with a name for what repeats."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from regate.admission.export.translation.expressions import (
    TRUE,
    Expr,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    let,
    map_of,
    negation,
    scalar,
    truth,
    unused_name,
    variable,
)
from regate.admission.export.translation.limits import Written

_Facts: TypeAlias = dict[Expr, bool]

_WORTH_A_NAME = 60  # characters
# A loop's body is easier to read with nothing named in it, so only one of this size gets names.
_LARGE = 12_000
_MOST_STEPS = 1_000_000
_MOST_FACTS = 200  # each part copies them
_WIDTH = 100
_ENCLOSED = ("(", "[", ", ", ": ", "[?"), (")", "]", ",", "}")


class Layout:
    """The `variables` of one policy. The API server evaluates each once, and only if it is read."""

    def __init__(self, hints: Mapping[Expr, str], reserved: Iterable[str]) -> None:
        self._hints, self._taken = dict(hints), set(reserved)
        self._definitions: dict[Expr, Expr] = {}  # by the expression that reads the variable
        self._lets = self._steps = 0

    def define(self, stem: str, value: Expr) -> Expr:
        name = unused_name(stem, self._taken)
        self._taken.add(name)
        self._definitions[reader := code(f"variables.{name}")] = value
        return reader

    def write(self, roots: Sequence[Expr]) -> tuple[dict[str, Written], list[Written]]:
        """Each variable by its name, after those that it reads. Then each root."""
        roots = self._share(roots, least=_LARGE // 10)
        roots = self._rewrite(roots, lambda each: self._simplified(self._with_lets(each), {}))
        roots = self._share(roots, least=_WORTH_A_NAME)
        variables: dict[str, Written] = {}
        seen: set[Expr] = set()

        def visit(expr: Expr) -> None:
            if expr not in seen:
                seen.add(expr)
                definition = self._definitions.get(expr)
                for part in [definition] if definition else expr.parts:
                    visit(part)
                if definition:
                    variables[expr.words[0].removeprefix("variables.")] = _written(definition)

        for root in roots:
            visit(root)
        return variables, list(map(_written, roots))

    def _rewrite(self, roots: Sequence[Expr], change: Callable[[Expr], Expr]) -> list[Expr]:
        for reader, value in list(self._definitions.items()):
            self._definitions[reader] = change(value)
        return list(map(change, roots))

    def _share(self, roots: Sequence[Expr], least: int) -> list[Expr]:
        uses = _uses([*roots, *self._definitions.values()], frozenset())

        def name(old: Expr, new: Expr) -> Expr:
            # The API server compiles a regular expression only once if it is a literal.
            if old.free or not old.parts or uses[old] < 2 or new.size < least:
                return new
            return self.define(self._hints.get(old, "value"), new)

        return self._rewrite(roots, self._replacer(name, frozenset()))

    def _replacer(
        self, replace: Callable[[Expr, Expr], Expr], scope: frozenset[str]
    ) -> Callable[[Expr], Expr]:
        done: dict[Expr, Expr] = {}

        def visit(expr: Expr) -> Expr:
            if expr not in done:
                kept = _hidden_parts(expr, scope)
                parts = [*expr.parts[:kept], *map(visit, expr.parts[kept:])]
                done[expr] = replace(expr, self._as_before(expr, expr.with_parts(parts)))
            return done[expr]

        return visit

    def _step(self) -> None:
        """A part that cannot be named is written out at each use, which can take for ever."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise OverflowError

    def _as_before(self, old: Expr, new: Expr) -> Expr:
        if old in self._hints:
            self._hints.setdefault(new, self._hints[old])
        return new

    def _with_lets(self, expr: Expr, scope: frozenset[str] = frozenset()) -> Expr:
        """Names what repeats in each large loop. Unlike a variable, that is always evaluated."""
        if expr.size < _LARGE:
            return expr
        self._step()
        parts = [self._with_lets(part, scope) for part in expr.parts[expr.form == "loop" :]]
        if expr.form == "loop":
            own = frozenset(expr.words[1:])
            parts.insert(0, self._body_with_lets(expr.parts[0], own, scope | own))
        return self._as_before(expr, expr.with_parts(parts))

    def _body_with_lets(self, body: Expr, own: frozenset[str], scope: frozenset[str]) -> Expr:
        uses = _uses([body], scope)
        layers: dict[str, dict[str, Expr]] = {}  # a layer reads only those before it

        def name(old: Expr, new: Expr) -> Expr:
            is_safe = not (old.is_partial or old.may_fail) and old.free <= scope
            if not (is_safe and old.free & own) or uses[old] < 2 or new.size < _WORTH_A_NAME:
                return new
            depth = max((n + 1 for n, each in enumerate(layers) if each in new.free), default=0)
            if depth == len(layers):
                self._lets += 1
                layers[f"_let{self._lets}"] = {}
            holder, layer = list(layers.items())[depth]
            key = unused_name(self._hints.get(old, "value"), layer)
            layer[key] = new
            return code(f"$.{key}", variable(holder))  # far quicker to type-check than an index

        body = self._replacer(name, scope)(body)
        inner = scope.union(layers)
        body = self._with_lets(body, inner)
        for holder, layer in reversed(layers.items()):
            entries = [(scalar(k), dyn(self._with_lets(v, inner))) for k, v in layer.items()]
            body = let(variable(holder), map_of(entries), body)
        return body

    def _simplified(self, expr: Expr, facts: _Facts) -> Expr:
        """The facts are the results that some tests have, wherever its value matters."""
        self._step()
        if expr in facts:
            return truth(facts[expr])
        return self._as_before(expr, self._from_simple_parts(expr, facts)) if expr.parts else expr

    def _from_simple_parts(self, expr: Expr, facts: _Facts) -> Expr:
        simplified = self._simplified
        if expr.form in ("and", "or"):
            parts, facts = [], dict(facts)
            for part in expr.parts:
                parts.append(simplified(part, facts))
                if len(facts) < _MOST_FACTS:
                    facts |= _learnt(part, expr.form == "and")
            return all_of(*parts) if expr.form == "and" else any_of(*parts)
        if expr.form == "not":
            return negation(simplified(expr.parts[0], facts))
        if expr.form in ("if", "guarded"):
            test, then, otherwise = expr.parts
            left, then = simplified(test, facts), simplified(then, facts | _learnt(test, True))
            if left == TRUE:
                return then
            if expr.form == "if":
                return choice(left, then, simplified(otherwise, facts | _learnt(test, False)))
            otherwise = simplified(otherwise, facts)
            return otherwise if _is_shorter(expr) else expr.with_parts([left, then, otherwise])
        parts = [simplified(part, facts) for part in expr.parts[expr.form == "loop" :]]
        if expr.form == "loop":
            inside = {k: v for k, v in facts.items() if k.free.isdisjoint(expr.words[1:])}
            parts.insert(0, simplified(expr.parts[0], inside))
        return expr.with_parts(parts)


def _learnt(test: Expr, result: bool) -> _Facts:
    if test.form == "not":
        return _learnt(test.parts[0], not result)
    facts = {test: result}
    if test.form == ("and" if result else "or"):
        for part in test.parts:
            facts |= _learnt(part, result)
    elif test.form == "operator":
        facts[negation(test)] = not result
    return facts


def _hidden_parts(expr: Expr, scope: frozenset[str]) -> int:
    """1 for a loop in whose body a name of the scope means something else."""
    return int(expr.form == "loop" and not scope.isdisjoint(expr.words[1:]))


def _uses(roots: Iterable[Expr], scope: frozenset[str]) -> Counter[Expr]:
    uses: Counter[Expr] = Counter()
    pending = list(roots)
    while pending:
        uses[expr := pending.pop()] += 1
        if uses[expr] == 1:
            pending += expr.parts[_hidden_parts(expr, scope) :]
    return uses


def _is_shorter(expr: Expr) -> bool:
    return expr.form == "guarded" and bool(expr.words)


def _written(expr: Expr) -> Written:
    return Written(expr, _text(expr, ""))


def _text(expr: Expr, indent: str) -> str:
    if expr.form in ("and", "or"):
        symbol = "&&" if expr.form == "and" else "||"
        tests = [_operand(part, indent, bare=("operator", "not")) for part in expr.parts]
        is_long = sum(map(len, tests)) + len(indent) > _WIDTH
        return (f" {symbol}\n{indent}" if is_long else f" {symbol} ").join(tests)
    if expr.form == "not":
        return f"!{_operand(expr.parts[0], indent)}"
    if expr.form in ("if", "guarded"):
        bare = ("operator", "not", "and", "or")
        return "{} ? {} : {}".format(*(_operand(part, indent, bare=bare) for part in expr.parts))
    if expr.form == "loop":
        return _loop(expr, indent)
    pieces = [expr.words[0]]
    for part, before, after in zip(expr.parts, expr.words, expr.words[1:], strict=False):
        is_enclosed = before.endswith(_ENCLOSED[0]) and after.startswith(_ENCLOSED[1])
        pieces += (_text(part, indent) if is_enclosed else _operand(part, indent)), after
    return "".join(pieces)


def _operand(expr: Expr, indent: str, bare: Sequence[str] = ()) -> str:
    if expr.form in ("text", "loop", *bare):
        return _text(expr, indent)
    return f"({_text(expr, indent + ' ')})"


def _loop(expr: Expr, indent: str) -> str:
    (macro, *names), (body, *domains) = expr.words, expr.parts
    if len(names) == 2 and names[0] not in body.free:
        names[0] = "_"
    inside = _text(body, f"{indent}  ")
    gap = f"\n{indent}  " if len(inside) > _WIDTH // 2 else " "
    call = f"{macro}({', '.join(names)},{gap}{inside})"
    if len(domains) == 1:
        return f"{_operand(domains[0], indent)}.{call}"
    listed = ", ".join(_text(dyn(each), indent) for each in domains)
    return f"[{listed}].{'exists' if macro == 'exists' else 'map'}(_each, _each.{call})"
