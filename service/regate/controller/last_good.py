"""The last version of each policy object that loaded, which stands in for a broken one.

It is kept in the cluster, as a `LastGoodVersion` named by the object's uid, so that it outlives a
restart. An object that is deleted and made again has a new uid, and so starts afresh.
"""

from collections.abc import Iterator
from functools import partial

from regate.admission import AdmissionPolicy
from regate.admission.model.stored import StoredResource
from regate.controller.kinds import LAST_GOOD
from regate.controller.objects import ClusterObjects
from regate.controller.writer import Writer
from regate.kube.objects import MANAGED_BY, generation_of, metadata_text, object_at, qualified_name
from regate.rego.values import Object, Value
from regate.store.snapshot import Snapshot


class LastGood:
    def __init__(self, objects: ClusterObjects) -> None:
        self._objects = objects
        self._loaded: dict[str, Object] = {}  # by this process
        self._stand_ins: dict[str, int] = {}  # the generation that each broken object was given

    def note(self, snapshot: Snapshot) -> None:
        """Call it with each revision that goes live."""
        policy, loaded, stand_ins = snapshot.admission, {}, {}
        for resource in stored_resources(policy):
            uid = resource.uid
            if not policy.fault_of(resource):
                loaded[uid] = resource.value
                continue
            stand_ins[uid] = generation_of(resource.last_good and resource.last_good.value)
            if resource.last_good:
                loaded[uid] = resource.last_good.value
        self._loaded, self._stand_ins = loaded, stand_ins

    def versions(self) -> dict[str, Object]:
        versions = dict(self._loaded)
        for uid, stored in self._stored().items():
            if generation_of(stored) > generation_of(versions.get(uid)):
                versions[uid] = stored
        return versions

    def has_news(self) -> bool:
        """Whether another replica has stored a later good version of something that is broken."""
        stored = self._stored() if self._stand_ins else {}
        return any(generation_of(stored.get(uid)) > used for uid, used in self._stand_ins.items())

    def store(self, writer: Writer) -> None:
        if not self._objects.has(LAST_GOOD):
            return
        names = {metadata_text(each, "name") for each in self._objects.of(LAST_GOOD)}
        present = {metadata_text(each, "uid") for each in self._objects.policy()}
        stored = self._stored()
        for uid, version in self.versions().items():
            if uid in present:
                subject = f"the last good version of {version['kind']} {qualified_name(version)}"
                send = partial(_put, writer, uid, version, exists=uid in names)
                writer.ensure(subject, version, stored.get(uid), send)
        for uid in names - present:
            remove = partial(writer.client.delete, LAST_GOOD.path(name=uid))
            writer.ensure(f"LastGoodVersion {uid}", None, True, remove)

    def _stored(self) -> dict[str, Object]:
        versions = (object_at(each, "object") for each in self._objects.of(LAST_GOOD))
        return {metadata_text(each, "uid"): each for each in versions if _is_whole(each)}


def stored_resources(policy: AdmissionPolicy) -> Iterator[StoredResource]:
    given = policy.vetting.resources if policy.vetting else ()
    return (each for each in given if isinstance(each, StoredResource))


def _put(writer: Writer, uid: str, version: Object, *, exists: bool) -> Value:
    if exists:
        patch = [{"op": "add", "path": "/object", "value": version}]
        path, json_patch = LAST_GOOD.path(name=uid), "application/json-patch+json"
        return writer.client.request("PATCH", path, body=patch, content_type=json_patch)["object"]
    metadata = {"name": uid, "labels": {MANAGED_BY: "regate"}}
    body = LAST_GOOD.whole({"metadata": metadata, "object": version})
    return writer.client.create(LAST_GOOD.path(), body)["object"]


def _is_whole(obj: Object) -> bool:
    return all(type(obj.get(key)) is str for key in ("apiVersion", "kind"))
