"""The console's side of the `Loader`: the views that are of the whole server."""

from contextlib import AbstractAsyncContextManager
from importlib.metadata import version

from regate.fronts.console.cluster import cluster_view
from regate.fronts.console.overview import Traffic, policy_view
from regate.rego.values import Object
from regate.replay.shadow import DECISIONS
from regate.server.loading import Loader
from regate.tasks import background


class ServerViews:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._traffic = loader, Traffic(loader.metrics)
        self._version = version("regate")

    def running(self) -> AbstractAsyncContextManager[None]:
        return background("console traffic", self._traffic.follow)

    async def view(self, name: str) -> Object:
        """For `Peers.ask_loader`."""
        views = {
            "about": self._about,
            "overview": self._overview,
            "cluster": self._cluster,
            "shadow": self._shadow,
        }
        return views[name]()

    def _about(self) -> Object:
        loader, store = self._loader, self._loader.live.store
        return {
            "version": self._version,
            "is_failing": bool(store.status.failure),
            "has_cluster": bool(loader.controller or store.snapshot.admission.constraints),
            "has_shadow": bool(loader.candidate),
        }

    def _overview(self) -> Object:
        view = {"traffic": self._traffic.view(), "workers": self._loader.settings.workers}
        return policy_view(self._loader.live) | view

    def _cluster(self) -> Object:
        loader = self._loader
        audits = loader.controller.audits if loader.controller else None
        policy = loader.live.store.snapshot.admission
        enforcement = loader.controller.enforcement(policy) if loader.controller else {}
        warnings = loader.live.store.status.warnings
        return cluster_view(policy, audits, loader.metrics(), enforcement, warnings)

    def _shadow(self) -> Object:
        loader = self._loader
        assert loader.candidate
        counts = {name: count for (name,), count in loader.metrics().get(DECISIONS, {}).items()}
        return {"candidate": policy_view(loader.candidate), "counts": counts}
