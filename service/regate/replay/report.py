"""What a replay has found, in memory that does not grow with the log."""

from dataclasses import dataclass, field
from typing import NamedTuple

from regate.replay.directions import Direction
from regate.replay.errors import UnreliableError
from regate.replay.reading import Damage
from regate.replay.replayer import Change, Replayer, path_of
from regate.telemetry.log.records import Record, RecordError

OTHERS = "(others)"  # in place of a path, once there are too many groups
MAX_GROUPS = 100  # of each direction, and of unreliable records
MAX_LISTED_LINES = 100


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(slots=True)
class Group:
    """Its example is its first record."""

    place: Place
    record: Record
    change: Change | None  # None for unreliable records
    count: int = 0


@dataclass
class Report:
    unchanged: int = 0
    changes: dict[Direction, dict[str, Group]] = field(
        default_factory=lambda: {direction: {} for direction in Direction}
    )
    unreliable: dict[tuple[str, str], Group] = field(default_factory=dict)  # by path and reason
    unreadable: int = 0
    damage: list[tuple[Place, str]] = field(default_factory=list)  # of the first unreadable lines

    def add(self, replayer: Replayer, file: str, line: int, found: Record | Damage) -> None:
        if isinstance(found, Damage):
            return self._add_damage(Place(file, line), found.complaint)
        try:
            change = replayer.replay(found, path := path_of(found))
        except RecordError as error:
            return self._add_damage(Place(file, line), str(error))
        except UnreliableError as error:
            key = (path, str(error))
            if key not in self.unreliable and len(self.unreliable) >= MAX_GROUPS:
                key = (OTHERS, "various reasons")
            self.unreliable.setdefault(key, Group(Place(file, line), found, None)).count += 1
            return None
        if change is None:
            self.unchanged += 1
            return None
        groups = self.changes[change.direction]
        name = path if path in groups or len(groups) < MAX_GROUPS else OTHERS
        groups.setdefault(name, Group(Place(file, line), found, change)).count += 1
        return None

    def _add_damage(self, place: Place, complaint: str) -> None:
        self.unreadable += 1
        if len(self.damage) < MAX_LISTED_LINES:
            self.damage.append((place, complaint))

    def changed(self, direction: Direction) -> int:
        return sum(group.count for group in self.changes[direction].values())

    @property
    def unreliable_count(self) -> int:
        return sum(group.count for group in self.unreliable.values())

    @property
    def decisions(self) -> int:
        return self.unchanged + sum(map(self.changed, Direction)) + self.unreliable_count
