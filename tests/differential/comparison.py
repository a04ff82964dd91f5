"""Running a program on OPA and on Regate, and shrinking it where they disagree."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from regate.rego.errors import EVAL_CONFLICT_ERROR
from regate.rego.values import order_key
from regate.rego.values.json_codec import encode_json
from tests.differential.code import simpler
from tests.differential.documents import smaller_values
from tests.differential.engines import MODES, Outcome, Regate
from tests.differential.opa_bugs import INDEXED_CONFLICT, overstrictness
from tests.differential.programs import Program

_ORDERS = 60  # each run of OPA tries the definitions of a rule in an order of its own
_SHRINK_ATTEMPTS = 1500
_SPARE_ZERO = re.compile(r"(?<=\d)\.0\b")


@dataclass(frozen=True)
class Disagreement:
    program: Program  # with only the input and the path that show it
    expected: Outcome
    actual: Outcome
    mode: str

    def signature(self):
        """What must stay the same while the program shrinks."""
        return [
            (each.kind, None if each.kind == "value" else each.value)
            for each in (self.expected, self.actual)
        ]

    def __str__(self):
        program = self.program
        lines = [source.strip() for source in program.sources().values()]
        lines += [f"# data: {encode_json(program.data).decode()}"] * bool(program.data)
        for path, input in zip(program.paths, program.inputs, strict=False):
            lines.append(f"# {path} with input {encode_json(input).decode()}")
        lines += [f"# OPA: {self.expected}", f"# Regate ({self.mode}): {self.actual}"]
        return "\n".join(lines)


class Comparison:
    def __init__(self, opa, cache, modes=MODES):
        self._cache, self._modes = cache, modes
        self.programs = Counter()  # by what each side made of them at load
        self.answers = Counter()  # OPA's, by kind
        self._opa = opa

    def check(self, program):
        """The first disagreement on the program, or None."""
        return self._compare(program, self._modes, self.programs, self.answers)

    def shrink(self, found):
        attempts, position = 0, 0
        modes = ("cold", "warm") if found.mode == "warm" else (found.mode,)
        while attempts < _SHRINK_ATTEMPTS:
            # Go on from the last success, and wrap around to what had failed before it.
            candidates = list(enumerate(_smaller_programs(found.program)))
            for index, candidate in candidates[position:] + candidates[:position]:
                attempts += 1
                again = self._compare(candidate, modes, Counter(), Counter())
                if again and again.signature() == found.signature():
                    found, position = again, index
                    break
            else:
                break
        return found

    def _compare(self, program, modes, programs, answers):
        refusal = self._opa.load(program)
        if refusal and refusal.kind == "crash":
            programs["made OPA panic"] += 1
            return None
        engines = [Regate(mode, self._cache) for mode in modes]
        for engine in engines:
            own = engine.load(program)
            wrong = own and (own.kind == "crash" or not refusal)
            if wrong or (refusal and not own and not overstrictness(refusal)):
                loaded, alone = Outcome("loaded"), replace(program, inputs=[], paths=[])
                return Disagreement(alone, refusal or loaded, own or loaded, engine.mode)
            if refusal:
                programs["refused by both" if own else overstrictness(refusal)] += 1
                return None if own else _crash(program, engine, refusal)
        programs["compiled"] += 1
        for input in program.inputs:
            if found := self._compare_answers(program, input, engines, answers):
                return found
        return None

    def _compare_answers(self, program, input, engines, answers):
        # One request answers for every rule. OPA is asked for a rule alone only when in doubt.
        package = self._opa.ask("t", input)
        for path in program.paths:
            expected = _part(package, path) or self._opa.ask(path, input)
            if "crash" in (package.kind, expected.kind):
                answers["made OPA panic"] += 1
                return None
            answers["empty" if expected.value in ([], {}) else expected.kind] += 1
            for engine in engines:
                actual = engine.ask(path, input)
                if not agree(expected, actual):
                    expected = self._opa.ask(path, input)
                if agree(expected, actual):
                    continue
                conflicts = ("error", EVAL_CONFLICT_ERROR) in [
                    (o.kind, o.value) for o in (expected, actual)
                ]
                again = (self._opa.ask_without_index(program, path, input) for _ in range(_ORDERS))
                if conflicts and any(agree(answer, actual) for answer in again):
                    answers[INDEXED_CONFLICT] += 1
                    continue
                alone = replace(program, inputs=[input], paths=[path])
                return Disagreement(alone, expected, actual, engine.mode)
        return None


def agree(expected, actual):
    return expected.kind == actual.kind and _comparable(expected) == _comparable(actual)


def _comparable(outcome):
    """JSON turns a key such as `[1.0]` into text, and either side may hold it as `[1]`."""

    def respelled(value):
        if isinstance(value, dict):
            entries = [[_SPARE_ZERO.sub("", key), respelled(item)] for key, item in value.items()]
            return {"entries": sorted(entries, key=order_key)}
        return list(map(respelled, value)) if isinstance(value, list) else value

    return order_key(respelled(outcome.value))


def _crash(program, engine, refusal):
    """With no answer of OPA's to compare, Regate must at least run what it chose to load."""
    for input in program.inputs:
        for path in program.paths:
            if (actual := engine.ask(path, input)).kind == "crash":
                alone = replace(program, inputs=[input], paths=[path])
                return Disagreement(alone, refusal, actual, engine.mode)
    return None


def _part(package, path):
    if package.kind != "value" or path == "t":
        return package if path == "t" else None
    name = path.removeprefix("t/")
    return Outcome("value", package.value[name]) if name in package.value else Outcome("undefined")


def _smaller_programs(program):
    if "lib.rego" in program.modules:
        yield replace(program, modules={"t.rego": program.modules["t.rego"]})
    for name, code in reversed(program.modules.items()):
        yield from (replace(program, modules=program.modules | {name: s}) for s in simpler(code))
    yield from (replace(program, data=smaller) for smaller in smaller_values(program.data))
    for input in program.inputs:
        yield from (replace(program, inputs=[smaller]) for smaller in smaller_values(input))
