"""The flags and the output formats of `regate eval --partial`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from regate.cli.options import Function, with_options, wrong_usage
from regate.cli.output import Record, errors_json, indented_json, show, show_errors
from regate.cli.tables import boxed
from regate.policy import PartialOptions
from regate.rego.errors import RegoError

if TYPE_CHECKING:
    from regate.rego.partial.lowering import PartialRego

_OPTIONS = [
    click.option("-p", "--partial", is_flag=True, help="Print what is left, given the unknowns."),
    click.option(
        "-u", "--unknowns", multiple=True, metavar="REF", help="Treat as unknown. Default: input."
    ),
    click.option(
        "--disable-inlining", multiple=True, metavar="REF", help="Keep these as support rules."
    ),
    click.option("--shallow-inlining", is_flag=True, help="Keep each rule that meets an unknown."),
    click.option(
        "--nondeterministic-builtins",
        "--nondeterminstic-builtins",  # as OPA spells it
        "nondeterministic",
        is_flag=True,
        help="With --partial, call built-ins such as http.send.",
    ),
]


def partial_options(command: Function) -> Function:
    """Gives the command the flags that `asked_partial` takes."""
    return with_options(command, *_OPTIONS)


def asked_partial(form: str, *, partial: bool, **flags: Any) -> PartialOptions | None:
    if not partial:
        if form == "source" or any(flags.values()):
            raise wrong_usage("-f source, --unknowns and the flags on inlining need --partial")
        return None
    if form not in ("json", "pretty", "source"):
        raise wrong_usage("with --partial, the format is json, pretty or source")
    return PartialOptions(
        unknowns=flags["unknowns"] or ["input"],
        disable_inlining=flags["disable_inlining"],
        shallow_inlining=flags["shallow_inlining"],
        nondeterministic=flags["nondeterministic"],
    )


def show_residual(form: str, rego: "PartialRego", errors: Sequence[RegoError]) -> None:
    if form == "json":
        tree = rego.as_json()
        if "support" in tree:
            tree["modules"] = tree.pop("support")
        report = Record(errors=errors_json(errors)) if errors else Record()
        report["partial"] = Record(tree)
        show(indented_json(report))
    elif errors:
        show_errors(errors)
    elif lines := list((_source if form == "source" else _table)(*rego.as_text())):
        show("\n".join(lines))


def _source(queries: list[str], modules: list[str]) -> Iterator[str]:
    for number, query in enumerate(queries, start=1):
        yield f"# Query {number}\n{query}"
    for number, module in enumerate(modules, start=1):
        yield f"# Module {number}\n{module.rstrip()}"


def _table(queries: list[str], modules: list[str]) -> Iterator[str]:
    sections = []
    for title, texts in ("Query", queries), ("Support", modules):
        for number, text in enumerate(texts, start=1):
            first, *others = text.rstrip().replace("\t", "  ").split("\n")
            sections.append([[f"{title} {number}", first], *(["", line] for line in others)])
    yield from boxed(sections, has_heading=False) if sections else ["undefined"]
