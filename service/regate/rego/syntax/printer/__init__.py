"""Writing Rego in the layout of `opa fmt`.

That layout depends on where the source had its line breaks and comments (`layout`, `page`). Where
OPA's text would mean something else, or lose a comment, this one differs as little as it can.
"""

from regate.rego.syntax.printer.formatting import format_source
from regate.rego.syntax.printer.modules import print_tree

__all__ = ["format_source", "print_tree"]
