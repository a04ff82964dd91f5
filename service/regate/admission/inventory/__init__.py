"""Keeps `data.inventory` in step with a live cluster.

    with ClusterWatcher(ClusterClient.connect(kubeconfig)) as watcher:
        watcher.prepare(policy)  # blocks, before each revision goes live
        watcher.release(policy)  # once it is live
        policy.admit(request, watcher.inventory)

With several processes, one watches and sends the batches of `watcher.subscribed` to the others.
Each of those has a `ClusterInventory` of its own, and calls `apply`.
"""
