"""Reading Rego, v0 and v1, into the trees of `nodes`. Any text gives a tree or a `RegoError`."""

from regate.rego.syntax.parser import parse_import, parse_module, parse_query

__all__ = ["parse_import", "parse_module", "parse_query"]
