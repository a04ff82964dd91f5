"""A pod's annotations also change through its status and its binding.

Nodes, network plugins and schedulers use those all the time, and must not wait for Regate. So a
match condition sends only the requests that touch an annotation which some constraint guards.
"""

from collections.abc import Collection, Iterable

from regate.admission.export.cel import globs, literal, strings
from regate.admission.model.constraints import Constraint
from regate.admission.model.errors import CheckError
from regate.rego.values import UNDEFINED, Object

GUARD_CONDITION = "guarded-pod-annotations"
GUARD_ROUTES = (("pods/status", "UPDATE"), ("pods/binding", "CREATE"), ("bindings", "CREATE"))


def guarded_annotations(constraint: Constraint) -> tuple[str, ...]:
    """Keys, each with an optional `*` at either end."""
    rules = constraint.template.rules
    if not (rules and rules.guards and constraint.guards_pods):
        return ()
    keys = rules.policy.evaluate(rules.guards, {"parameters": constraint.parameters})
    if keys is UNDEFINED:
        return ()
    if type(keys) is not list or any(type(key) is not str for key in keys):
        rule = f"`guarded_pod_annotations` of {constraint.kind} {constraint.name}"
        raise CheckError(f"{rule} must be a set of strings")
    return tuple(keys)


def guard_condition(resources: Collection[str], keys: Iterable[str]) -> Object:
    """Sends requests for these resources only if they change one of the keys, and all others."""
    expression = f"""\
request.resource.group != '' ||
!(request.resource.resource + '/' + request.?subResource.orValue('')
  in {strings(map(_with_slash, sorted(resources)))}) ||
[[object, oldObject].map(o, o == null ? {{}} : o.metadata.?annotations.orValue({{}}))].all(both,
  both[0] != both[1] && both.exists(each, each.exists(key,
    ({globs("key", sorted(keys))}) && both[0][?key] != both[1][?key])))"""
    return {"name": GUARD_CONDITION, "expression": expression}


def condition_sends(expression: str, resource: str, keys: Collection[str]) -> bool:
    """Whether a `guard_condition` sends each change to these keys. No keys means every request."""
    is_limited = literal(_with_slash(resource)) in expression
    return not is_limited or (bool(keys) and all(globs("key", [key]) in expression for key in keys))


def _with_slash(resource: str) -> str:
    return resource if "/" in resource else f"{resource}/"
