"""`regate shape register`: print a `PodShape` constraint."""

from collections.abc import Callable
from typing import Any

import click

from regate.admission import shapes
from regate.admission.offline.manifests import read_manifests
from regate.cli.admission_flags import AdmissionFlags, admission_options
from regate.cli.options import flag_of, given_params
from regate.cli.output import exit_on_error, show, show_message, show_warnings
from regate.rego.values.yaml_codec import encode_yaml

_HEADER = (
    "# Written by `regate shape register`. To add shapes, give it this file with the others.\n"
)


def _each(parse: Callable[[str], Any]) -> Callable[..., list[Any]]:
    def callback(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> list[Any]:
        try:
            return [parse(text) for text in given]
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


@click.group("shape")
def shape() -> None:
    """Register the shapes of pods, for the PodShape pack."""


@shape.command("register")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--require",
    "requirements",
    multiple=True,
    metavar="PATH[=REGEX]",
    callback=_each(shapes.parse_requirement),
    help="A value that may differ but must be present. Groups of one name, as in (?P<tenant>.+), "
    "must match the same text, and one named namespace must match the pod's namespace.",
)
@click.option(
    "--only-in",
    multiple=True,
    metavar="NAMESPACE",
    callback=_each(shapes.parse_only_in),
    help="Admit the shapes only in this namespace. It can be a glob, such as team-*.",
)
@click.option(
    "--template-path",
    "template_paths",
    multiple=True,
    metavar="PATH",
    callback=_each(shapes.parse_path),
    help="Where a custom resource keeps a pod template, such as spec.template.",
)
@click.option(
    "--inject", multiple=True, metavar="FILE", help="The part of a Pod that an injector will add."
)
@click.option(
    "--vary",
    "variations",
    multiple=True,
    metavar="PATH[=REGEX]",
    callback=_each(shapes.parse_variation),
    help="A value that may differ or be absent, such as spec.containers.app.env.TENANT.value.",
)
@click.option(
    "--tolerate",
    "tolerances",
    multiple=True,
    type=click.Choice(shapes.TOLERANCES),
    help="Accept what a namespace adds, or the mark of an image check that failed open.",
)
@click.option("--name", help="The constraint's name.  [default: pod-shapes]")
@click.option(
    "-p", "--policy", "bundles", multiple=True, metavar="BUNDLE", help="Apply its mutators first."
)
@click.option(
    "-n",
    "--namespace",
    help="Where the mutators take an object to be, if it names no namespace.  "
    "[default: the first --only-in that is no glob, or default]",
)
@admission_options
def register(
    *,
    files: tuple[str, ...],
    requirements: list[shapes.Variation],
    only_in: list[str],
    template_paths: list[shapes.Steps],
    inject: tuple[str, ...],
    variations: list[shapes.Variation],
    tolerances: tuple[str, ...],
    name: str | None,
    bundles: tuple[str, ...],
    namespace: str | None,
    flags: AdmissionFlags,
) -> None:
    """Print a constraint that admits these pods and their copies, and no others.

    A FILE is YAML or JSON, a folder of them, or - for standard input. It holds Pods, workloads,
    or an earlier registration to add to. The options apply to the new shapes only. Those that take
    a path, a file or a bundle can be repeated, and so can --only-in and --tolerate.
    """
    if namespace is not None and not bundles:
        raise click.UsageError("--namespace is for --policy. To limit a shape, use --only-in")
    if not bundles:
        for idle in sorted(given_params(click.get_current_context()) & {*flags.__struct_fields__}):
            show_message(f"warning: {flag_of(idle)} has no effect without --policy")
    with exit_on_error(2):
        policy = flags.load(bundles, lazy=True) if bundles else None
        registration = shapes.register(
            read_manifests(files, lambda warning: show_warnings([warning])),
            name=name,
            template_paths=template_paths,
            injections=[each for file in inject for each in shapes.read_injections(file)],
            variations=[*variations, *requirements],
            tolerances=tolerances,
            only_in=only_in,
            policy=policy,
            namespace=namespace,
        )
    for warning in registration.warnings:
        show_message(f"warning: {warning}")
    show(_HEADER + encode_yaml(registration.constraint).removesuffix("\n"))
