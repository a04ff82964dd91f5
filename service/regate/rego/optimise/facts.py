"""What the passes know about the whole policy."""

from dataclasses import dataclass, field

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind, Path

# Calls can fan out at each level, so without a cache this many levels could take very long.
_DEEP_CALL_CHAIN = 5


@dataclass
class Facts:
    static: set[Path] = field(default_factory=set)  # rules that follow from `data` alone
    deep: set[Path] = field(default_factory=set)  # functions atop a long chain of functions
    prints: bool = False

    def about(self, paths: set[Path]) -> object:
        """Equal for two revisions if the passes would treat a rule that uses these alike."""
        return self.prints, paths & self.static, paths & self.deep


def facts_of(analysis: Analysis) -> Facts:
    facts = Facts()
    heights: dict[Path, int] = {}
    for node in analysis.order:
        usages = [analysis.usage[rule] for rule in node.rules]
        used = analysis.uses[node.path]
        facts.prints |= any("internal.print" in usage.builtins for usage in usages)
        is_static = all(usage.is_static(analysis.builtins) for usage in usages)
        if is_static and used <= facts.static and not node.children:
            facts.static.add(node.path)
        if node.kind is Kind.FUNCTION:
            heights[node.path] = 1 + max((heights.get(path, 0) for path in used), default=0)
            if heights[node.path] >= _DEEP_CALL_CHAIN:
                facts.deep.add(node.path)
    return facts
