"""Runs what partial evaluation leaves: as printed Rego, with none of the original rules."""

from regate import UNDEFINED, Policy
from regate.rego.partial.lowering import as_rego
from regate.rego.syntax.printer import print_tree


def printed(residual):
    """The text of each query, and of each support module."""
    queries, support = as_rego(residual)
    return [print_tree(query).strip() for query in queries], list(map(print_tree, support))


class Leftover:
    """`data` is for a residual that has unknowns there."""

    def __init__(self, residual, data=None, **options):
        self.queries, self.modules = printed(residual)
        sources = {f"support-{index}.rego": text for index, text in enumerate(self.modules)}
        self._policy = Policy.compile(sources, data, rego_version=1, **options)

    def query(self, input=UNDEFINED, **options):
        """The bindings of each solution, as `Policy.query` gives them. Some may repeat."""
        return [
            {name: value for name, value in bindings.items() if not name.startswith("__local")}
            for query in self.queries
            for bindings in self._policy.query(query or "true", input, **options)
        ]

    def __str__(self):
        return "\n\n".join([*(f"# Query\n{query}" for query in self.queries), *self.modules])
