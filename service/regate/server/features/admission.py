"""Kubernetes admission, on both ports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from regate.server.feature import Feature, Leader, Loading, Server
from regate.server.options import value

if TYPE_CHECKING:
    from regate.admission import InventorySource
    from regate.store.cluster import ClusterLink


@dataclass(kw_only=True)
class Admission(Feature):
    kubeconfig: str | None = value(
        None,
        str,
        "FILE",
        "Read the inventory and namespaces from this cluster. In a pod, write in-cluster.",
    )
    cluster: ClusterLink | None = field(init=False, default=None)

    def prepare(self, loading: Loading) -> None:
        if not self.kubeconfig:
            return
        from regate.store.cluster import ClusterLink

        self.cluster = ClusterLink(self.kubeconfig)
        loading.cleanup.callback(self.cluster.close)
        loading.gates.append(self.cluster)

    async def lead(self, leader: Leader) -> None:
        if self.cluster:
            self.cluster.report_to(leader.live)
            if leader.crew:
                leader.crew.offer("inventory", self.cluster.watcher.subscribed)

    async def start(self, server: Server) -> None:
        from regate.decisions.admitter import Admitter
        from regate.fronts.grpc.admission import admission_methods
        from regate.fronts.webhook.routes import local_reviewer, webhook_routes

        decider = server.backend.decider
        inventory = await self._inventory(server)
        admitter = Admitter(decider, inventory, max_depth=server.settings.max_depth)
        server.routes += webhook_routes(local_reviewer(admitter))
        server.methods |= admission_methods(admitter)

    async def _inventory(self, server: Server) -> InventorySource | None:
        if not (self.kubeconfig and server.supervisor):
            return self.cluster.watcher.inventory if self.cluster else None
        from regate.admission.inventory.source import ClusterInventory
        from regate.kube.client import ClusterClient

        inventory = ClusterInventory(ClusterClient.connect(self.kubeconfig))
        await server.supervisor.follow("inventory", inventory.apply)
        return inventory
