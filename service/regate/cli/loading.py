"""Loading a command's policy and input, with a warning of whatever has no effect."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from regate.bundles import BundleError, read_bundle
from regate.bundles.documents import parse_json_or_yaml, parse_text
from regate.bundles.loader import read_named_file
from regate.cli.options import wrong_usage
from regate.cli.output import show_warnings
from regate.rego.values import UNDEFINED, Value

if TYPE_CHECKING:
    from regate.admission import AdmissionPolicy, ProviderSettings
    from regate.cache import Cache

STDIN = "<stdin>"


def read_stdin() -> bytes:
    if sys.stdin is None:
        raise BundleError(STDIN, "standard input is closed")
    return sys.stdin.buffer.read()


def read_input(file: str | None, from_stdin: bool) -> Value:
    if not (file or from_stdin):
        return UNDEFINED
    content = read_named_file(file) if file else read_stdin()
    return parse_json_or_yaml(file or STDIN, content, lambda warning: show_warnings([warning]))


def read_query(
    query: str | None, stdin_query: bool, input_file: str | None, stdin_input: bool
) -> tuple[str, Value]:
    """A query and its input."""
    for wrong, advice in (
        ((query is not None) == stdin_query, "specify either a query argument or --stdin"),
        (stdin_query and stdin_input, "specify --stdin or --stdin-input but not both"),
        (input_file and stdin_input, "specify --stdin-input or --input but not both"),
    ):
        if wrong:
            raise wrong_usage(advice)
    text = parse_text(STDIN, read_stdin()) if query is None else query
    return text, read_input(input_file, stdin_input)


def provider_settings(certificate: str | None, key: str | None) -> "ProviderSettings":
    from regate.admission import ProviderSettings

    if bool(certificate) != bool(key):
        raise click.UsageError("give both --provider-cert and --provider-key, or neither")
    return ProviderSettings(certificate_file=certificate or "", key_file=key or "")


def load_admission(
    paths: Sequence[str], ignore: Sequence[str], cache: "Cache | None" = None, **options: Any
) -> "AdmissionPolicy":
    """`options` are those of `compile_admission`."""
    from regate.admission import compile_admission
    from regate.admission.review.omissions import ENGINE_WARNING

    cache = cache and cache.apart_from(paths)
    bundles = [read_bundle(path, ignore=ignore, cache=cache) for path in paths]
    policy = compile_admission(bundles, cache=cache, **options)
    warnings = [*(warning for each in bundles for warning in each.warnings), *policy.warnings]
    warnings += policy.exceptions.expiry_warnings()
    runs_cel = options.get("allow_cel_only")
    show_warnings(each for each in warnings if not (runs_cel and each.code == ENGINE_WARNING))
    return policy
