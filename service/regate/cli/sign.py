"""`regate sign`: write the `.signatures.json` of bundles as they stand."""

import os

import click

from regate.bundles.directory import read_folder
from regate.bundles.errors import BundleError, naming
from regate.bundles.layout import MAX_BYTES, SIGNATURES, is_signature
from regate.bundles.loader import local_path
from regate.bundles.saving import replacing
from regate.bundles.tarball import read_tarball
from regate.cli.options import OpaCommand, as_bundles_option, wrong_usage
from regate.cli.output import exit_on_error
from regate.cli.signing import key_of, signature, signing_plugin_option


@click.command("sign", cls=OpaCommand)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@as_bundles_option
@click.option("--signing-key", required=True, metavar="KEY", help="A PEM file or an HMAC secret.")
@click.option("--signing-alg", default="RS256", show_default=True, help="The key's algorithm.")
@click.option("--claims-file", metavar="FILE", help="A JSON object of further claims to sign.")
@click.option(
    "-o", "--output-file-path", "folder", default=".", metavar="FOLDER", help="Where to write it."
)
@signing_plugin_option
def sign(
    *,
    paths: tuple[str, ...],
    as_bundles: bool,
    signing_key: str,
    signing_alg: str,
    claims_file: str | None,
    folder: str,
) -> None:
    """Write a .signatures.json that covers every file of the bundles.

    As in OPA, it names a folder's files by the path that is typed here.
    """
    if not as_bundles:
        raise wrong_usage("give -b: only a bundle has a signature")
    with exit_on_error(1):
        key = key_of("--signing-key", signing_key, signing_alg)
        contents: dict[str, bytes] = {}
        for path in map(local_path, paths):
            for name, content in _every_file(path).items():
                if not is_signature(name) and contents.setdefault(name, content) != content:
                    raise BundleError(path, f"another of these bundles also has a {name}")
        signed = signature(contents, key, "", claims_file)
        with replacing(os.path.join(folder, SIGNATURES)) as file:
            file.write(signed)


def _every_file(path: str) -> dict[str, bytes]:
    if not os.path.isdir(path):
        with naming(path), open(path, "rb") as file:
            return read_tarball(path, file, max_bytes=MAX_BYTES)
    return {
        os.path.normpath(os.path.join(path, name)).lstrip("/"): content
        for name, content in read_folder(path).items()
    }
