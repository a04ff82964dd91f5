"""The continuous audit. Each run is a process of its own, so that it cannot delay admission."""
