"""Runs what partial evaluation leaves: as printed Rego, with none of the original rules."""

from regate import UNDEFINED, Policy
from regate.rego.partial.lowering import PartialRego


class Leftover:
    """`unknown_data` is the data of the residual, where it has unknowns there."""

    def __init__(self, policy, query, known=UNDEFINED, unknown_data=None, **asked):
        queries, self.modules = policy.partial_rego(query, known, PartialRego.as_text, **asked)
        self.queries = [query.strip() for query in queries]
        sources = {f"support-{index}.rego": text for index, text in enumerate(self.modules)}
        self._policy = Policy.compile(sources, unknown_data, 1, lazy=True, optimize=False)

    def query(self, input=UNDEFINED, **options):
        """The bindings of each solution, as `Policy.query` gives them. Some may repeat."""
        return [
            {name: value for name, value in bindings.items() if not name.startswith("__local")}
            for query in self.queries
            for bindings in self._policy.query(query or "true", input, **options)
        ]

    def __str__(self):
        return "\n\n".join([*(f"# Query\n{query}" for query in self.queries), *self.modules])
