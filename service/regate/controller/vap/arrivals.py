"""Knows which stored policies the API servers can be relied on to enforce."""

from collections.abc import Callable, Mapping
from time import monotonic

from regate.controller.vap.objects import Key
from regate.controller.vap.probe import Probe
from regate.controller.vap.stored import Version
from regate.controller.writer import Writer

Versions = tuple[Version | None, ...]  # of one constraint's objects


class Arrivals:
    """A probe reaches only one API server of a cluster, so the others get `delay` seconds more."""

    def __init__(self, new_probe: Callable[[], Probe], delay: float) -> None:
        self.probe = new_probe()
        self._new_probe, self._delay = new_probe, delay
        self._asked: dict[Key, Versions] = {}  # what the present probe speaks for
        self._due: dict[tuple[Key, Versions], float] = {}

    def follow(self, stored: Mapping[Key, Versions], writer: Writer) -> dict[Key, Versions]:
        """Those of them that have arrived."""
        self._due = {each: due for each, due in self._due.items() if each in stored.items()}
        unseen = dict(each for each in stored.items() if each not in self._due)
        if unseen and not self._asked:
            self.probe, self._asked = self._new_probe(), unseen
        if self.probe.store(writer) and self._asked and self.probe.is_answered(writer):
            self._due |= dict.fromkeys(self._asked.items(), monotonic() + self._delay)
            self._asked, writer.is_behind = {}, True
        now = monotonic()
        writer.is_behind |= any(now < due for due in self._due.values())
        return dict(x for x in stored.items() if x in self._due and now >= self._due[x])
