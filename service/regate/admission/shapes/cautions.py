"""Warns where a new shape admits more, or less, than its options seem to say."""

from collections.abc import Iterator, Sequence

from regate.admission.model.requests import Request
from regate.admission.shapes.drafting import Draft
from regate.admission.shapes.pack import ask, query
from regate.admission.shapes.paths import pod_with
from regate.admission.shapes.variation import Variation
from regate.rego.values import Object

_BASELINE = 'data.regate.pod_security.breaches({"level": "baseline", "version": "latest"})'
_LOOSER = "cautions.looser(input.others, input.form, input.shape)"


def cautions(
    drafts: Sequence[Draft], variations: Sequence[Variation], earlier: Sequence[Object]
) -> Iterator[str]:
    for variation in variations:
        yield from _about_option(variation, drafts)
    for draft in drafts:
        if "require" in draft.shape:
            yield from _about_requirements(draft, drafts)
        if "namespaces" not in draft.shape:
            yield from _about_baseline(draft.source.name, draft.source.pod, draft.shape)
        if earlier and draft.shape.keys() & {"require", "namespaces"}:
            yield from _about_looser(draft, earlier)
    new = {draft.shape["digest"]: draft.shape for draft in drafts}
    for shape in (each for each in earlier if each["digest"] not in new):
        if "namespaces" not in shape:
            name = f"the earlier shape {shape['name']}"
            yield from _about_baseline(name, pod_with(shape["fields"]), shape)
        if new and shape.keys() & {"require", "namespaces"}:
            yield from _about_undone(shape, [*new.values()])


def _about_option(variation: Variation, drafts: Sequence[Draft]) -> Iterator[str]:
    if variation.is_required:
        return
    if not any(path in each.form["fields"] for each in drafts for path in each.paths[variation]):
        yield f"{variation.option}: no template has this value, so check its spelling"
    if any(ask("patterns.group_names(input.pattern)", pattern=variation.pattern)):
        yield f"{variation.option}: its named groups bind nothing. Use --require for that"
    varied = {p for each in drafts for p in each.paths[variation] if p in each.shape["vary"]}
    if any(ask("cautions.confines(input.path)", path=path) for path in varied):
        yield f"{variation.option}: a pod that leaves it out gets more access. Use --require"


def _about_requirements(draft: Draft, drafts: Sequence[Draft]) -> Iterator[str]:
    name, shape = draft.source.name, draft.shape
    # Of a workload's two shapes, one may lack a volume that the other has.
    siblings = (each for each in drafts if each.source is draft.source)
    call = "cautions.unmet(input.shape, input.form)"
    unmet = (set(ask(call, shape=each.shape, form=each.form)) for each in siblings)
    for path in sorted(set.intersection(*unmet)):
        pattern = shape["require"][path]
        yield f"{name} would itself be denied: {path} must be set and match {pattern}"
    for group in ask("cautions.lone_groups(input.shape)", shape=shape):
        yield f"{name}: only one group is named {group}, so it is bound to nothing"


def _about_baseline(name: str, template: Object, shape: Object) -> Iterator[str]:
    pod = template | {"apiVersion": "v1", "kind": "Pod"}
    advice = "any namespace can run it. Limit it with --only-in"
    if fixes := query("PodSecurity", _BASELINE, {"review": Request.for_object(pod).review}):
        yield f"{name} breaks the baseline standard ({'; '.join(fixes)}), and {advice}"
    elif paths := ask("cautions.beyond_baseline(input.shape)", shape=shape):
        reason = f"{', '.join(paths)} can vary"
        yield f"{name} may break the baseline standard ({reason}), and {advice}"


def _about_looser(draft: Draft, earlier: Sequence[Object]) -> Iterator[str]:
    for name in ask(_LOOSER, others=list(earlier), form=draft.form, shape=draft.shape):
        yield (
            f"{draft.source.name}: the earlier shape {name} still admits its pods without"
            " --require or --only-in. Delete that entry from the earlier registration"
        )


def _about_undone(earlier: Object, new: list[Object]) -> Iterator[str]:
    for name in ask(_LOOSER, others=new, form=earlier, shape=earlier):
        yield (
            f"{name} admits the pods of the earlier shape {earlier['name']} without its"
            " --require or --only-in. Give those options again"
        )
