"""Go's `time` package: durations, layouts and zones."""
