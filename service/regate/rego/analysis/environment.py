"""Which parts of `opa.runtime()`, and which environment variables, a policy reads.

The value is followed through locals, rules and `object.get`. Any other use counts as reading all
of it, so a read is never missed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import Kind, Path, RuleNode, constant_prefix
from regate.rego.location import NOWHERE, Location
from regate.rego.syntax.nodes import Body, Call, Constant, ObjectTerm, Ref, Rule, Term, Unify, Var
from regate.rego.syntax.tree import Node, children, walk
from regate.rego.values import Value

# The steps from the top of `opa.runtime()` to a part of it.
_Steps: TypeAlias = tuple[Term, ...]

_ANY_KEY = Var("_", NOWHERE)


class RuntimeRead(NamedTuple):
    keys: tuple[Value, ...]  # as in ("env", "STAGE"). With fewer, anything below may be read
    location: Location


def runtime_reads(analysis: Analysis, query: Body = ()) -> Iterator[RuntimeRead]:
    """The parts of `opa.runtime()` that the rules, and an analysed query, may read."""
    tracker = _Tracker(analysis)
    for node in analysis.order:
        for rule in node.rules:
            usage = analysis.usage[rule]
            if "opa.runtime" in usage.builtins or not usage.rules.isdisjoint(tracker.rules):
                yield from tracker.reads_of_rule(node, rule)
    yield from tracker.reads(query, {})
    if any("http.send" in usage.builtins for usage in analysis.usage.values()):
        yield from _tls_variables([*analysis.usage, *query])


class _Tracker:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.rules: dict[Path, _Steps] = {}  # those that are `opa.runtime()` or its `env`
        self._function: tuple[RuleNode, Rule] | None = None

    def reads_of_rule(self, node: RuleNode, rule: Rule) -> Iterator[RuntimeRead]:
        self._function = (node, rule) if rule.args else None
        for branch in rule.branches:
            locals_: dict[str, _Steps] = {}
            yield from self.reads(branch.body, locals_)
            steps = self._steps(branch.value, locals_)
            is_whole = node.kind in (Kind.COMPLETE, Kind.FUNCTION) and node.path not in self.rules
            if steps is not None and _is_open(steps) and is_whole:
                self.rules[node.path] = steps
            else:
                yield from self.reads([branch.value, *rule.path], locals_)
        self._function = None

    def reads(self, nodes: Sequence[Node], locals_: dict[str, _Steps]) -> Iterator[RuntimeRead]:
        pending = list(reversed(nodes))
        while pending:
            node = pending.pop()
            if isinstance(node, Unify) and self._names_a_part(node, locals_):
                continue
            if (
                isinstance(node, Var | Ref | Call)
                and (steps := self._steps(node, locals_)) is not None
            ):
                yield from (RuntimeRead(keys, node.location) for keys in self._keys(steps))
                pending += _operands(node)
            elif isinstance(node, Ref) and isinstance(node.head, Var):
                pending += _operands(node)
            else:
                pending += reversed(children(node))

    def _names_a_part(self, unify: Unify, locals_: dict[str, _Steps]) -> bool:
        for name, value in ((unify.left, unify.right), (unify.right, unify.left)):
            steps = self._steps(value, locals_)
            is_new = isinstance(name, Var) and name.name not in locals_
            if isinstance(name, Var) and is_new and steps is not None and _is_open(steps):
                locals_[name.name] = steps
                return True
        return False

    def _steps(self, term: Term, locals_: dict[str, _Steps]) -> _Steps | None:
        match term:
            case Call(name=("opa", "runtime")):
                return ()
            case Call(name=("object", "get"), args=(source, key, _)):
                above = self._steps(source, locals_)
                is_path = isinstance(key, Constant) and type(key.value) is list
                keys = key.value if isinstance(key, Constant) and is_path else None
                below = (key,) if keys is None else [Constant(k, key.location) for k in keys]
                return None if above is None else (*above, *below)
            case Call(name=("data", *path)):
                return self.rules.get(tuple(path))
            case Var() | Ref() if is_root(term, "data"):
                return self._steps_in_rule(term.path if isinstance(term, Ref) else ())
            case Var():
                return locals_.get(term.name)
            case Ref():
                above = self._steps(term.head, locals_)
                return None if above is None else (*above, *term.path)
        return None

    def _steps_in_rule(self, path: Sequence[Term]) -> _Steps | None:
        keys = tuple(constant_prefix(path))
        for rule, steps in self.rules.items():
            if keys[: len(rule)] == rule:
                return (*steps, *path[len(rule) :])
        within = (steps for rule, steps in self.rules.items() if rule[: len(keys)] == keys)
        return next(((*steps, _ANY_KEY) for steps in within), None)

    def _keys(self, steps: _Steps) -> list[tuple[Value, ...]]:
        keys = tuple(constant_prefix(steps[:2]))
        names = self._arguments(steps[1]) if keys == ("env",) and steps[1:] else None
        return [("env", name) for name in names] if names else [keys]

    def _arguments(self, term: Term) -> list[Value] | None:
        """What callers pass for a parameter, as in `getenv(name)`, if all pass constants."""
        if not (self._function and isinstance(term, Var)):
            return None
        node, rule = self._function
        names = [each.name if isinstance(each, Var) else None for each in rule.args or ()]
        if term.name not in names:
            return None
        callers = (each for each, usage in self._analysis.usage.items() if node.path in usage.rules)
        passed = [
            call.args[names.index(term.name)]
            for call in walk(callers)
            if isinstance(call, Call) and call.name == ("data", *node.path)
        ]
        constants = constant_prefix(passed)
        return constants if len(constants) == len(passed) else None


def _operands(term: Var | Ref | Call) -> Sequence[Node]:
    """All that is within a term, but for the value that it takes a part of."""
    is_function = isinstance(term, Call) and term.name[0] == "data"
    return children(term)[0 if is_function else 1 :]


def _is_open(steps: _Steps) -> bool:
    return not steps or (len(steps) == 1 and constant_prefix(steps) == ["env"])


def _tls_variables(nodes: Sequence[Node]) -> Iterator[RuntimeRead]:
    """The options of `http.send` that name a variable, such as `tls_ca_cert_env_variable`."""
    for node in walk(nodes):
        if isinstance(node, ObjectTerm):
            pairs = [constant_prefix(entry) for entry in node.entries]
        elif isinstance(node, Constant) and type(node.value) is dict:
            pairs = [list(entry) for entry in node.value.items()]
        else:
            continue
        for key, *value in filter(None, pairs):
            if type(key) is str and key.startswith("tls_") and key.endswith("_env_variable"):
                yield RuntimeRead(("env", *value), node.location)
