"""What a server serves: the snapshot, the sources of its bundles, reloading and writes."""
