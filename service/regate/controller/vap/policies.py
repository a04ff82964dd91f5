"""Keeps each constraint's policy and binding current, and says what the webhook is spared.

Two rules leave no moment at which a constraint is enforced by neither:

- The webhook is spared a request only once the API servers act on the policy that judges it.
- A policy is changed or removed only once they send the webhook all that it needs without it.

Every replica still judges what it is sent by all constraints, so only the leader needs to know any
of this. A new leader knows nothing, and so starts by having the webhook sent everything.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from regate.admission import AdmissionPolicy
from regate.admission.export.reach import Spared
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.controller.vap.arrivals import Arrivals, Versions
from regate.controller.vap.job import Translation
from regate.controller.vap.objects import (
    Key,
    constraint_of,
    digest_of,
    essence,
    key_of,
)
from regate.controller.vap.probe import Probe
from regate.controller.vap.stored import StoredPolicies
from regate.controller.vap.translations import Translations
from regate.controller.writer import Writer
from regate.kube.errors import ClusterError
from regate.kube.objects import is_deleted
from regate.rego.values import Object, Value

_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
# It can be so long that a status has no room left for what is wrong with it.
_QUOTED_EXPRESSION = re.compile(r'Invalid value: "(?:[^"\\]|\\.)*+": ')


class _InForce(NamedTuple):
    objects: tuple[Object, ...]
    versions: Versions


@dataclass(slots=True)
class _Round:
    writer: Writer
    webhook_is_ready: Callable[[], bool]
    knows_all: Callable[[], bool]  # whether no constraint can be missing from the revision
    is_held_up: bool = False

    def may_disturb(self) -> bool:
        """Whether a policy may now be changed or removed."""
        if not self.is_held_up and self.webhook_is_ready():
            return True
        self.is_held_up = self.writer.is_behind = True
        return False


class AdmissionPolicies:
    """Without `translations` it wants none, and removes those that an earlier run left."""

    def __init__(
        self, stored: StoredPolicies, owner: str, translations: Translations | None, delay: float
    ) -> None:
        self.translations, self.delay = translations, delay
        self.is_held_up = False  # a change waits for the webhook
        self._stored, self._owner = stored, owner
        self._changed: Callable[[], object] = lambda: None
        self.forget()

    def start(self, changed: Callable[[], object]) -> None:
        self._changed = changed
        if self.translations:
            self.translations.start(changed)

    def close(self) -> None:
        self._stored.close()
        if self.translations:
            self.translations.close()

    def forget(self) -> None:
        """While another replica leads."""
        self._in_force: dict[Key, _InForce] = {}
        self._refused: dict[Key, tuple[tuple[Object, ...], str]] = {}
        self._obstacles: dict[Key, str] = {}
        self._arrivals = Arrivals(partial(Probe, self._stored, self._owner), self.delay)
        self._has_looked = False

    def in_force(self, policy: AdmissionPolicy) -> dict[Constraint, Translation]:
        """For any thread. It follows a reload, an edit or a deletion before `store` has run."""
        if not (self.translations and self._stored.is_current):
            return {}
        known = self._in_force
        return {
            constraint: each
            for constraint, each in self.translations.of(policy).items()
            if known.get(_key(constraint)) == (each.objects, self._versions(each))
        }

    def spared(self, policy: AdmissionPolicy) -> dict[Constraint, Spared]:
        found = self.in_force(policy).items()
        return {constraint: Spared(each.spares, each.keeps) for constraint, each in found}

    def reasons(self, policy: AdmissionPolicy) -> dict[Constraint, str]:
        """Why each constraint has no policy in force, or needs the webhook beside it."""
        if not self.translations:
            return {}
        made, in_force = self.translations.of(policy), self.in_force(policy)
        waiting = self._stored.problem or self._arrivals.probe.problem
        reasons = {}
        for constraint in policy.constraints:
            translation = made.get(constraint)
            if translation and (constraint in in_force or not translation.objects):
                reasons[constraint] = translation.reason
            else:
                obstacle = self._obstacles.get(_key(constraint)) if translation else None
                reasons[constraint] = obstacle or waiting or "its policy is on its way"
        return reasons

    def store(
        self,
        policy: AdmissionPolicy,
        writer: Writer,
        webhook_is_ready: Callable[[], bool],
        knows_all: Callable[[], bool],
    ) -> Iterator[str]:
        """Gives its problems."""
        if self.translations:
            self.translations.want(policy)
        try:
            self._watch_if_needed()
        except ClusterError as error:
            yield f"old admission policies cannot be looked for: {error.message}"
        if not self._stored.is_current:
            self._in_force = {}
            writer.is_behind = self._stored.is_watched
            yield from filter(None, [self._stored.problem])
            return
        made = self.translations.of(policy) if self.translations else {}
        before = self._in_force, self._obstacles, self._arrivals.probe.problem
        if self.translations:
            self._note_arrivals(made, writer)
        now = _Round(writer, webhook_is_ready, knows_all)
        obstacles = {_key(x): self._store(_key(x), each, now) for x, each in made.items()}
        self._obstacles = {key: each for key, each in obstacles.items() if each}
        yield from self._prune(policy, made, now)
        self.is_held_up = now.is_held_up
        if before != (self._in_force, self._obstacles, self._arrivals.probe.problem):
            self._changed()
        yield from filter(None, [self._arrivals.probe.problem])
        for (kind, name), obstacle in self._obstacles.items():
            yield f"{kind} {name} has no admission policy of its own: {obstacle}"

    def _watch_if_needed(self) -> None:
        if not (self._stored.is_watched or self._has_looked):
            if self.translations or self._stored.finds_own():
                self._stored.watch(self._changed)
            self._has_looked = True

    def _versions(self, translation: Translation) -> Versions:
        return tuple(map(self._stored.version, translation.objects))

    def _note_arrivals(self, made: Mapping[Constraint, Translation], writer: Writer) -> None:
        right = {}
        for constraint, each in made.items():
            versions = self._versions(each)  # first, so that a later edit changes them
            if versions and all(versions) and all(self._holds(x, writer) for x in each.objects):
                right[_key(constraint)] = _InForce(each.objects, versions)
        arrived = self._arrivals.follow({key: x.versions for key, x in right.items()}, writer)
        self._in_force = {key: right[key] for key in arrived}

    def _holds(self, wanted: Object, writer: Writer) -> bool:
        return writer.holds(_subject(wanted), essence(wanted), essence(self._stored.get(wanted)))

    def _store(self, key: Key, translation: Translation, now: _Round) -> str | None:
        """Gives what keeps its objects from being stored, if that will not pass by itself."""
        for wanted in translation.objects:
            if refusal := self._refusal(key, translation):
                return refusal
            current, subject = self._stored.get(wanted), _subject(wanted)
            if current and not self._stored.is_own(current):
                return f"{subject} is not this controller's"
            if current and is_deleted(current):
                self._remove(current, now)
                return None
            # Someone's edit is undone at once, as that takes no enforcement away.
            if current and digest_of(current) != digest_of(wanted) and not now.may_disturb():
                return None
            send = partial(self._send, key, translation, wanted, current)
            if not now.writer.ensure(subject, essence(wanted), essence(current), send):
                return self._refusal(key, translation) or now.writer.problem(subject)
        return None

    def _send(
        self, key: Key, translation: Translation, wanted: Object, current: Object | None
    ) -> Value:
        try:
            return self._stored.put(wanted, current)
        except ClusterError as error:
            if error.status in _REFUSALS:
                cause = _QUOTED_EXPRESSION.sub("", error.message)
                self._refused[key] = translation.objects, f"the API server refused it: {cause}"
            raise

    def _refusal(self, key: Key, translation: Translation) -> str | None:
        objects, refusal = self._refused.get(key, ((), None))
        return refusal if objects == translation.objects else None

    def _prune(
        self, policy: AdmissionPolicy, made: Mapping[Constraint, Translation], now: _Round
    ) -> Iterator[str]:
        wanted, undecided = set[Key](), set[Key]()
        for constraint in policy.constraints if self.translations else ():
            key, translation = _key(constraint), made.get(constraint)
            if translation and translation.objects and not self._refusal(key, translation):
                wanted.update(map(key_of, translation.objects))
            elif not translation or _has_no_fallback(constraint):
                undecided.add(key)
        self._refused = {key: x for key, x in self._refused.items() if key in self._obstacles}
        own, probe = self._stored.own(), self._arrivals.probe.name
        others = [each for each in own if key_of(each)[1] != probe]
        orphans = {*map(constraint_of, others)} - {*map(_key, policy.constraints)}
        if orphans and not now.knows_all():
            undecided |= orphans
            names = ", ".join(map(" ".join, sorted(orphans)))
            yield f"the admission policies of {names} stay until all policy has loaded"
        # The probe goes last: the chart keeps the right to remove policies while it finds that.
        for each in others if others or self.translations else own:
            if key_of(each) not in wanted and constraint_of(each) not in undecided:
                self._remove(each, now)

    def _remove(self, obj: Object, now: _Round) -> None:
        if now.may_disturb():
            subject = f"the removal of {_subject(obj)}"
            remove = partial(self._stored.remove, obj)
            now.writer.ensure(subject, [obj["metadata"]["uid"]], True, remove)


def _has_no_fallback(constraint: Constraint) -> bool:
    """If only a policy enforces it, its last good one is better than none."""
    actions = constraint.actions
    return bool(actions[EnforcementPoint.VAP]) and not actions[EnforcementPoint.WEBHOOK]


def _key(constraint: Constraint) -> Key:
    return constraint.kind, constraint.name


def _subject(obj: Object) -> str:
    return f"the {' '.join(key_of(obj))}"
