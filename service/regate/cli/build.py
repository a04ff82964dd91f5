"""`regate build`: pack policies and data into a tarball."""

import glob
import os
from collections.abc import Sequence

import click

from regate.admission import compile_resources
from regate.bundles import load_sources
from regate.bundles.keys import Key
from regate.bundles.layout import SIGNATURES, TARBALL_SUFFIX
from regate.bundles.packing import pack, save_tarball
from regate.bundles.signatures import Verification
from regate.cli.checks import Checks, capabilities_option
from regate.cli.options import (
    OpaCommand,
    as_bundles_option,
    builtins_option,
    file_patterns,
    idle_option,
    ignore_option,
    rego_version_options,
    target_option,
    wrong_usage,
)
from regate.cli.output import exit_on_error, show_message, show_warnings
from regate.cli.signing import key_of, signature, signing_plugin_option
from regate.policy import Policy
from regate.rego.errors import COMPILE_ERROR, RegoError, raise_all, suggestion
from regate.rego.paths import path_keys
from regate.rego.runtime.access import lookup_path
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.values import UNDEFINED


@click.command("build", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--output", default="bundle.tar.gz", show_default=True, metavar="FILE")
@click.option("-r", "--revision", help="The bundle's revision, in place of its manifest's.")
@click.option(
    "--follow-symlinks", is_flag=True, expose_value=False, help="Links are always followed."
)
@click.option("--signing-key", metavar="KEY", help="Sign with this PEM file or HMAC secret.")
@click.option("--signing-alg", default="RS256", show_default=True, help="The keys' algorithm.")
@click.option("--claims-file", metavar="FILE", help="A JSON object of further claims to sign.")
@click.option("--verification-key", metavar="KEY", help="Demand that this key signed the sources.")
@click.option("--verification-key-id", default="default", show_default=True, help="The keys' name.")
@click.option("--scope", default="", help="The scope that the sources must be signed for.")
@click.option(
    "--exclude-files-verify",
    multiple=True,
    metavar="GLOBS",
    callback=file_patterns,
    help="Files that the sources' signature need not cover.",
)
@click.option(
    "-e", "--entrypoint", "entrypoints", multiple=True, metavar="PATH", help="A decision to expect."
)
@target_option
@click.option("-O", "--optimize", default=0, metavar="LEVEL", help="Changes nothing in the bundle.")
@idle_option("--debug", why="there is no optimiser to report on")
@idle_option("--partial-namespace", why="nothing is partially evaluated", is_flag=False)
@idle_option("--prune-unused", why="the bundle keeps every rule")
@idle_option("--wasm-include-print", why="Regate has no Wasm")
@signing_plugin_option
@capabilities_option
@as_bundles_option
@builtins_option
@ignore_option
@rego_version_options
def build(
    *,
    paths: tuple[str, ...],
    output: str,
    revision: str | None,
    signing_key: str | None,
    signing_alg: str,
    claims_file: str | None,
    verification_key: str | None,
    verification_key_id: str,
    scope: str,
    exclude_files_verify: tuple[str, ...],
    entrypoints: tuple[str, ...],
    optimize: int,
    checks: Checks,
    as_bundles: bool,
    builtins: tuple[str, ...],
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """Pack a bundle that Regate or OPA can serve.

    The policies are compiled first. The same files always give the same bytes, unless the
    signature's algorithm is a random one.
    """
    loose, bundles = ((), paths) if as_bundles else (paths, ())
    if verification_key is not None and not as_bundles:
        raise wrong_usage("--verification-key needs -b: only a bundle has a signature")
    if claims_file is not None and signing_key is None:
        raise wrong_usage("--claims-file needs --signing-key")
    if optimize > 0:
        show_message("warning: -O changes nothing: Regate optimises a policy when it loads it")
    for path in loose:
        if os.path.isfile(os.path.join(path, ".manifest")):
            show_message(f"warning: the .manifest in {path} is used only with -b")
    if output.endswith(TARBALL_SUFFIX):
        # Or `regate build .` would pack the last build's policies into the next.
        ignore += (glob.escape(os.path.basename(output)),)
    with exit_on_error(1):
        signer = _key("--signing-key", signing_key, signing_alg)
        verifier = _key("--verification-key", verification_key, signing_alg)
        sources = load_sources(
            loose,
            bundles,
            rego_version=rego_version,
            ignore=ignore,
            loose_resources=True,
            verification=Verification(
                keys={verification_key_id: verifier} if verifier else {},
                key_id=verification_key_id,
                scope=scope,
                exclude=exclude_files_verify,
            ),
        )
        custom = checks.builtins(builtins)
        policy = Policy.from_modules(sources.modules, data=sources.data, builtins=custom, lazy=True)
        checks.check_version(sources, rego_version)
        checks.check_capabilities(policy)
        _check_entrypoints(policy, entrypoints, are_needed=optimize > 0)
        admission = compile_resources(
            sources.resources, modules=sources.modules, builtins=custom, lazy=True
        )
        for rules in filter(None, (each.rules for each in admission.templates.values())):
            checks.check_capabilities(rules.policy, syntax=False)
        # What depends on how it is served is for `check` and the server to say.
        show_warnings([*sources.warnings, *(admission.warnings if admission.is_empty else ())])
        contents = pack(sources, revision=revision)
        if signer:
            contents[SIGNATURES] = signature(contents, signer, verification_key_id, claims_file)
        save_tarball(contents, output)


def _check_entrypoints(policy: Policy, paths: Sequence[str], *, are_needed: bool) -> None:
    """OPA looks at them only to optimise. Otherwise a wrong one is a warning."""
    root, errors = policy.analysis.tree.root, []
    for path in paths:
        keys = path_keys(path)
        nodes = (root.find(keys[:length]) for length in range(len(keys)))
        is_rule = root.find(keys) or any(node and node.written for node in nodes)
        if not is_rule and lookup_path(policy.store.data, keys) is UNDEFINED:
            hint = suggestion(path, ("/".join(map(str, node.path)) for node in root.subtree()))
            errors.append(RegoError(COMPILE_ERROR, f"undefined entrypoint {path}", None, hint))
    if are_needed:
        raise_all(errors)
    show_warnings(errors)


def _key(flag: str, given: str | None, algorithm: str) -> Key | None:
    return None if given is None else key_of(flag, given, algorithm)
