"""Python for bodies: nested loops and guards, and what gathers their solutions."""

import ast
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from regate.rego.codegen.operations import Code, Operations
from regate.rego.codegen.syntax import Frame
from regate.rego.planning.steps import Collect, Emit, Local, Not, Scan, Step, can_be, is_always
from regate.rego.runtime.documents import conflict
from regate.rego.values import UNDEFINED, Key, equal

# CPython refuses 21 nested blocks, and runs out of stack on very deep trees.
_MAX_LOOPS = 12
_MAX_DEPTH = 60

Statements = list[ast.stmt]


class Place(NamedTuple):
    """Where in a generated function a body goes."""

    loops: int = 0
    depth: int = 0
    built: Local | None = None  # the collection that the body adds to
    stop: Local | None = None  # once this is defined, the body's loops end


class Blocks(Operations):
    def __init__(self, context: Local) -> None:
        super().__init__()
        self.context = context
        self.generators: list[tuple[Local, Statements, Frame]] = []

    def body(
        self, steps: Sequence[Step], place: Place, finish: Callable[[], Statements]
    ) -> Statements:
        """Runs `finish` for each solution of the steps."""
        scans = [index for index, step in enumerate(steps) if type(step) is Scan]
        unguarded = scans[0] if scans else len(steps)
        statements: Statements = []
        if place.loops + len(scans) > _MAX_LOOPS or place.depth + unguarded > _MAX_DEPTH:
            block, looping = self._loop_over(self._generator(steps, place), statements), True
        else:
            block, looping = self._write(steps, statements, place, None), bool(scans)
        block += finish()
        if place.stop and looping:
            block.append(ast.Break(**self.at))
        return statements

    def _write(
        self,
        steps: Sequence[Step],
        block: Statements,
        place: Place,
        skip: type[ast.Continue | ast.Return] | None,
    ) -> Statements:
        """Appends the steps, and returns the block that their solutions reach.

        Where a `skip` statement can abandon a solution, tests are guards and the code stays flat.
        """
        for step in steps:
            self.move_to(step.location)
            inner: Statements = []
            if isinstance(step, Scan):
                block += self._scan(step, place, inner)
                if place.stop and skip is ast.Continue:
                    block.append(self.when(self.is_defined(place.stop), [ast.Break(**self.at)]))
                block, skip = inner, ast.Continue
                place = place._replace(loops=place.loops + 1, depth=place.depth + 1)
                continue
            code = self._step(step, place)
            block += code.statements
            if code.test and skip:
                block.append(self.when(self.negation(code.test), [skip(**self.at)]))
            elif code.test:
                block.append(self.when(code.test, inner))
                block, place = inner, place._replace(depth=place.depth + 1)
        return block

    def _generator(self, steps: Sequence[Step], place: Place) -> Local:
        """Moves a body that is too deep into a chain of generators, which share its variables."""
        pieces: list[list[Step]] = [[]]
        loops = 0
        for step in steps:
            loops += type(step) is Scan
            if loops == _MAX_LOOPS:
                pieces.append([])
                loops = 1
            pieces[-1].append(step)
        outer, previous = self.frame, None
        for piece in pieces:
            self.frame, statements = Frame(), list[ast.stmt]()
            block = self._loop_over(previous, statements) if previous else statements
            skip = ast.Continue if previous else ast.Return
            block = self._write(piece, block, Place(1, 1, place.built), skip)
            block.append(self.run(ast.Yield(**self.at)))
            self.generators.append((previous := Local("solutions"), statements, self.frame))
        self.frame = outer
        assert previous
        return previous

    def _loop_over(self, generator: Local, block: Statements) -> Statements:
        inner: Statements = []
        block.append(self.loop(self.store(Local()), self.call(self.load(generator)), inner))
        return inner

    def _scan(self, scan: Scan, place: Place, body: Statements) -> Statements:
        items, left = Local("items"), Local("steps")
        listed = self._items(scan, body)
        target = self.pair(scan.key, scan.value) if scan.key else self.store(scan.value)
        if not scan.counted:
            return [self.loop(target, listed, body)]
        steps = self.attribute(self.load(self.context), "steps")
        spent = ast.BinOp(steps, ast.Sub(), self.call(len, self.load(items)), **self.at)
        counters = [self.attribute(self.load(self.context), "steps", store=True), self.store(left)]
        watched = map(self.load, [items, place.built] if place.built else [items])
        metered = self.choice(
            [self.compare(self.load(left), ast.GtE, self.constant(0))],
            self.load(items),
            self.method(self.load(self.context), "meter", *watched),
        )
        return [
            self.assign(items, listed),
            ast.Assign(counters, spent, **self.at),
            self.loop(target, metered, body),
        ]

    def _items(self, scan: Scan, body: Statements) -> ast.expr:
        """What to loop over. Where that has keys still wrapped, the body starts by opening them."""
        source = self.load(scan.source)
        general = self.call(scan.listing, source)
        if scan.listed:
            return source
        if not scan.ordered and scan.key:
            body.append(self._unwrap(scan.key))
            return self.choice(
                self.type_tests(scan.source, [dict]), self.method(source, "items"), general
            )
        if not scan.ordered and is_always(frozenset, scan.source):
            body.append(self._unwrap(scan.value))
            return source
        if not scan.key and can_be(list, scan.source):
            return self.choice(self.type_tests(scan.source, [list]), source, general)
        return general

    def _unwrap(self, key: Local) -> ast.stmt:
        is_wrapped = self.compare(self.call(type, self.load(key)), ast.Is, self.constant(Key))
        return self.when(is_wrapped, [self.assign(key, self.attribute(self.load(key), "value"))])

    def _step(self, step: Step, place: Place) -> Code:
        assert not isinstance(step, Scan | Emit)
        if isinstance(step, Not):
            return self._not(step.body, place)
        if isinstance(step, Collect):
            return self.collect(step, place)
        return self.operation(step)

    def _not(self, body: list[Step], place: Place) -> Code:
        if body and type(body[0]) is not Scan and all(map(self.is_only_a_test, body[1:])):
            codes = [self._step(step, place) for step in body]
            tests = [code.test for code in codes if code.test] or [self.constant(True)]
            return Code(codes[0].statements, self.negation(self.all_of(tests)))
        found = Local("found")
        statements = [self.assign(found, self.constant(UNDEFINED))]
        inner = Place(place.loops, place.depth, stop=found)
        statements += self.body(body, inner, lambda: [self.assign(found, self.constant(True))])
        return Code(statements, self.negation(self.is_defined(found)))

    def collect(self, collect: Collect, place: Place) -> Code:
        target, kind = collect.target, collect.kind
        is_value = kind in ("single", "first")
        statements = [self.assign(target, self._nothing_yet(collect))]
        inner = Place(
            place.loops,
            place.depth + 1,
            built=None if is_value or kind == "groups" else target,
            stop=target if kind == "first" else None,
        )
        for index, (*steps, emit) in enumerate(collect.bodies):
            assert isinstance(emit, Emit)
            code = self.body(steps, inner, partial(self._gather, collect, emit))
            if kind == "first" and index:
                code = [self.when(self.negation(self.is_defined(target)), code)]
            statements += code
        if kind == "set":
            statements.append(self.assign(target, self.call(frozenset, self.load(target))))
        return Code(statements, self.is_defined(target) if is_value else None)

    def _nothing_yet(self, collect: Collect) -> ast.expr:
        match collect.kind:
            case "array":
                return self.array([])
            case "set":
                return self.call(set)
            case "object":
                return ast.Dict([], [], **self.at)
            case "groups":
                return self.call(defaultdict, self.constant(list))
        return self.constant(UNDEFINED)

    def _gather(self, collect: Collect, emit: Emit) -> Statements:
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
        kept, given = Local("kept"), Local("given")
        entry = self.method(self.load(target), "setdefault", self.key(emit.key), self.load(given))
        is_new = self.compare(self.load(kept), ast.Is, self.load(given))
        check = [self._require_same(kept, collect, emit)]
        return [
            self.assign(given, self.load(value)),
            self.assign(kept, entry),
            self.when(self.negation(is_new), check),
        ]

    def _require_same(self, kept: Local, collect: Collect, emit: Emit) -> ast.stmt:
        differs = self.negation(self.call(equal, self.load(kept), self.load(emit.value)))
        error = self.call(conflict, self.constant(collect.conflict), self.constant(emit.location))
        return self.when(differs, [ast.Raise(error, **self.at)])
