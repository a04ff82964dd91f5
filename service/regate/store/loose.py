"""Files that are no bundle. As in OPA, they count as written by a client, who may change them."""

from collections.abc import Iterator, Sequence

from regate.bundles import Bundle, Sources
from regate.bundles.manifest import root_keys
from regate.rego.runtime.access import lookup_path
from regate.rego.values import UNDEFINED
from regate.store.snapshot import Written
from regate.store.writes import modules_outside, policy_id_of


class LooseFiles:
    def __init__(self, loaded: Sources) -> None:
        self._data = loaded.data
        self._modules = {policy_id_of(module): module for module in loaded.modules}
        self._warnings = [warning.one_line() for warning in loaded.warnings]

    def over(self, written: Written, earlier: "LooseFiles | None") -> Written:
        """These files take the place of the earlier ones. What else was written stays."""
        data, modules = dict(written.data), dict(written.modules)
        for key in earlier._data if earlier else ():
            data.pop(key, None)
        for id in earlier._modules if earlier else ():
            modules.pop(id, None)
        return Written(data | self._data, modules | self._modules)

    def warnings(self, bundles: Sequence[Bundle]) -> Iterator[str]:
        yield from self._warnings
        for bundle in bundles:
            why = f"is dropped, since the bundle {bundle.name} owns it: give that bundle `roots`"
            kept = modules_outside(self._modules, [bundle])
            yield from (f"the policy in {id} {why}" for id in self._modules if id not in kept)
            for root in bundle.roots if self._data else ():
                if lookup_path(self._data, root_keys(root)) is not UNDEFINED:
                    yield f"the data that files give at /{root} {why}"
