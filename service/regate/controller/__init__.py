"""`serve --controller`: policy from a cluster's objects, and all that is written back there."""
