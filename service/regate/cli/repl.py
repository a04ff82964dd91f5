"""The REPL that `regate run` is without `--server`: its commands, and what it prints."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from regate.authoring.session import Session, Statement
from regate.cli.measures import TRACE_MODES, Measures
from regate.cli.options import LONGEST_WAIT
from regate.cli.output import show, show_errors, show_message
from regate.cli.partial import show_residual
from regate.cli.results import show_results
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.syntax.nodes import Import, Module, Rule
from regate.rego.syntax.printer import print_tree
from regate.rego.values.json_text import json_text

# By name: the operand, in brackets if it may be left out, and the help.
_COMMANDS = {
    "show": ("[debug]", "print the rules of the current package, or the settings"),
    "unset": ("NAME", "remove the rules of that name"),
    "unset-package": ("NAME", "remove the rules that were typed in that package"),
    "json": ("", "print results as JSON"),
    "pretty": ("", "print results for people"),
    "trace": ("[MODE]", "switch a trace on or off: full, notes, fails or debug"),
    "notes": ("", "the same as `trace notes`"),
    "fails": ("", "the same as `trace fails`"),
    "metrics": ("", "switch timings on or off"),
    "instrument": ("", "the same as `metrics`"),
    "profile": ("", "switch the profile on or off"),
    "unknown": ("[REF...]", "evaluate partially, with these unknown; with none, fully again"),
    "strict-builtin-errors": ("", "switch stopping at a built-in's error on or off"),
    "dump": ("[FILE]", "print the data, or write it to a file"),
    "help": ("[TOPIC]", "print this"),
    "exit": ("", "leave, as Ctrl+D does"),
}
_ONLY_OPAS = ("pretty-limit", "target", "types")
_STATEMENTS = """Type a query to evaluate it, a rule to define it, or a `package` or `import` line.
End a statement of several lines with an empty line.
The input is the document data.repl.input: start with `regate run repl.input:input.json`,
or define rules in `package repl.input`.
"""


class Repl:
    def __init__(self, session: Session, form: str, max_errors: int) -> None:
        self.is_over = False
        self._session, self._form, self._max_errors = session, form, max_errors
        self._measures = Measures()
        self._is_strict = False
        self._unknowns: list[str] = []
        self._unfinished: list[str] = []

    @property
    def prompt(self) -> str:
        return "| " if self._unfinished else "> "

    def words(self) -> Iterator[str]:
        yield from _COMMANDS
        yield from self._session.names()

    def abandon(self) -> None:
        self._unfinished = []

    def finish(self) -> None:
        """At the end of the input, a statement needs no empty line."""
        if self._unfinished:
            self.take("")

    def take(self, line: str) -> None:
        try:
            if self._unfinished:
                self._continue(line)
            elif line.strip() and not line.lstrip().startswith("#"):
                self._start(line)
        except RegoError as error:
            show_errors(error.errors, limit=self._max_errors)

    def _start(self, line: str) -> None:
        name, *operands = line.split()
        if (name := name.lower()) in _ONLY_OPAS and len(operands) < 2:
            show_message(f"error: Regate's REPL has no `{name}`")
        elif name in _COMMANDS:
            self._command(name, operands)
        else:
            try:
                statement = self._session.parse(line)
            except RegoError:
                self._unfinished = [line]
            else:
                self._run(statement)

    def _continue(self, line: str) -> None:
        if line:
            self._unfinished.append(line)
        else:
            text, self._unfinished = "\n".join(self._unfinished), []
            self._run(self._session.parse(text))

    def _run(self, statement: Statement) -> None:
        if isinstance(statement, str):
            self._evaluate(statement)
        elif isinstance(statement, Module):
            self._session.enter(statement)
        elif isinstance(statement, Import):
            self._session.add_import(statement)
        else:
            for rule in statement:
                self._define(rule)

    def _define(self, rule: Rule) -> None:
        verb = "re-defined" if self._session.define(rule) else "defined"
        if self._form != "json":
            where = f"package {self._session.package_name}"
            show(f"Rule '{rule.name}' {verb} in {where}. Type 'show' to see rules.")

    def _evaluate(self, query: str) -> None:
        session = self._session
        options = Options(
            timeout=LONGEST_WAIT,
            strict_builtin_errors=self._is_strict,
            on_print=lambda _, text: show(text, err=True),
        )
        session.policy.store.memo.clear()  # a remembered value would not print again
        policy, document = session.policy, session.input(options)
        scope: dict[str, Any] = {"package": session.package_name, "imports": session.imports}
        if self._unknowns:
            residual = policy.partial_rego(
                query,
                document,
                lambda rego: rego,
                unknowns=self._unknowns,
                options=options,
                **scope,
            )
            show_residual(self._form, residual, ())
        else:
            found, measured = self._measures.solve(
                policy, query, document, options=options, **scope
            )
            show_results(self._form, found, (), measured)

    def _command(self, name: str, operands: list[str]) -> None:
        session, measures = self._session, self._measures
        match [name, *operands]:
            case ["show"]:
                has_any = session.module.rules or session.module.imports
                text = print_tree(session.module, version=session.module.version)
                show(text.rstrip("\n") if has_any else "no rules defined")
            case ["show", "debug"]:
                show(json.dumps(self._settings(), indent="\t"))
            case ["unset", rule]:
                _warn_unless(session.unset(rule), "no matching rules in current module")
            case ["unset-package", package]:
                _warn_unless(session.unset_package(package), "no matching package")
            case ["json" | "pretty"]:
                self._form = name
            case ["trace"]:
                self._command("trace", ["full"])
            case ["trace", mode] | [mode] if mode in (*TRACE_MODES, "off"):
                is_off = mode in (measures.explain, "off")
                self._measures = replace(measures, explain=None if is_off else mode)
            case ["metrics" | "instrument"]:
                self._measures = replace(measures, metrics=not measures.metrics)
            case ["profile"]:
                self._measures = replace(measures, profile=not measures.profile)
            case ["unknown", *refs] if refs or self._unknowns:
                self._unknowns = refs
            case ["strict-builtin-errors"]:
                self._is_strict = not self._is_strict
            case ["dump"]:
                show(json_text(session.policy.store.data))
            case ["dump", file]:
                _write(file, json_text(session.policy.store.data))
            case ["help"] | ["help", _]:
                rows = (f"{f'{n} {given}':<23}{does}" for n, (given, does) in _COMMANDS.items())
                show("\n".join([_STATEMENTS, *rows]))
            case ["exit"]:
                self.is_over = True
            case _:
                show_message(f"usage: {name} {_COMMANDS[name][0]}".rstrip())

    def _settings(self) -> dict[str, object]:
        return {
            "explain": self._measures.explain or "off",
            "metrics": self._measures.metrics,
            "instrument": False,
            "profile": self._measures.profile,
            "strict-builtin-errors": self._is_strict,
        }


def _warn_unless(is_done: bool, warning: str) -> None:
    if not is_done:
        show(f"warning: {warning}")


def _write(file: str, text: str) -> None:
    try:
        Path(file).write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        show_message(f"error: {file}: {error.strerror}")
