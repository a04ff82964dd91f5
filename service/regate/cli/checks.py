"""What `-s` and `--capabilities` hold a policy to. A run that needs neither imports neither."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from regate.bundles import Sources
from regate.cli.capability_files import read_capabilities
from regate.cli.options import Function
from regate.cli.output import show_message
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins, unimplemented, with_custom
from regate.rego.errors import PARSE_ERROR, RegoError, raise_all
from regate.rego.syntax.nodes import Module, RegoVersion

if TYPE_CHECKING:
    from regate.rego.restrictions.capabilities import Capabilities
    from regate.rego.typecheck.types import Type

# A query, its package and its imports.
Query = tuple[str, str | None, Sequence[str]]


class Checks:
    schema_path: str | None = None
    capabilities: "Capabilities | None" = None

    def builtins(self, modules: Sequence[str]) -> list[Callable[..., Any]]:
        """Those of `--builtins`, and those that the capabilities only declare."""
        functions = load_builtins(modules)
        foreign = self.capabilities.foreign if self.capabilities else {}
        known = with_custom(functions)
        return functions + [unimplemented(n, each) for n, each in foreign.items() if n not in known]

    def hosts(self, allow_host: Sequence[str]) -> Sequence[str] | None:
        """Those that both `--allow-host` and `allow_net` allow. None is any."""
        if not self.capabilities or (listed := self.capabilities.allow_net) is None:
            return allow_host or None
        lowered = set(map(str.lower, listed))
        return [host for host in allow_host if host.lower() in lowered] if allow_host else listed

    def check_version(
        self, sources: Sources, asked: RegoVersion | None, *, has_query: bool = False
    ) -> None:
        """As in OPA, all is Rego v1 unless a flag or a manifest says otherwise."""
        if not self.capabilities or "rego_v1" in self.capabilities.features:
            return
        stated = {
            file.origin[0]: file.origin[2]
            for each in sources.bundles
            for file in each.parsed.values()
        }
        places = [m.location for m in sources.modules if stated.get(m.location.file, asked) != 0]
        if places or (has_query and asked != 0):
            message = "illegal capabilities: rego_v1 feature required for parsing v1 Rego"
            hint = "add --v0-compatible. With `import rego.v1`, a file reads the same in v0"
            raise RegoError(PARSE_ERROR, message, places[0] if places else None, hint)

    def check_capabilities(
        self, policy: Policy, query: Query | None = None, *, syntax: bool = True
    ) -> None:
        if not (capabilities := self.capabilities):
            return
        from regate.rego.restrictions.calls import unlisted_calls, unlisted_calls_in
        from regate.rego.restrictions.syntax import unsupported_syntax

        def check() -> bool:
            modules = policy.setup.modules if syntax else ()
            raise_all([error for m in modules for error in unsupported_syntax(m, capabilities)])
            raise_all(unlisted_calls(policy.analysis, capabilities.builtins))
            if query:
                body, usage = policy.analysed_query(*query)
                raise_all(unlisted_calls_in(body, body, usage, capabilities.builtins))
            return True

        policy.remember(("capabilities", capabilities.key(), syntax, query), check)

    def check_schemas(
        self,
        policy: Policy,
        query: Query | None = None,
        input_of: "Callable[[Module], Type | None] | None" = None,
    ) -> None:
        if not (self.schema_path or input_of or policy.schema_annotations()):
            return
        from regate.bundles.schemas import Fetcher, read_schemas

        named = read_schemas(self.schema_path) if self.schema_path else None
        fetcher = Fetcher((self.capabilities and self.capabilities.allow_net) or ())

        def check() -> bool:
            """Whether it read documents that the cache's key does not cover."""
            from regate.rego.schemas.checking import check_schemas  # slow to import
            from regate.rego.schemas.declarations import Declarations

            body = policy.analysed_query(*query)[0] if query else ()
            declared = Declarations(named, fetcher, self.schema_path)
            check_schemas(policy.analysis, declared, query=body, input_of=input_of)
            return bool(fetcher.fetched)

        if input_of or (policy.remember(("schemas", named, query), check) and not fetcher.fetched):
            check()


def _choose(ctx: click.Context, param: click.Parameter, given: str | None) -> None:
    checks = ctx.params.setdefault("checks", Checks())
    if param.name == "schema":
        checks.schema_path = given
        if given == "":  # as an unset variable leaves it
            show_message("warning: --schema has no effect: it names no file")
    elif given is not None:
        checks.capabilities = read_capabilities(given)


capabilities_option = click.option(
    "--capabilities",
    metavar="FILE|VERSION",
    expose_value=False,
    callback=_choose,
    help="Allow only what this capabilities file lists, or this version of OPA has.",
)


def check_options(command: Function) -> Function:
    """Gives the command `checks`, as `capabilities_option` does alone."""
    schema_option = click.option(
        "-s",
        "--schema",
        metavar="PATH",
        expose_value=False,
        callback=_choose,
        help="The JSON schema of the input, or a folder of schemas for annotations to name.",
    )
    return schema_option(capabilities_option(command))
