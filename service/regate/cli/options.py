"""The options and the conventions that the commands modelled on OPA's share."""

import os
from collections.abc import Callable, Iterator
from functools import wraps
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from regate.compat.errors import GoError
from regate.compat.time.durations import parse_duration
from regate.compat.time.instants import SECOND

Function = TypeVar("Function", bound=Callable[..., Any])

LONGEST_WAIT = 24 * 3600.0  # seconds, for a query to which OPA sets no limit


class OpaCommand(click.Command):
    """Takes Go's spellings of flags, and exits with 1 on wrong usage, where click would give 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(
                ctx, list(self._respelled([*self._from_variables(args), *args]))
            )
        except click.UsageError as error:
            raise wrong_usage(error.format_message(), ctx) from None

    def _from_variables(self, args: list[str]) -> Iterator[str]:
        """As in OPA, `OPA_EVAL_FAIL_DEFINED=true` stands for the flag, unless that is given."""
        prefix, given = f"OPA_{self.name}_".upper(), {each.partition("=")[0] for each in args}
        spellings = {name: param.opts for param in self.params for name in param.opts}
        for variable, value in sorted(os.environ.items()):
            if variable.startswith(prefix) and value:
                flag = "--" + variable.removeprefix(prefix).lower().replace("_", "-")
                if flag not in spellings:
                    click.echo(f"warning: {variable} has no effect: there is no {flag}", err=True)
                elif given.isdisjoint(spellings[flag]):
                    yield f"{flag}={value}"

    def _respelled(self, args: list[str]) -> Iterator[str]:
        """`-f=raw` as `-f raw`, `--fail=true` as `--fail`, and `--fail=false` as `--no-fail`."""
        options = [param for param in self.params if isinstance(param, click.Option)]
        is_switch = {name: option.is_flag for option in options for name in option.opts}
        opposites = {name: each.secondary_opts for each in options for name in each.opts}
        for index, argument in enumerate(args):
            if argument == "--":
                yield from args[index:]
                return
            name, equals, value = argument.partition("=")
            if not equals or name not in is_switch:
                yield argument
            elif not is_switch[name]:
                yield from (name, value)
            elif click.BOOL.convert(value, None, None):
                yield name
            else:
                yield from opposites[name]


class _WrongUsageError(click.UsageError):
    exit_code = 1


def wrong_usage(message: str, ctx: click.Context | None = None) -> click.UsageError:
    return _WrongUsageError(message, ctx or click.get_current_context())


if TYPE_CHECKING:
    ParamType = click.ParamType[Any]
else:  # it takes a type argument only from click 8.4 on
    ParamType = click.ParamType


class Duration(ParamType):
    """Seconds, written as Go writes durations: `500ms`, `1m30s`."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if not isinstance(value, str):
            return float(value)
        complaint = f"{value!r} is not a duration such as 500ms, 5s or 1m30s"
        try:
            ns = parse_duration(value)
        except GoError:
            self.fail(complaint, param, ctx)
        return ns / SECOND if ns >= 0 else self.fail(complaint, param, ctx)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def given_params(ctx: click.Context) -> set[str]:
    """The names of those that were typed, or set by a variable."""
    return {n for n in ctx.params if ctx.get_parameter_source(n) is not ParameterSource.DEFAULT}


def with_options(command: Function, *options: Callable[[Any], Any]) -> Function:
    """`--help` lists them in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def taking_flags(command: Callable[..., None], kind: type[Any]) -> Callable[..., None]:
    """Gives the command `flags`: a struct of this kind, in place of the parameters that it has.

    Wrappers above this one still see each by its name.
    """

    @wraps(command)
    def with_flags(**given: Any) -> None:
        flags = kind(**{name: given.pop(name) for name in given.keys() & kind.__struct_fields__})
        command(flags=flags, **given)

    return with_flags


def comma_separated(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> Any:
    return [item for each in given for item in each.split(",") if item]


def file_patterns(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Any:
    from regate.compat.filepath import compile_pattern

    patterns = tuple(comma_separated(ctx, param, given))
    for pattern in patterns:
        try:
            compile_pattern(pattern)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return patterns


def _choose_version(ctx: click.Context, param: click.Parameter, given: bool) -> None:
    # With both flags v0 wins, as in OPA.
    chosen = ctx.params.setdefault("rego_version", None)
    if given and chosen != 0:
        ctx.params["rego_version"] = 0 if param.name == "v0_compatible" else 1


def rego_version_options(command: Function) -> Function:
    """Gives the command `rego_version`: 0, 1, or None to tell each file's by reading it."""
    for version in (1, 0):
        command = click.option(
            f"--v{version}-compatible",
            is_flag=True,
            expose_value=False,
            callback=_choose_version,
            help=f"Read policies as Rego v{version}, unless a bundle's manifest says otherwise.",
        )(command)
    return command


def _open_cache(_ctx: click.Context, _param: click.Parameter, wanted: bool) -> Any:
    from regate.cache import open_cache

    return open_cache() if wanted else None


def host_options(command: Function) -> Function:
    """Gives the command `allow_host` and `allow_env`."""
    allow_host = click.option(
        "--allow-host", multiple=True, metavar="HOST", help="Let policies reach only these hosts."
    )
    return allow_host(allow_env_option(command))


def source_options(command: Function) -> Function:
    """Gives the command the paths to load, and what `read_input` takes."""
    return with_options(
        command,
        click.option(
            "-d", "--data", "paths", multiple=True, metavar="PATH", help="Policy or data files."
        ),
        click.option("-b", "--bundle", "bundles", multiple=True, metavar="PATH", help="A bundle."),
        click.option(
            "-i", "--input", "input_file", metavar="FILE", help="The input, as JSON or YAML."
        ),
        click.option(
            "-I", "--stdin-input", is_flag=True, help="Read the input from standard input."
        ),
    )


def query_options(command: Function) -> Function:
    """Gives the command what `read_query` takes, the paths to load, and the query's scope."""
    return with_options(
        command,
        click.argument("query", required=False),
        source_options,
        click.option(
            "--stdin", "stdin_query", is_flag=True, help="Read the query from standard input."
        ),
        click.option("--package", metavar="NAME", help="Evaluate the query inside this package."),
        click.option(
            "--import", "imports", multiple=True, metavar="PATH", help="An import for the query."
        ),
    )


def cluster_options(command: Function) -> Function:
    """Gives the command `kubeconfig` and `context`."""
    kubeconfig = click.option(
        "--kubeconfig",
        metavar="FILE",
        help="A file, or in-cluster. By default, the one kubectl uses.",
    )
    context = click.option(
        "--context", metavar="NAME", help="In place of the kubeconfig's current context."
    )
    return kubeconfig(context(command))


def timeout_option(subject: str) -> Callable[[Function], Function]:
    """For Regate's own commands that make many decisions."""
    return click.option(
        "--timeout",
        type=Duration(),
        default="5s",
        show_default=True,
        callback=lambda _ctx, _param, seconds: seconds or inf,
        help=f"For each {subject}; 0 is no limit.",
    )


def idle_option(*names: str, why: str, is_flag: bool = True) -> Callable[[Function], Function]:
    """A flag of OPA's that changes nothing here, and says so."""

    def warn(flag: str) -> None:
        click.echo(f"warning: {flag} has no effect: {why}", err=True)

    return _foreign_option(names, warn, is_flag)


def refused_option(*names: str, why: str, is_flag: bool = True) -> Callable[[Function], Function]:
    """A flag of OPA's that it would be misleading to pass over."""

    def refuse(flag: str) -> None:
        raise wrong_usage(f"{flag} is not supported: {why}")

    return _foreign_option(names, refuse, is_flag)


def _foreign_option(
    names: tuple[str, ...], react: Callable[[str], None], is_flag: bool
) -> Callable[[Function], Function]:
    def callback(ctx: click.Context, _param: click.Parameter, given: object) -> None:
        if given and not ctx.resilient_parsing:
            react(names[-1])

    return click.option(*names, is_flag=is_flag, hidden=True, expose_value=False, callback=callback)


def _check_target(ctx: click.Context, _param: click.Parameter, given: str) -> None:
    if given != "rego" and not ctx.resilient_parsing:
        raise wrong_usage(f"-t {given}: Regate has only `-t rego`, and no Wasm or plans")


allow_env_option = click.option(
    "--allow-env", multiple=True, metavar="NAME", help="Let policies read this variable."
)
gatekeeper_namespace_option = click.option(
    "--gatekeeper-namespace",
    default="gatekeeper-system",
    show_default=True,
    metavar="NAME",
    help="The namespace of the one Gatekeeper Config that counts.",
)
ignore_option = click.option(
    "--ignore",
    multiple=True,
    metavar="GLOBS",
    callback=file_patterns,
    help="Leave out files and folders with these names, such as '*_test.rego,.*'.",
)
as_bundles_option = click.option(
    "-b", "--bundle", "as_bundles", is_flag=True, help="Load each path as a bundle."
)
format_option = click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["pretty", "json"]),
    default="pretty",
    show_default=True,
)
benchmem_option = idle_option("--benchmem", why="Python counts no allocations")
read_speed_option = idle_option(
    "--optimize-store-for-read-speed", why="data is always ready to be read"
)
target_option = click.option(
    "-t", "--target", default="rego", expose_value=False, callback=_check_target, help="Only rego."
)
strict_option = click.option(
    "-S", "--strict", is_flag=True, help="Refuse unused variables and imports."
)
builtins_option = click.option(
    "--builtins", multiple=True, metavar="MODULE", help="A Python module of custom built-ins."
)
cache_option = click.option(
    "--compile-cache/--no-compile-cache",
    "cache",
    default=True,
    envvar="REGATE_COMPILE_CACHE",
    callback=_open_cache,
    help="Keep compiled policy on disk, for the next run. On by default.",
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["native", "regopy"]),
    default="native",
    show_default=True,
    help="The evaluator.",
)
