"""A live cluster: the inventory, and audits.

    client = ClusterClient.connect(kubeconfig)      # a file, or "in-cluster"
    with ClusterWatcher(client) as watcher:
        watcher.prepare(policy)                     # blocks, before each revision goes live
        watcher.release(policy)                     # once it is live
        policy.admit(request, watcher.inventory)

With several processes, one watches and sends the batches of `watcher.subscribed` to the others.
Each of those has its own `ClusterInventory(ClusterClient.connect(kubeconfig))`, and calls `apply`.
"""

from regate.admission.cluster.changes import Change, Changed, Listed
from regate.admission.cluster.client import ClusterClient
from regate.admission.cluster.errors import ClusterError
from regate.admission.cluster.kubeconfig import IN_CLUSTER
from regate.admission.cluster.source import ClusterInventory
from regate.admission.cluster.watcher import ClusterWatcher

__all__ = [
    "IN_CLUSTER",
    "Change",
    "Changed",
    "ClusterClient",
    "ClusterError",
    "ClusterInventory",
    "ClusterWatcher",
    "Listed",
]
