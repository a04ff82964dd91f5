"""The flags with which the Kubernetes commands load a policy, and the loading itself."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import click
from msgspec import Struct

from regate.admission import AdmissionPolicy, ProviderSettings, compile_admission
from regate.admission.model.config import GATEKEEPER_NAMESPACE
from regate.admission.review.omissions import ENGINE_WARNING
from regate.bundles import read_bundle
from regate.cache import Cache
from regate.cli.options import (
    Function,
    builtins_option,
    gatekeeper_namespace_option,
    host_options,
    ignore_option,
    taking_flags,
    with_options,
)
from regate.cli.output import show_warnings
from regate.net import make_host
from regate.rego.builtins.custom import load_builtins


class AdmissionFlags(Struct, frozen=True, dict=True):
    """A command need not have them all."""

    builtins: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    allow_env: tuple[str, ...] = ()
    provider_cert: str | None = None
    provider_key: str | None = None
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE
    ignore: tuple[str, ...] = ()

    @cached_property
    def compile_options(self) -> dict[str, Any]:
        """For `compile_resources`. All the policies of one run share a host, and so its cache."""
        certificate, key = self.provider_cert or "", self.provider_key or ""
        if bool(certificate) != bool(key):
            raise click.UsageError("give both --provider-cert and --provider-key, or neither")
        return {
            "builtins": load_builtins(self.builtins),
            "host": make_host(allowed_hosts=self.allow_host or None, allowed_env=self.allow_env),
            "providers": ProviderSettings(certificate_file=certificate, key_file=key),
            "gatekeeper_namespace": self.gatekeeper_namespace,
        }

    def load(
        self, paths: Sequence[str], cache: Cache | None = None, **options: Any
    ) -> AdmissionPolicy:
        """Warns of whatever has no effect. `options` are further ones of `compile_admission`."""
        options |= self.compile_options
        cache = cache and cache.apart_from(paths)
        bundles = [read_bundle(path, ignore=self.ignore, cache=cache) for path in paths]
        policy = compile_admission(bundles, cache=cache, **options)
        warnings = [*(warning for each in bundles for warning in each.warnings), *policy.warnings]
        warnings += policy.exceptions.expiry_warnings()
        runs_cel = options.get("allow_cel_only")
        show_warnings(each for each in warnings if not (runs_cel and each.code == ENGINE_WARNING))
        return policy


def provider_options(command: Function) -> Function:
    file = click.Path(exists=True, dir_okay=False)
    certificate = click.option(
        "--provider-cert", type=file, help="The client certificate for external data Providers."
    )
    key = click.option("--provider-key", type=file, help="That certificate's private key.")
    return certificate(key(command))


def admission_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `flags`, with an option for each."""
    return with_options(
        admission_flags(command),
        builtins_option,
        host_options,
        provider_options,
        gatekeeper_namespace_option,
        ignore_option,
    )


def admission_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `flags`, from those of the options that it has."""
    return taking_flags(command, AdmissionFlags)
