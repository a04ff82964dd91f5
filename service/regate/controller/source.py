"""The cluster's policy objects, as one more source beside the bundles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from threading import Event
from typing import ClassVar

from regate.admission.model.stored import StoredResource, essentials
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


@dataclass(eq=False, kw_only=True)
class ClusterSource(Source):
    objects: ClusterObjects
    last_good: LastGood
    is_independent: ClassVar[bool] = True
    is_required: ClassVar[bool] = True
    # By uid: an object as it was last seen, with the digest of the policy in it.
    _digests: dict[str, tuple[Object, bytes]] = field(default_factory=dict)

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
        objects, before, self._digests = self.objects.policy(), self._digests, {}
        for obj in objects:
            seen, digest = before.get(uid := metadata_text(obj, "uid"), (None, b""))
            digest = digest if seen is obj else sha256(encode_json(essentials(obj))).digest()
            self._digests[uid] = obj, digest
        version = sha256(b"".join(digest for _, digest in self._digests.values())).hexdigest()
        return Offer(version, partial(self._read, objects, f"sha256:{version}"))

    def _read(self, objects: Sequence[Object], digest: str) -> Bundle:
        """Last good versions are chosen only now, when the revision before has been tried."""
        versions, resources = self.last_good.versions(), []
        for obj in objects:
            earlier = versions.get(metadata_text(obj, "uid"))
            is_earlier = earlier and generation_of(earlier) <= generation_of(obj)
            resources.append(StoredResource.of(obj, earlier if is_earlier else None))
        return Bundle(
            name=NAME,
            digest=digest,
            manifest=Manifest(roots=()),
            modules=(),
            data={},
            parsed={},
            resource_files=(ResourceFile(NAME, b"", tuple(resources)),),
        )
