"""Python for bodies: nested loops and guards, and what gathers their solutions."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from regate.rego import ir
from regate.rego.codegen.operations import Code, Operations
from regate.rego.codegen.syntax import GE, IS

# CPython refuses 21 nested blocks, and runs out of stack on very deep trees.
_MAX_LOOPS = 12
_MAX_DEPTH = 60

Statements = list[ast.stmt]


class Place(NamedTuple):
    """Where in a generated function a body goes."""

    loops: int = 0
    depth: int = 0
    built: ir.Local | None = None  # the collection that the body adds to
    stop: ir.Local | None = None  # once this is defined, the body's loops end


class Blocks(Operations):
    def __init__(self, context: ir.Local) -> None:
        super().__init__()
        self.context = context
        self.generators: list[tuple[ir.Local, Statements]] = []

    def body(
        self, steps: Sequence[ir.Step], place: Place, finish: Callable[[], Statements]
    ) -> Statements:
        """Runs `finish` for each solution of the steps."""
        kinds = list(map(type, steps))
        scans = kinds.count(ir.Scan)
        unguarded = kinds.index(ir.Scan) if scans else len(steps)
        statements: Statements = []
        if place.loops + scans > _MAX_LOOPS or place.depth + unguarded > _MAX_DEPTH:
            block, looping = self._loop_over(self._generator(steps, place), statements), True
        else:
            block, looping = self._write(steps, statements, place, None), bool(scans)
        block += finish()
        if place.stop and looping:
            block.append(ast.Break(**self.at))
        return statements

    def _write(
        self,
        steps: Sequence[ir.Step],
        block: Statements,
        place: Place,
        skip: type[ast.Continue | ast.Return] | None,
    ) -> Statements:
        """Appends the steps, and returns the block that their solutions reach.

        Where a `skip` statement can abandon a solution, tests are guards and the code stays flat.
        """
        loops, depth, built, stop = place
        for step, following in zip_longest(steps, steps[1:]):
            self.move_to(step.location)
            inner: Statements = []
            if type(step) is ir.Scan:
                block += self._scan(step, built, inner)
                if stop and skip is ast.Continue:
                    block.append(self.when(self.is_defined(stop), [ast.Break(**self.at)]))
                block, skip, loops, depth = inner, ast.Continue, loops + 1, depth + 1
                continue
            statements, test = self._step(step, loops, depth)
            block += statements
            if type(step) is ir.Lookup and _must_be_a_string(step.target, following):
                continue  # which fails for `UNDEFINED` too
            if test and skip:
                block.append(self.when(self.negation(test), [skip(**self.at)]))
            elif test:
                block.append(self.when(test, inner))
                block, depth = inner, depth + 1
        return block

    def _generator(self, steps: Sequence[ir.Step], place: Place) -> ir.Local:
        """Moves a body that is too deep into a chain of generators, which share its variables."""
        pieces: list[list[ir.Step]] = [[]]
        loops = 0
        for step in steps:
            loops += type(step) is ir.Scan
            if loops == _MAX_LOOPS:
                pieces.append([])
                loops = 1
            pieces[-1].append(step)
        previous = None
        for piece in pieces:
            statements: Statements = []
            block = self._loop_over(previous, statements) if previous else statements
            skip = ast.Continue if previous else ast.Return
            block = self._write(piece, block, Place(1, 1, place.built), skip)
            block.append(self.run(ast.Yield(**self.at)))
            self.generators.append((previous := ir.Local("solutions"), statements))
        assert previous
        return previous

    def _loop_over(self, generator: ir.Local, block: Statements) -> Statements:
        inner: Statements = []
        block.append(self.loop(self.store(ir.Local()), self.call(self.load(generator)), inner))
        return inner

    def _scan(self, scan: ir.Scan, built: ir.Local | None, body: Statements) -> Statements:
        items, left = ir.Local("items"), ir.Local("steps")
        listed = self._items(scan, body)
        target = self.pair(scan.key, scan.value) if scan.key else self.store(scan.value)
        if not scan.counted:
            return [self.loop(target, listed, body)]
        steps = self.attribute(self.load(self.context), "steps")
        spent = ast.BinOp(steps, ast.Sub(), self.call("len", self.load(items)), **self.at)
        counters = [self.attribute(self.load(self.context), "steps", store=True), self.store(left)]
        watched = map(self.load, [items, built] if built else [items])
        metered = self.choice(
            [self.compare(self.load(left), GE, self.constant(0))],
            self.load(items),
            self.method(self.load(self.context), "meter", *watched),
        )
        return [
            self.assign(items, listed),
            ast.Assign(counters, spent, **self.at),
            self.loop(target, metered, body),
        ]

    def _items(self, scan: ir.Scan, body: Statements) -> ast.expr:
        """What to loop over. Where that has keys still wrapped, the body starts by opening them."""
        source = self.load(scan.source)
        general = self.call(scan.listing.name, source)
        if scan.listed:
            return source
        if not scan.ordered and scan.key:
            body.append(self._unwrap(scan.key))
            return self.choice(
                self.type_tests(scan.source, [dict]), self.method(source, "items"), general
            )
        if not scan.ordered and ir.is_always(frozenset, scan.source):
            body.append(self._unwrap(scan.value))
            return source
        if not scan.key and ir.can_be(list, scan.source):
            return self.choice(self.type_tests(scan.source, [list]), source, general)
        return general

    def _unwrap(self, key: ir.Local) -> ast.stmt:
        is_wrapped = self.compare(self.call("type", self.load(key)), IS, self.runtime("Key"))
        return self.when(is_wrapped, [self.assign(key, self.attribute(self.load(key), "value"))])

    def _step(self, step: ir.Step, loops: int, depth: int) -> Code:
        if type(step) is ir.Not:
            return self._not(step.body, loops, depth)
        if type(step) is ir.Collect:
            return self.collect(step, loops, depth)
        assert type(step) is not ir.Scan
        assert type(step) is not ir.Emit
        return self.operation(step)

    def _not(self, body: list[ir.Step], loops: int, depth: int) -> Code:
        if body and type(body[0]) is not ir.Scan and all(map(self.is_only_a_test, body[1:])):
            codes = [self._step(step, loops, depth) for step in body]
            tests = [test for _, test in codes if test] or [self.constant(True)]
            return codes[0][0], self.negation(self.all_of(tests))
        found = ir.Local("found")
        statements = [self.assign(found, self.runtime("UNDEFINED"))]
        inner = Place(loops, depth, stop=found)
        statements += self.body(body, inner, lambda: [self.assign(found, self.constant(True))])
        return statements, self.negation(self.is_defined(found))

    def collect(self, collect: ir.Collect, loops: int = 0, depth: int = 0) -> Code:
        target, kind = collect.target, collect.kind
        is_value = kind in ("single", "first")
        statements = [self.assign(target, self._nothing_yet(collect))]
        inner = Place(
            loops,
            depth + 1,
            built=None if is_value or kind == "groups" else target,
            stop=target if kind == "first" else None,
        )
        for index, (*steps, emit) in enumerate(collect.bodies):
            assert type(emit) is ir.Emit
            code = self.body(steps, inner, partial(self._gather, collect, emit))
            if kind == "first" and index:
                code = [self.when(self.negation(self.is_defined(target)), code)]
            statements += code
        if kind == "set":
            statements.append(self.assign(target, self.call("frozenset", self.load(target))))
        return statements, self.is_defined(target) if is_value else None

    def _nothing_yet(self, collect: ir.Collect) -> ast.expr:
        match collect.kind:
            case "array":
                return self.array([])
            case "set":
                return self.call("set")
            case "object":
                return ast.Dict([], [], **self.at)
            case "groups":
                return self.call("defaultdict", self.runtime("list"))
        return self.runtime("UNDEFINED")

    def _gather(self, collect: ir.Collect, emit: ir.Emit) -> Statements:
        target, value = collect.target, emit.value
        match collect.kind:
            case "array":
                return [self.run(self.method(self.load(target), "append", self.load(value)))]
            case "set":
                return [self.run(self.method(self.load(target), "add", self.key(value)))]
            case "first":
                return [self.assign(target, self.load(value))]
            case "single":
                check = [self._require_same(target, collect, emit)]
                return [
                    self.when(
                        self.is_defined(target), check, [self.assign(target, self.load(value))]
                    )
                ]
        assert emit.key is not None
        if collect.kind == "groups":
            group = self.item(self.load(target), self.key(emit.key))
            return [self.run(self.method(group, "append", self.load(value)))]
        kept, given = ir.Local("kept"), ir.Local("given")
        entry = self.method(self.load(target), "setdefault", self.key(emit.key), self.load(given))
        is_new = self.compare(self.load(kept), IS, self.load(given))
        check = [self._require_same(kept, collect, emit)]
        return [
            self.assign(given, self.load(value)),
            self.assign(kept, entry),
            self.when(self.negation(is_new), check),
        ]

    def _require_same(self, kept: ir.Local, collect: ir.Collect, emit: ir.Emit) -> ast.stmt:
        differs = self.negation(self.call("equal", self.load(kept), self.load(emit.value)))
        error = self.call("conflict", self.constant(collect.conflict), self.constant(emit.location))
        return self.when(differs, [ast.Raise(error, **self.at)])


def _must_be_a_string(local: ir.Local, step: ir.Step | None) -> bool:
    if type(step) is not ir.Equal:
        return False
    other = step.right if step.left is local else step.left if step.right is local else None
    return other is not None and ir.is_always(str, other)
