"""What another process needs in order to compile a policy again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from regate.admission import AdmissionPolicy
from regate.admission.model.packs import is_shipped
from regate.admission.model.templates import Template
from regate.admission.review.loading import compile_resources
from regate.bundles.resources import Resource
from regate.rego.syntax import parse_module
from regate.rego.syntax.nodes import RegoVersion
from regate.store.snapshot import SnapshotBuilder


@dataclass(frozen=True, slots=True)
class PolicySources:
    make_builder: Callable[[], SnapshotBuilder]  # one that can be pickled
    resources: Sequence[Resource] = ()
    modules: Sequence[tuple[str, str, RegoVersion]] = ()

    def of(self, resources: Sequence[Resource], templates: Iterable[Template]) -> Self:
        """With the Rego that those templates take from files beside them."""
        packs = (each.pack for each in templates if not is_shipped(each.resource))
        modules = {m.location.file: m for pack in packs for m in pack}
        texts = [(file, m.location.source.text, m.version) for file, m in modules.items()]
        return replace(self, resources=resources, modules=texts)

    def compile(self, *, lazy: bool = False) -> AdmissionPolicy:
        builder = self.make_builder()
        return compile_resources(
            self.resources,
            modules=[parse_module(*each) for each in self.modules],
            builtins=builder.builtins,
            host=builder.host,
            engine=builder.engine,
            gatekeeper_namespace=builder.gatekeeper_namespace,
            controlled=builder.controlled,
            providers=builder.providers,
            lazy=lazy,
        )
