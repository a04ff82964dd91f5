"""Metrics as plain values, which processes can send to each other, merge, and only then render."""

from regate.telemetry.metrics.families import Family, Metrics, merge, render, without_gauges

__all__ = ["Family", "Metrics", "merge", "render", "without_gauges"]
