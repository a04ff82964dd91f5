"""From procedures to Python functions, by way of `ast` nodes and never of source text."""
