"""Regate's compiler checks the policy, and regopy evaluates it. Sets come back as arrays."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from time import monotonic
from typing import Any
from uuid import uuid4

from msgspec.structs import replace

from regate.engines.protocol import Decision, Setup, Solver
from regate.engines.regopy.source import Writer, literal, path_text, rule_name
from regate.engines.regopy.workers import ENGINE_ERROR, POOL, Worker
from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.pipeline import Analysis, analyse
from regate.rego.analysis.terms import PRINT, written_name
from regate.rego.builtins import BUILTINS
from regate.rego.errors import COMPILE_ERROR, TYPE_ERROR, OverBudgetError, RegoError, raise_all
from regate.rego.location import NOWHERE, Location
from regate.rego.query import Query, QueryText, Solution
from regate.rego.runtime.context import Options, Store
from regate.rego.syntax.nodes import Call, Term, Unify, Var
from regate.rego.syntax.tree import Node, walk
from regate.rego.values import UNDEFINED, Array, Value, to_plain
from regate.rego.values.json_codec import DecodeError, decode_json

_COMPILE_SECONDS = 60.0
_ROW = "regate_row"


class RegopyEngine:
    def __init__(self, setup: Setup) -> None:
        _warn_once()
        self._analysis = analyse(setup.modules, setup.builtins, strict=setup.strict)
        rules = [rule for module in setup.modules for rule in module.rules]
        used = [usage.builtins for usage in self._analysis.usage.values()]
        _refuse_lacking({name: place for each in used for name, place in each.items()}, rules)
        self._modules = [Writer().module(module) for module in setup.modules]
        self._renamed = {
            (*module.package, rule.name): (*module.package, rule_name(rule.name))
            for module in setup.modules
            for rule in module.rules
            if rule_name(rule.name) != rule.name
        }
        with POOL.worker(_COMPILE_SECONDS) as worker:
            self._build(worker, uuid4().hex, "true", {})

    def decision(self, keys: Sequence[Value]) -> Decision:
        for written, renamed in self._renamed.items():
            if tuple(keys[: len(written)]) == written:
                keys = (*renamed, *keys[len(written) :])
        query = f"{_ROW} = [{path_text(['data', *keys])}]"

        def decide(input: Value, store: Store, options: Options) -> Value:
            rows = self._rows(query, input, store, options)
            if len(rows) > 1:
                raise RegoError(ENGINE_ERROR, "regopy gave one document several values")
            return rows[0][0] if rows else UNDEFINED

        return decide

    def solver(self, query: QueryText) -> Solver:
        written = _WrittenQuery(self._analysis, query)
        _refuse_lacking(written.usage.builtins, query.body)
        return lambda *arguments: written.solutions(self._rows(written.text, *arguments))

    def _rows(self, query: str, input: Value, store: Store, options: Options) -> list[Array]:
        if options.inline_budget is not None:
            raise OverBudgetError
        started = monotonic()
        # regopy compiles the data into a query, so each store makes a program of its own.
        program = store.memo.setdefault((self, "program"), uuid4().hex)
        term = None if input is UNDEFINED else literal(input)
        with POOL.worker(options.timeout) as worker:
            seconds_left = options.timeout - (monotonic() - started)
            if not worker.ask("has", _COMPILE_SECONDS, program=program, query=query)["found"]:
                self._build(worker, program, query, store.data)
            reply = worker.ask(
                "evaluate",
                seconds_left,
                options.on_print and partial(options.on_print, NOWHERE),
                program=program,
                query=query,
                input=term,
                strict=options.strict_builtin_errors,
                env=store.host.runtime.get("env", {}),
            )
        return _rows_of(_checked(reply, ENGINE_ERROR)["output"])

    def _build(self, worker: Worker, program: str, query: str, data: Value) -> None:
        sources: dict[str, Any] = {"modules": self._modules, "data": literal(to_plain(data))}
        reply = worker.ask("build", _COMPILE_SECONDS, program=program, query=query, **sources)
        _checked(reply, COMPILE_ERROR)


class _WrittenQuery(Query):
    """A query whose last expression gathers its variables, and the values of its expressions."""

    def __init__(self, analysis: Analysis, query: QueryText) -> None:
        super().__init__(analysis, query)
        namespace = Namespace(analysis.tree, analysis.builtins, query.package, query.imports)
        names = [written_name(name) for name in self.row.variables]
        writer = Writer(lambda name: None if name in names else namespace.path_of(name))
        body, captures = list(query.body), [f"{_ROW}{index}" for index in self.row.captures]
        for index, name in zip(self.row.captures, captures, strict=True):
            expr = body[index]
            assert isinstance(expr.form, Term)
            body[index] = replace(expr, form=Unify(Var(name, expr.location), expr.form))
        lines = []
        for index, expr in enumerate(body):
            lines.append(writer.expr(expr))
            if index in self.row.captures and not self.keeps_false:
                lines.append(f"{_ROW}{index} != false")
        self.text = "\n".join([*lines, f"{_ROW} = [{', '.join(names + captures)}]"])
        self._width = len(names + captures)

    def solutions(self, rows: list[Array]) -> list[Solution]:
        if any(len(row) != self._width for row in rows):
            raise RegoError(ENGINE_ERROR, "regopy left a variable without a value")
        return [self.row.solution(row) for row in rows]


@cache
def _warn_once() -> None:
    logging.getLogger("regate").warning(
        "the regopy engine often answers differently from OPA: "
        "see its measured score in docs/compatibility.md"
    )


def _refuse_lacking(used: Mapping[str, Location], written: Iterable[Node]) -> None:
    """regopy would take the call of a built-in that it lacks for undefined."""
    lacking = {
        name: place
        for name, place in used.items()
        if name not in BUILTINS or name in _lacking_builtins()
    }
    for node in walk(written):
        # Analysis replaces these calls, and regopy is given no annotations.
        if isinstance(node, Call) and node.name[:2] == ("rego", "metadata"):
            lacking[".".join(node.name)] = node.location
    hint = "use the native engine"
    raise_all(
        RegoError(TYPE_ERROR, f"the regopy engine lacks the built-in {name}", place, hint)
        for name, place in lacking.items()
    )


@cache
def _lacking_builtins() -> frozenset[str]:
    with POOL.worker(_COMPILE_SECONDS) as worker:
        reply = worker.ask("lacking", _COMPILE_SECONDS, names=list(BUILTINS))
    return frozenset(_checked(reply, ENGINE_ERROR)["names"]) - {".".join(PRINT)}


def _checked(reply: dict[str, Any], default_code: str) -> dict[str, Any]:
    if "error" in reply:
        code = reply.get("code") or ""
        known = code.startswith(("eval_", "rego_"))
        raise RegoError(code if known else default_code, f"regopy: {reply['error']}")
    return reply


def _rows_of(output: str) -> list[Array]:
    if output == "undefined":
        return []
    try:
        results = decode_json(output if output.startswith("[") else f"[{output}]")
        return [result["bindings"][_ROW] for result in results]
    except (DecodeError, KeyError):
        raise RegoError(ENGINE_ERROR, "regopy gave an answer that cannot be read") from None
