"""The decision log. `records` is its format, for writers and readers alike."""
