"""What a mutator may change in an object that is already stored.

An object that is older than a mutator lacks its change. If the API server refuses that change in
an update, the object could never be updated again, not even to lose a finalizer.
"""

from regate.admission.model.requests import Request
from regate.kube.objects import POD, GroupVersionKind, object_at
from regate.rego.values import Object, Value, equal

_JOB = GroupVersionKind("batch", "v1", "Job")
_CONTAINER_LISTS = ("containers", "initContainers")
_MUTABLE_IN_A_POD = ("tolerations", "activeDeadlineSeconds", "schedulingGates")
_MUTABLE_WHILE_GATED = ("nodeSelector", "affinity")
_RELEASED_BY = ("finalizers", "ownerReferences")


def spoils_update(request: Request, mutated: Object) -> bool:
    """Whether this change to the request's object would make a valid update fail."""
    old = request.old_object
    if request.operation != "UPDATE" or old is None or request.review.get("subResource"):
        return False
    if _is_release(request, old):
        return not equal(mutated | {"metadata": None}, request.object | {"metadata": None})
    if request.kind == POD:
        return _pod_may_become(old, request.object) and not _pod_may_become(old, mutated)
    if request.kind == _JOB and not object_at(old, "spec").get("suspend"):
        stored, given, changed = (
            object_at(o, "spec", "template") for o in (old, request.object, mutated)
        )
        return equal(stored, given) and not equal(stored, changed)
    return False


def _is_release(request: Request, old: Object) -> bool:
    """Whether the update changes finalizers or owners, and nothing outside `metadata`."""
    before, after = (object_at(each, "metadata") for each in (old, request.object))
    is_touched = any(before.get(key) != after.get(key) for key in _RELEASED_BY)
    return is_touched and equal(old | {"metadata": None}, request.object | {"metadata": None})


def _pod_may_become(old: Object, new: Object) -> bool:
    before, after = object_at(old, "spec"), object_at(new, "spec")
    mutable = _MUTABLE_IN_A_POD + (_MUTABLE_WHILE_GATED if before.get("schedulingGates") else ())
    deadline, later = (spec.get("activeDeadlineSeconds") for spec in (before, after))
    return (
        equal(_fixed_part(before, mutable), _fixed_part(after, mutable))
        and _is_within(before.get("tolerations"), after.get("tolerations"))
        and _is_within(after.get("schedulingGates"), before.get("schedulingGates"))
        and (type(deadline) is not int or (type(later) is int and later <= deadline))
    )


def _fixed_part(spec: Object, mutable: tuple[str, ...]) -> Object:
    fixed = {key: value for key, value in spec.items() if key not in mutable}
    for key in _CONTAINER_LISTS:
        if type(containers := fixed.get(key)) is list:
            fixed[key] = [object_at(each) | {"image": ""} for each in containers]
    return fixed


def _is_within(some: Value, others: Value) -> bool:
    items, among = (each if type(each) is list else [] for each in (some, others))
    return all(item in among for item in items)
