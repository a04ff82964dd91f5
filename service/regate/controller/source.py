"""The cluster's policy objects, as one more source beside the bundles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from threading import Event
from typing import ClassVar, NamedTuple

from regate.admission.model.stored import StoredResource
from regate.bundles import Bundle
from regate.bundles.manifest import Manifest
from regate.bundles.resources import ResourceFile
from regate.controller.last_good import LastGood
from regate.controller.objects import ClusterObjects
from regate.kube.objects import generation_of, metadata_text
from regate.rego.values import Object
from regate.rego.values.json_codec import encode_json
from regate.store.sources import Offer, Source

NAME = "(cluster)"

_BATCH_SECONDS = 0.05  # `kubectl apply` of a folder should not compile once for each object


class _Seen(NamedTuple):
    object: Object
    resource: StoredResource
    digest: bytes


@dataclass(eq=False, kw_only=True)
class ClusterSource(Source):
    objects: ClusterObjects
    last_good: LastGood
    is_independent: ClassVar[bool] = True
    is_required: ClassVar[bool] = True
    _seen: dict[str, _Seen] = field(default_factory=dict)  # by uid

    @property
    def label(self) -> str:
        return NAME

    def open(self) -> Offer:
        self.offer = self._look()
        return self.offer

    def watch(self, changed: Callable[[], object], stopped: Event) -> None:
        self.objects.on_change((news := Event()).set)
        news.set()
        while not stopped.wait(_BATCH_SECONDS):
            if news.wait(1):
                news.clear()
                offer = self._look()
                is_new = not self.offer or self.offer.version != offer.version
                if is_new or self.last_good.has_news():
                    self.offer = offer
                    changed()

    def _look(self) -> Offer:
        seen = list(map(self._see, self.objects.policy()))
        self._seen = {each.resource.uid: each for each in seen}
        version = sha256(b"".join(each.digest for each in seen)).hexdigest()
        resources = [each.resource for each in seen]
        return Offer(version, partial(self._read, resources, f"sha256:{version}"))

    def _see(self, obj: Object) -> _Seen:
        known = self._seen.get(metadata_text(obj, "uid"))
        if known and known.object is obj:
            return known
        resource = StoredResource.of(obj)
        digest = sha256(encode_json(resource.value)).digest()
        return _Seen(obj, known.resource if known and known.digest == digest else resource, digest)

    def _read(self, current: Sequence[StoredResource], digest: str) -> Bundle:
        """Last good versions are chosen only now, when the revision before has been tried."""
        versions = self.last_good.versions()
        resources = [_with_last_good(each, versions.get(each.uid)) for each in current]
        return Bundle(
            name=NAME,
            digest=digest,
            manifest=Manifest(roots=()),
            modules=(),
            data={},
            parsed={},
            resource_files=(ResourceFile(NAME, b"", tuple(resources)),),
        )


def _with_last_good(resource: StoredResource, version: Object | None) -> StoredResource:
    # A later one was stored by a replica that is ahead of this one.
    if not version or generation_of(version) > generation_of(resource.value):
        return resource
    is_same = version is resource.value
    return replace(resource, last_good=resource if is_same else StoredResource.of(version))
