"""The shipped packs, and reading a PodSecurityConfiguration as a `PodSecurity` constraint."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from regate.admission.model.templates import names_a_package, template_kind
from regate.bundles import shipped_policies
from regate.bundles.documents import Warn, parse_rego
from regate.bundles.errors import naming
from regate.bundles.resources import FieldPath, Resource, parse_resources
from regate.cache import Cache, ModuleReader
from regate.kube.objects import object_at
from regate.rego.syntax.nodes import Module
from regate.rego.values import Object

_POD_SECURITY = "PodSecurityConfiguration"
POD_SECURITY_HOLDERS = (_POD_SECURITY, "AdmissionConfiguration")


def shipped_templates() -> dict[str, Resource]:
    """Each pack's ConstraintTemplate, by the kind that it defines."""
    found = {}
    for path in sorted(shipped_policies().glob("*/template.yaml")):
        with naming(str(path)):
            for resource in parse_resources(str(path), path.read_bytes()):
                found[template_kind(resource)] = resource
    return found


def is_shipped(template: Resource) -> bool:
    return Path(template.file).parent.parent == shipped_policies()


def read_pack(template: Resource, cache: Cache | None = None) -> tuple[Module, ...]:
    """The Rego in the folder of a template that was read from disk."""
    folder = Path(template.file).parent
    with naming(str(folder)):
        paths = sorted(folder.rglob("*.rego")) if names_a_package(template) else []
        paths, reader = [path for path in paths if not _is_test(path.name)], ModuleReader(cache)
        return tuple(parse_rego(str(path), path.read_bytes(), 1, reader) for path in paths)


def pack_among(modules: Sequence[Module], template: Resource) -> tuple[Module, ...]:
    """Those of a bundle's modules that are in the folder of a template."""
    if not names_a_package(template):
        return ()
    folder = Path(template.file).parent
    files = ((module.location.file, module) for module in modules)
    return tuple(m for file, m in files if folder in Path(file).parents and not _is_test(file))


def _is_test(file: str) -> bool:
    return file.endswith("_test.rego")


def pod_security_constraints(resource: Resource, warn: Warn) -> Iterator[Resource]:
    """A constraint for each PodSecurityConfiguration, alone or in an AdmissionConfiguration."""
    if resource.kind == _POD_SECURITY:
        yield _constraint(resource, (), resource.value)
        return
    plugins = resource.value.get("plugins")
    if type(plugins) is not list:
        raise resource.fault(("plugins",), "a list of plugins is required")
    for index, plugin in enumerate(plugins):
        path, configuration = ("plugins", index), object_at(plugin, "configuration")
        if configuration.get("kind") == _POD_SECURITY:
            yield _constraint(resource, path, configuration)
        elif object_at(plugin).get("name") == "PodSecurity" or "pod-security" in str(configuration):
            hint = "put it under `configuration`, or in the bundle as a file of its own"
            if configuration or not object_at(plugin).get("path"):
                raise resource.fault(path, f"it holds no {_POD_SECURITY}", hint)
            raise resource.fault((*path, "path"), "files outside the bundle are not read", hint)
        else:
            name = object_at(plugin).get("name")
            warn(resource.warning(path, f"the plugin {name} has no effect: only PodSecurity has"))


def _constraint(holder: Resource, path: FieldPath, configuration: Object) -> Resource:
    value = {
        "apiVersion": "constraints.gatekeeper.sh/v1beta1",
        "kind": "PodSecurity",
        "metadata": {"name": "pod-security"},
        "spec": {
            "parameters": {
                k: v for k, v in configuration.items() if k not in ("apiVersion", "kind")
            }
        },
    }
    return Resource(value, holder.file, holder.line_of(path))
