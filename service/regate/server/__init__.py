"""The `regate serve` process: its settings, its log, and the wiring of its parts."""
