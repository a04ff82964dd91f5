"""The flags with which `eval`, `bench` and `test` load a policy, and the loading itself."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from regate.bundles import Sources, load_sources
from regate.cache import Cache
from regate.cli.checks import Checks, Query, check_options
from regate.cli.options import (
    builtins_option,
    cache_option,
    engine_option,
    host_options,
    ignore_option,
    rego_version_options,
    taking_flags,
    target_option,
    with_options,
)
from regate.cli.output import show_warnings
from regate.net import make_host
from regate.policy import Policy
from regate.rego.syntax.nodes import Module, RegoVersion


class PolicyFlags(Struct, frozen=True):
    allow_host: tuple[str, ...]
    allow_env: tuple[str, ...]
    builtins: tuple[str, ...]
    checks: Checks
    cache: Cache | None
    ignore: tuple[str, ...]
    rego_version: RegoVersion | None
    engine: str

    def sources(self, paths: Sequence[str], bundles: Sequence[str]) -> Sources:
        return load_sources(
            paths, bundles, rego_version=self.rego_version, ignore=self.ignore, cache=self.cache
        )

    def policy(
        self,
        sources: Sources,
        query: Query | None = None,
        *,
        modules: Sequence[Module] | None = None,
        strict: bool = False,
    ) -> Policy:
        """It has passed `-s` and `--capabilities`. `modules` stand in for those of the sources."""
        hosts = self.checks.hosts(self.allow_host)
        policy = Policy.from_modules(
            sources.modules if modules is None else modules,
            data=sources.data,
            lazy=True,
            strict=strict,
            engine=self.engine,
            builtins=self.checks.builtins(self.builtins),
            host=make_host(allowed_hosts=hosts, allowed_env=self.allow_env),
        )
        show_warnings([*sources.warnings, *policy.warnings(traps=False)])
        self.checks.check_version(sources, self.rego_version, has_query=bool(query))
        self.checks.check_capabilities(policy, query)
        self.checks.check_schemas(policy, query)
        return policy


def policy_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `flags`."""
    return with_options(
        taking_flags(command, PolicyFlags),
        host_options,
        builtins_option,
        check_options,
        cache_option,
        ignore_option,
        rego_version_options,
        engine_option,
        target_option,
    )
