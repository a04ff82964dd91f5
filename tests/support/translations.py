"""Asks a real API server what translated policies decide, and Regate what their Rego does."""

import copy
import json
import os
import re
from contextlib import contextmanager

from regate.admission.export.catalogue import regular_plural
from regate.admission.export.vap import export_constraint
from regate.admission.model.inventory import Inventory
from regate.admission.model.requests import ZERO_FIELDS, Request
from regate.kube.objects import GroupVersionKind
from regate.rego.values.json_codec import decode_json
from tests.support.cluster import manifest

# For each sample. Without it, tests use only a part of the constraints and of the samples.
VARIATIONS = int(os.environ.get("REGATE_TRANSLATION_VARIATIONS", 0))
GROUP = "test.regate.dev"
USER = {"username": "admin", "groups": ["system:masters", "system:authenticated"]}
_WARNING = re.compile(r"ValidatingAdmissionPolicy '([^']*)' with binding '[^']*': (.*)")
_ROOM_FOR_WARNINGS = 3000  # characters. The API server drops warnings after 4,096
_ODD_VALUES = [None, True, False, 0, 1, -1, 1000, 0.5, "", "x", "1", "é/É", "a\nb", [], ["x"], {}]
_ODD_VALUES += [[{}], [None], {"name": "x"}, {"x": False}]
_QUANTITIES = ["0", "1", "200m", "201m", "0.2", "1Gi", "1025Mi", "1073741825", "500Mi", "1G", "2Ei"]


class Policies:
    """Exported constraints, by name, in force together.

    Each policy only warns, and only if the request's field manager has a 1 in its place.
    """

    MOST = 128  # the length of a field manager

    def __init__(self, cluster, exports):
        self.cluster, self.exports = cluster, exports
        self._names = {e.objects[0]["metadata"]["name"]: n for n, e in exports.items() if e.objects}
        assert len(self._names) <= self.MOST

    @contextmanager
    def enforced(self, rejected=None):
        """`rejected` gains the API server's reason for each policy that it does not take."""
        cluster, created = self.cluster, []
        try:
            for name, policy, binding in self._objects():
                response = cluster.create(policy, check=rejected is None)
                if response.is_success:
                    created += [policy, cluster.create(binding).json()]
                else:
                    rejected[name] = response.json()["message"]
            cluster.settle({"ValidatingAdmissionPolicy"})
            yield self
        finally:
            for each in created:
                cluster.delete(each)
            cluster.settle({"ValidatingAdmissionPolicy"})

    def _objects(self):
        for place, name in enumerate(self._names.values()):
            policy, binding = copy.deepcopy(self.exports[name].objects)
            chosen = f"dyn(request).?options.?fieldManager.orValue('').matches('^[01]{{{place}}}1')"
            policy["spec"]["matchConditions"].insert(0, {"name": "chosen", "expression": chosen})
            binding["spec"]["validationActions"] = ["Warn"]
            yield name, policy, binding

    def ask(self, obj, old=None, among=None):
        """The messages by constraint, and the object as a webhook is sent it. None if invalid."""
        messages, waiting = {}, set(among or self._names.values())
        while True:
            mask = "".join("01"[name in waiting] for name in self._names.values())
            path = self.cluster.path(obj) if old else self.cluster.collection(obj)
            params = {"dryRun": "All", "fieldManager": mask, "fieldValidation": "Ignore"}
            method = "PUT" if old else "POST"
            response = self.cluster.request(method, path, json=obj, params=params, check=False)
            if not response.is_success:
                return None
            warnings = response.headers.get_list("warning")
            for found in filter(None, map(_WARNING.search, warnings)):
                text = re.sub(r"\\(.)", r"\1", found[2][:-1])
                messages.setdefault(self._names[found[1]], []).append(text)
            if sum(map(len, warnings)) < _ROOM_FOR_WARNINGS:
                return messages, decode_json(response.content)
            assert waiting & messages.keys(), f"other warnings leave no room: {warnings}"
            waiting -= messages.keys()


class Bench(Policies):
    """The constraints of one policy."""

    def __init__(self, cluster, policy, namespaces=()):
        exports = {c.name: export_constraint(policy, c, from_rego=True) for c in policy.constraints}
        super().__init__(cluster, exports)
        self.policy, self._inventory = policy, Inventory.of(namespaces)
        self.verdicts = self.denials = 0

    def judge(self, obj, old=None):
        """The API server's messages and Regate's, by constraint. None for an invalid object."""
        if (answer := self.ask(obj, old)) is None:
            return None
        got, sent = answer
        wanted = {}
        for each in self.policy.admit(request_for(sent, old), self._inventory).violations:
            if each.constraint in self._names.values():
                wanted.setdefault(each.constraint, []).append(each.message)
        return got, wanted

    def differences(self, obj, old=None):
        """Where the verdicts differ, or CEL ends in an error. None for an invalid object."""
        if (judged := self.judge(obj, old)) is None:
            return None
        got, wanted = judged
        self.verdicts += len(self._names)
        self.denials += len(wanted)
        names = sorted(got.keys() ^ wanted.keys())
        return [(name, got.get(name), wanted.get(name), json.dumps(obj)) for name in names]


def request_for(obj, old=None):
    metadata, kind = obj["metadata"], GroupVersionKind.of(obj)
    review = ZERO_FIELDS | {key: metadata[key] for key in ("name", "namespace") if key in metadata}
    review |= {"kind": kind._asdict(), "object": obj, "oldObject": old, "userInfo": USER}
    review["operation"] = "UPDATE" if old else "CREATE"
    resource = regular_plural(kind.kind)
    review["resource"] = {"group": kind.group, "version": kind.version, "resource": resource}
    return Request.of(review)


def define_kind(cluster, kind):
    """A custom resource with no schema, whose fields can hold anything."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": (plural := regular_plural(kind))},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    version = "apiextensions.k8s.io/v1"
    definition = manifest(version, "CustomResourceDefinition", f"{plural}.{GROUP}", spec=spec)
    cluster.create(definition, check=False)


def places(value, path=()):
    items = (
        value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    )
    for key, item in items:
        if (*path, key) not in (("apiVersion",), ("kind",), ("metadata",)) and (
            path != ("metadata",) or key in ("labels", "annotations")
        ):
            yield (*path, key), item
        yield from places(item, (*path, key))


def varied(obj, random, donors, *, keeps_types):
    """A copy with a few fields removed, changed, or taken from other objects."""
    obj = copy.deepcopy(obj)
    for _ in range(random.randint(1, 3)):
        way = random.choice(["remove", "change", "change", "borrow", "borrow"])
        if not (found := list(places(random.choice(donors) if way == "borrow" else obj))):
            continue
        (*path, key), value = random.choice(found)
        holder = obj
        for step in path:
            if type(holder) is list and type(step) is int and holder:
                holder = holder[step % len(holder)]
            elif type(holder) is dict and type(step) is str:
                holder = holder.setdefault(step, {})
        if type(holder) is not (list if type(key) is int else dict):
            continue
        if way == "remove":
            del holder[key]
        elif way == "change":
            holder[key] = _other(value, path, random, keeps_types)
        elif type(holder) is list:
            holder.append(copy.deepcopy(value))
        else:
            holder[key] = copy.deepcopy(value)
    return obj


def _other(value, path, random, keeps_types):
    if not keeps_types and random.random() < 0.7:
        return copy.deepcopy(random.choice(_ODD_VALUES))
    if type(value) is bool:
        return not value
    if type(value) is int:
        return random.choice([0, 1, value - 1, value + 1, value * 2])
    if type(value) is str and path[-1:] in (["limits"], ["requests"]):
        return random.choice(_QUANTITIES)
    if type(value) is str:
        return random.choice(["", value[:-1], value[1:], value.upper(), f"{value}x", f"{value}/a"])
    return type(value)() if value is not None else None
