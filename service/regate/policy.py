"""`Policy`: compiled Rego with its data, ready to answer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict, TypeVar, Unpack

from regate.bundles import Bundle, merge_bundles, read_bundle
from regate.cache import Cache, ModuleReader, memo_for
from regate.compat.caches import SharedCache, cached
from regate.engines import ENGINES, Engine, Setup
from regate.engines.native import NativeEngine
from regate.engines.protocol import Decision, Solver, decision_at
from regate.net import make_host
from regate.rego.analysis.conflicts import data_conflicts
from regate.rego.analysis.environment import runtime_reads
from regate.rego.analysis.metadata import schema_blocks
from regate.rego.analysis.omissions import (
    unused_system_packages,
    withheld_documents,
    withheld_from_reads,
    withheld_input,
)
from regate.rego.analysis.pipeline import Analysis, analyse, analyse_query
from regate.rego.analysis.traps import hidden_lines, negated_operands
from regate.rego.analysis.tree import RuleTree
from regate.rego.analysis.usage import Usage
from regate.rego.builtins import BUILTINS
from regate.rego.builtins.custom import with_custom
from regate.rego.errors import (
    COMPILE_ERROR,
    EVAL_CANCEL_ERROR,
    EVAL_CONFLICT_ERROR,
    EVAL_INPUT_ERROR,
    EVAL_LIMIT_ERROR,
    ForeignValueError,
    OverBudgetError,
    RegoError,
    raise_all,
)
from regate.rego.paths import as_reference, numbered_keys, path_keys
from regate.rego.query import QueryText, Solution
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.runtime.host import Host
from regate.rego.syntax import parse_import, parse_module, parse_query
from regate.rego.syntax.nodes import Annotation, Body, Module, RegoVersion
from regate.rego.values import UNDEFINED, Object, Value, equal, to_plain
from regate.rego.values.json_codec import DecodeError, normalise

if TYPE_CHECKING:
    from regate.filters.filter import Filter
    from regate.filters.plans import Plan
    from regate.rego.explain.explainer import Explainer
    from regate.rego.explain.explanation import Explanation
    from regate.rego.explain.stand_ins import StandIns
    from regate.rego.partial.lowering import PartialRego
    from regate.rego.partial.query import PartialEvaluator, PartialQuery
    from regate.rego.partial.residual import Residual
    from regate.rego.tracing.events import Event, Mode
    from regate.rego.tracing.tracer import Recording, Tracer

Result = TypeVar("Result")
# A query, its package, its imports, and whether `false` is a solution.
_Asked: TypeAlias = tuple[str, str | None, tuple[str, ...], bool]

_DEFAULT_OPTIONS = Options()
_STRICT_OPTIONS = Options(strict_builtin_errors=True)
_REMEMBERED_PATHS, _LONGEST_REMEMBERED = 1024, 1024
# Tracing can meet these where deciding does not: it is slower, and has no index to skip a body.
_TRACING_ERRORS = (EVAL_CANCEL_ERROR, EVAL_LIMIT_ERROR, EVAL_CONFLICT_ERROR)


class CompileOptions(TypedDict, total=False):
    """The keyword arguments that every way of making a `Policy` takes."""

    engine: str  # "native" or "regopy"
    builtins: Iterable[Callable[..., Any]]  # custom built-ins
    host: Host | None  # the clock, the network and the environment that policy may use
    strict: bool  # also refuse unused variables and imports
    optimize: bool
    lazy: bool  # compile a rule only when a decision needs it. Errors still come at once
    previous: "Policy | None"  # an earlier revision, whose work may be reused


class PartialOptions(TypedDict, total=False):
    """The keyword arguments of partial evaluation."""

    unknowns: Sequence[str]  # refs, such as "input.docs". By default, all of the input
    package: str | None
    imports: Sequence[str]
    disable_inlining: Sequence[str]  # refs of the rules and packages that stay in the residual
    shallow_inlining: bool  # so does every rule and function that meets an unknown
    nondeterministic: bool  # call such built-ins, as `http.send`, where their operands are known


class Policy:
    """Immutable, and safe to share between threads. Every failure is a `RegoError`."""

    def __init__(
        self, modules: Sequence[Module], data: Object, **options: Unpack[CompileOptions]
    ) -> None:
        if unknown := options.keys() - CompileOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        name, previous = options.get("engine", "native"), options.get("previous")
        if name not in ENGINES:
            raise RegoError(COMPILE_ERROR, f"unknown engine {name!r}: use {' or '.join(ENGINES)}")
        self.setup = Setup(
            modules=tuple(modules),
            builtins=with_custom(options.get("builtins", ())),
            strict=options.get("strict", False),
            optimize=options.get("optimize", True),
            lazy=options.get("lazy", False),
        )
        # For what follows from the modules and the options alone. It is kept if they were cached.
        self.remember = memo_for(self.setup.modules, name, *_key_of(self.setup))
        earlier = previous.engine if previous else None
        self.engine: Engine = ENGINES[name](self.setup, earlier, self.remember)
        self.store = Store(data, options.get("host") or make_host())
        self._of_bundles: Sequence[RegoError] = ()  # warnings
        self._decisions: dict[str, tuple[Decision, bool]] = {}
        self._solver = cached(max_bytes=32 << 20, growth=300)(partial(_solver_of, self.engine))
        self._analysis = lru_cache(partial(_analysis_of, self.engine, self.setup))
        self._explainer = lru_cache(partial(_explainer_of, self._analysis))
        self._filter_plans = SharedCache(4 << 20)
        self._tracer = lru_cache(partial(_tracer_of, self._analysis))
        self._partial = lru_cache(partial(_partial_of, self.engine, self.setup))
        self._partial_queries = SharedCache()

    @classmethod
    def compile(
        cls,
        modules: Mapping[str, str],
        data: Mapping[str, Any] | None = None,
        rego_version: RegoVersion | None = None,
        *,
        cache: Cache | None = None,
        **options: Unpack[CompileOptions],
    ) -> Self:
        """Compiles Rego sources, given by file name. The data is copied."""
        if rego_version not in (None, 0, 1):
            raise RegoError(COMPILE_ERROR, f"rego_version is 0, 1 or None, not {rego_version!r}")
        parsed, errors, reader = [], [], ModuleReader(cache, list(modules))
        for file, text in modules.items():
            try:
                parsed.append(reader.parse(file, text, rego_version))
            except RegoError as error:
                errors.append(error)
        raise_all(errors)
        reader.save(parsed)
        document = _normalised({} if data is None else data, "data", COMPILE_ERROR)
        if type(document) is not dict:
            raise RegoError(COMPILE_ERROR, "data must be an object")
        return cls(parsed, document, **options)

    @classmethod
    def load(
        cls,
        *paths: str | PathLike[str],
        rego_version: RegoVersion | None = None,
        cache: Cache | None = None,
        **options: Unpack[CompileOptions],
    ) -> Self:
        """Compiles bundles, each a directory or a `.tar.gz`."""
        cache = cache and cache.apart_from(paths)
        bundles = [read_bundle(path, rego_version=rego_version, cache=cache) for path in paths]
        return cls.from_bundles(bundles, **options)

    @classmethod
    def from_bundles(cls, bundles: Sequence[Bundle], **options: Unpack[CompileOptions]) -> Self:
        modules, data = merge_bundles(bundles)
        policy = cls.from_modules(modules, data=data, **options)
        policy._of_bundles = [warning for bundle in bundles for warning in bundle.warnings]
        return policy

    @classmethod
    def from_modules(
        cls,
        modules: Sequence[Module],
        *,
        data: Object | None = None,
        **options: Unpack[CompileOptions],
    ) -> Self:
        """Compiles what a loader has parsed. The data must be Rego values, and is not copied."""
        near = [module for module in modules if _meets(module, data)] if data else []
        if near and any(data_conflicts(RuleTree(near).root, data)):  # the rest may be unparsed
            raise_all(data_conflicts(RuleTree(modules).root, data))
        return cls(modules, data or {}, **options)

    @property
    def analysis(self) -> Analysis:
        """The rules as Regate's compiler sees them, whichever engine decides."""
        return self._analysis()

    def prepare(self, documents: Iterable[Sequence[Value]]) -> None:
        """For a lazy policy: compiles in one go what the documents at these keys need."""
        if isinstance(self.engine, NativeEngine):
            self.engine.prepare(documents)

    def with_data(self, data: Object) -> Self:
        """The same rules over other data (Rego values, not copied). Nothing is compiled."""
        policy = copy(self)
        policy.store = Store(data, self.store.host)
        return policy

    def evaluate(
        self, path: str, input: Any = UNDEFINED, *, options: Options = _DEFAULT_OPTIONS
    ) -> Any:
        """The document at a path as plain JSON, or `UNDEFINED`."""
        decide, is_plain = self._decisions.get(path) or self._decision(path)
        if options.watches_errors:
            return self._run(decide, _plain_result, input, options)
        try:  # the usual case, without the two calls that `_run` would add
            value = decide(input, self.store, options)
            if is_plain or value is True or value is False or value is UNDEFINED:
                return value
            return to_plain(value)
        except (ForeignValueError, RecursionError, MemoryError):
            return self._run(decide, _plain_result, input, options)

    def explain(
        self,
        path: str,
        input: Any = UNDEFINED,
        *,
        options: Options = _DEFAULT_OPTIONS,
        stand_ins: "StandIns | None" = None,
    ) -> "Explanation":
        """Decides as `evaluate` does, and says why. What it reaches is compiled again for that."""
        if options.inline_budget is not None:
            raise OverBudgetError
        explainer, keys = self._explainer(), path_keys(path)
        quiet = replace(options, on_print=None, on_builtin_error=None)
        if (numbered := numbered_keys(path)) and self.evaluate(
            as_reference(numbered), input, options=quiet
        ) is not UNDEFINED:
            keys = numbered
        try:
            explain = partial(explainer.explain, keys, stand_ins=stand_ins)
            explanation: Explanation = self._run(explain, _as_it_is, input, options)
        except RegoError as error:
            if error.code not in _TRACING_ERRORS:
                raise
            try:
                result = self.evaluate(path, input, options=quiet)
            except RegoError as own:
                raise (error if own.summary() == error.summary() else own) from None
            return explainer.without_reasons(keys, result, f"tracing stopped: {error.summary()}")
        if isinstance(self.engine, NativeEngine):
            return explanation
        result = self.evaluate(path, input, options=quiet)
        if _same_result(result, explanation.result):
            return explanation
        return explainer.without_reasons(keys, result, f"natively, {explanation.summary}")

    def query(
        self, query: str, input: Any = UNDEFINED, *, strict_builtin_errors: bool = False
    ) -> list[dict[str, Any]]:
        """The values of the query's variables, for each of its solutions."""
        options = _STRICT_OPTIONS if strict_builtin_errors else _DEFAULT_OPTIONS
        return self._run(self._solver((query, None, (), False)), _plain_bindings, input, options)

    def solve(
        self,
        query: str,
        input: Any = UNDEFINED,
        *,
        package: str | None = None,
        imports: Sequence[str] = (),
        options: Options = _DEFAULT_OPTIONS,
    ) -> list[Solution]:
        """The solutions of a query as `opa eval` reports them, in Rego values."""
        return self._run(self._solver((query, package, tuple(imports), True)), list, input, options)

    def solver(
        self, query: str, *, package: str | None = None, imports: Sequence[str] = ()
    ) -> Callable[[Any, Options], list[Solution]]:
        """`solve` as a function of the input and the options, with the query compiled."""
        return partial(self._run, self._solver((query, package, tuple(imports), True)), list)

    def filter(
        self,
        path: str,
        input: Any = UNDEFINED,
        *,
        unknowns: Sequence[str] = (),
        mask_rule: str = "",
        options: Options = _DEFAULT_OPTIONS,
    ) -> "Filter":
        """The rows for which a rule is true, where each unknown, such as `input.docs`, is a row.

        Unless they are given, the rule's `compile` annotations name the unknowns and the mask rule.
        """
        if isinstance(unknowns, str):
            raise TypeError(f"unknowns is a list, such as [{unknowns!r}]")
        plan = self._filter_plan(path, unknowns, mask_rule, options)
        deadline = _Deadline(self.store, options)

        def evaluate(query: str, refs: Sequence[str]) -> "Residual":
            return deadline.run(self.partial, query, input, unknowns=refs, nondeterministic=True)

        condition = plan.condition(evaluate, input)
        plan.check_masks(evaluate)
        masks = deadline.run(self.evaluate, plan.mask_rule, input) if plan.mask_rule else UNDEFINED
        return plan.filter(condition, masks, options)

    def partial(
        self,
        query: str,
        input: Any = UNDEFINED,
        *,
        options: Options = _DEFAULT_OPTIONS,
        **asked: Unpack[PartialOptions],
    ) -> "Residual":
        """What is left of a query once all is evaluated that does not depend on the unknowns."""
        prepared = self._partial_query(query, options, **asked)
        residual: Residual = self._run(prepared.residual, _as_it_is, input, options)
        return residual

    def partial_rego(
        self,
        query: str,
        input: Any,
        present: "Callable[[PartialRego], Result]",
        *,
        options: Options = _DEFAULT_OPTIONS,
        **asked: Unpack[PartialOptions],
    ) -> Result:
        """The residual as OPA's queries and support modules. `present` runs within the limits."""
        prepared = self._partial_query(query, options, **asked)
        result: Result = self._run(partial(prepared.rego, present), _as_it_is, input, options)
        return result

    def evaluate_traced(
        self, path: str, input: Any, mode: "Mode", *, options: Options = _DEFAULT_OPTIONS
    ) -> "tuple[Any, list[Event]]":
        """What `evaluate` gives, and the trace that OPA's `explain` would show for it."""
        recording, numbered = self._recording(options), numbered_keys(path)
        for keys in [*filter(None, [numbered]), path_keys(path)]:  # as in `decision_at`
            result = self._run(self.engine.decision(keys), _plain_result, input, recording.options)
            if result is not UNDEFINED:
                break
        return result, self._tracer().trace_document(keys, input, self.store, recording, mode)

    def solve_traced(
        self,
        query: str,
        input: Any,
        mode: "Mode",
        *,
        package: str | None = None,
        imports: Sequence[str] = (),
        options: Options = _DEFAULT_OPTIONS,
    ) -> "tuple[list[Solution], list[Event]]":
        """What `solve` gives, and its trace."""
        recording = self._recording(options)
        found = self.solve(
            query, input, package=package, imports=imports, options=recording.options
        )
        text = query_text(query, package=package, imports=imports)
        return found, self._tracer().trace(text, input, self.store, recording, mode)

    def _filter_plan(
        self, path: str, unknowns: Sequence[str], mask_rule: str, options: Options
    ) -> "Plan":
        plan: Plan | None = self._filter_plans.get(asked := (path, mask_rule, *unknowns))
        if plan is None:
            if options.inline_budget is not None:
                raise OverBudgetError
            from regate.filters.plans import plan_filter

            plan = plan_filter(self.analysis, path, unknowns, mask_rule)
            self._partial()  # loading it takes none of the decision's time
            self._filter_plans.put(asked, plan, 1024 + 8 * sum(map(len, asked)))
        return plan

    def _partial_query(
        self,
        query: str,
        options: Options,
        *,
        unknowns: Sequence[str] = ("input",),
        package: str | None = None,
        imports: Sequence[str] = (),
        disable_inlining: Sequence[str] = (),
        shallow_inlining: bool = False,
        nondeterministic: bool = False,
    ) -> "PartialQuery":
        asked = query, package, tuple(imports), False
        settings = tuple(unknowns), tuple(disable_inlining), shallow_inlining, nondeterministic
        prepared: PartialQuery | None = self._partial_queries.get((asked, settings))
        if prepared is None:
            if options.inline_budget is not None:
                raise OverBudgetError
            evaluator, clock = self._partial(), Context(UNDEFINED, self.store, options)
            prepared = evaluator.prepare(_query_text(asked), *settings, clock.check_time)
            length = sum(map(len, (query, *unknowns, *disable_inlining)))
            self._partial_queries.put((asked, settings), prepared, 300 * length + prepared.size)
        return prepared

    def _recording(self, options: Options) -> "Recording":
        if options.inline_budget is not None:
            raise OverBudgetError
        from regate.rego.tracing.tracer import Recording

        return Recording(options, self.store)

    def warnings(self, *, traps: bool = True) -> list[RegoError]:
        """What was given and has no effect, and what the policy reads and is not shown.

        `traps` adds the places where valid Rego probably does not mean what its author thinks.
        """
        others = self.remember(("warnings", traps), partial(self._warnings, traps))
        return [*self._of_bundles, *self.withheld(), *others]

    def withheld(self) -> list[RegoError]:
        """The warnings of what OPA would show to the policy, and its host does not."""
        reads, documents = self.remember(
            "withheld",
            lambda: (list(runtime_reads(self.analysis)), list(withheld_documents(self.analysis))),
        )
        return [*withheld_from_reads(reads, self.store.host), *documents]

    def schema_annotations(self) -> list[Annotation]:
        """The METADATA blocks that have `schemas`. Only `check`, `eval` and `test` apply them."""
        modules = [each for each in self.setup.modules if "schemas" in each.location.source.text]
        return self.remember("schema blocks", lambda: schema_blocks(modules)) if modules else []

    def analysed_query(
        self, query: str, package: str | None = None, imports: Sequence[str] = ()
    ) -> tuple[Body, Usage]:
        """A query as Regate's compiler sees it, and what it uses."""
        text = query_text(query, package=package, imports=imports)
        return analyse_query(self.analysis, text.body, text.package, text.imports)

    def plan(self, query: str, *, package: str | None = None, imports: Sequence[str] = ()) -> str:
        """The plans of a query and of the rules that it reaches, as text for people to read."""
        from regate.rego.compiler import plans_of
        from regate.rego.ir.printer import plans_text

        text = query_text(query, package=package, imports=imports)
        return plans_text(plans_of(self.analysis, text, optimize=self.setup.optimize))

    def _warnings(self, traps: bool) -> list[RegoError]:
        return [
            *withheld_input(self.analysis),
            *unused_system_packages(self.analysis),
            *hidden_lines(self.setup.modules),
            *(negated_operands(self.setup.modules) if traps else ()),
        ]

    def _decision(self, path: str) -> tuple[Decision, bool]:
        """With whether its results are plain JSON already."""
        if len(self._decisions) >= _REMEMBERED_PATHS:
            self._decisions.clear()
        decide, is_plain = decision_at(self.engine, path), False
        if isinstance(self.engine, NativeEngine) and not numbered_keys(path):
            is_plain = self.engine.gives_plain(path_keys(path))
        if len(path) <= _LONGEST_REMEMBERED:
            self._decisions[path] = decide, is_plain
        return decide, is_plain

    def _run(
        self,
        evaluate: Callable[[Value, Store, Options], Any],
        present: Callable[[Any], Result],
        input: Any,
        options: Options,
    ) -> Result:
        store = self.store
        if options.watches_errors:
            store = Store(store.data, store.host)  # a cached value would hide its errors
        try:
            try:
                return present(evaluate(input, store, options))
            except ForeignValueError:
                # Input is used as it is, until it turns out to hold a tuple or the like.
                input = _normalised(input, "input", EVAL_INPUT_ERROR)
                return present(evaluate(input, store, options))
        except (RecursionError, MemoryError):
            message = "a value or a chain of rules is too large or too deeply nested"
            raise RegoError(EVAL_LIMIT_ERROR, message) from None


class _Deadline:
    """Holds several evaluations in a row to the one time limit of their options."""

    def __init__(self, store: Store, options: Options) -> None:
        self._clock, self._is_first = Context(UNDEFINED, store, options), True

    def run(self, evaluate: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
        options = self._clock.options
        if self._is_first:  # it is usually the only one, and a new `Options` is costly
            self._is_first = False
            return evaluate(*arguments, options=options, **keywords)
        options = replace(options, timeout=max(self._clock.seconds_left(), 0))
        try:
            return evaluate(*arguments, options=options, **keywords)
        except RegoError as error:
            if error.code == EVAL_CANCEL_ERROR:
                self._clock.check_time()  # its message has the whole limit, and not what was left
            raise


def _key_of(setup: Setup) -> tuple[object, ...]:
    """A custom built-in is linked by its name, so compiled code depends only on its signature."""
    custom = sorted(setup.builtins.keys() - BUILTINS.keys())
    builtins = map(setup.builtins.__getitem__, custom)
    signatures = [(b.name, b.operand_annotations, b.result_annotation) for b in builtins]
    return setup.strict, setup.optimize, signatures


def _meets(module: Module, data: Value) -> bool:
    """Whether the data has anything at, below or in the way of one of the module's rules."""
    for key in module.package:
        if type(data) is dict and (data := data.get(key, UNDEFINED)) is UNDEFINED:
            return False
    return type(data) is not dict or any(name in data for name in module.rule_names)


def _analysis_of(engine: Engine, setup: Setup) -> Analysis:
    if isinstance(engine, NativeEngine):
        return engine.analysis
    return analyse(setup.modules, setup.builtins)


def _explainer_of(analysis: Callable[[], Analysis]) -> "Explainer":
    from regate.rego.explain.explainer import Explainer

    return Explainer(analysis())


def _tracer_of(analysis: Callable[[], Analysis]) -> "Tracer":
    from regate.rego.tracing.tracer import Tracer

    return Tracer(analysis())


def _partial_of(engine: Engine, setup: Setup) -> "PartialEvaluator":
    from regate.rego.partial.query import PartialEvaluator

    native = engine if isinstance(engine, NativeEngine) else NativeEngine(setup)
    return PartialEvaluator(native.analysis, native.functions)


def _as_it_is(result: Result) -> Result:
    return result


def _same_result(first: Any, second: Any) -> bool:
    return first is second or (UNDEFINED not in (first, second) and equal(first, second))


def _solver_of(engine: Engine, asked: _Asked) -> Solver:
    return engine.solver(_query_text(asked))


def query_text(query: str, *, package: str | None, imports: Sequence[str]) -> QueryText:
    """A query as `Policy.solve` reads it."""
    return _query_text((query, package, tuple(imports), True))


def _query_text(asked: _Asked) -> QueryText:
    query, package, paths, report = asked
    imports = [parse_import(path) for path in paths]
    inside = parse_module("", f"package {package}", 1).package if package else ()
    return QueryText(parse_query(query, None, imports), inside, imports, report, key=asked)


def _plain_result(value: Value) -> Any:
    return value if value is UNDEFINED or value is True or value is False else to_plain(value)


def _plain_bindings(solutions: list[Solution]) -> list[dict[str, Any]]:
    return [to_plain(solution.bindings) for solution in solutions]


def _normalised(document: object, name: str, code: str) -> Value:
    try:
        return normalise(document)
    except DecodeError as error:
        raise RegoError(code, f"{name} is not JSON: {error}") from None
