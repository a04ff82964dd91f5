"""What the passes know about the whole policy."""

from msgspec import Struct, field

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind, Path

# From this many expressions on, its callees' included, a function is slower than a cache.
_COSTLY = 24
# The non-deterministic built-ins whose calls nobody can notice.
_UNNOTICED = ("crypto.x509.", "io.jwt.", "opa.runtime", "rand.intn", "time.now_ns", "uuid.")


class Facts(Struct):
    static: set[Path] = field(default_factory=set)  # rules that follow from `data` alone
    costly: set[Path] = field(default_factory=set)  # functions whose results are worth keeping
    sets: set[Path] = field(default_factory=set)  # partial sets
    acting: set[Path] = field(default_factory=set)  # rules that print, send or call custom code
    prints: bool = False

    def about(self, paths: set[Path]) -> object:
        """Equal for two revisions if the passes would treat a rule that uses these alike."""
        return self.prints, paths & self.static, paths & self.costly, paths & self.acting


def facts_of(analysis: Analysis) -> Facts:
    facts = Facts()
    costs: dict[Path, int] = {}
    for node in analysis.order:
        usages = [analysis.usage[rule] for rule in node.rules]
        used = analysis.uses[node.path]
        facts.prints |= any("internal.print" in usage.builtins for usage in usages)
        is_static = all(usage.is_static(analysis.builtins) for usage in usages)
        if is_static and used <= facts.static and not node.children:
            facts.static.add(node.path)
        called = (analysis.builtins[name] for usage in usages for name in usage.builtins)
        acts = any(b.nondeterministic and not b.name.startswith(_UNNOTICED) for b in called)
        if acts or node.children or not used.isdisjoint(facts.acting):
            facts.acting.add(node.path)
        if node.kind is Kind.SET:
            facts.sets.add(node.path)
        if node.kind is Kind.FUNCTION:
            own = sum(len(branch.body) for rule in node.rules for branch in rule.branches)
            costs[node.path] = min(_COSTLY, own + sum(costs.get(path, 0) for path in used))
            if costs[node.path] == _COSTLY:
                facts.costly.add(node.path)
    return facts
