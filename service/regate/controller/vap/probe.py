"""Finds out when the API server acts on the policies and bindings that have been written.

It stores them at once, but compiles them later, or never if its admission plugin is off. It learns
of each kind in order. So once it denies a dry run by a policy and a binding that were changed last,
it has the others too.
"""

from functools import partial
from time import monotonic
from uuid import uuid4

from regate.controller.kinds import LAST_GOOD
from regate.controller.vap.objects import essence, own_object
from regate.controller.vap.stored import StoredPolicies
from regate.controller.writer import Writer
from regate.kube.discovery import BINDINGS, POLICIES
from regate.kube.errors import ClusterError
from regate.rego.values import Object

_LABEL = "regate.dev/probe"
_PATIENCE_SECONDS = 10.0


class Probe:
    """One question, about all that was stored before it was made."""

    def __init__(self, stored: StoredPolicies, owner: str) -> None:
        self.name = f"{owner}.probe"
        self.problem: str | None = None
        self._stored, self._owner = stored, owner
        self._label, self._token = {_LABEL: uuid4().hex}, uuid4().hex
        self._made_at = monotonic()

    def store(self, writer: Writer) -> bool:
        for wanted in self._objects():
            current, subject = self._stored.get(wanted), f"the {wanted['kind']} {self.name}"
            if current and not self._stored.is_own(current):
                self.problem = f"{subject} is not this controller's"
                return False
            send = partial(self._stored.put, wanted, current)
            if not writer.ensure(subject, essence(wanted), essence(current), send):
                self.problem = writer.problem(subject)
                return False
        return True

    def is_answered(self, writer: Writer) -> bool:
        """The dry run is of a kind that the controller may create, and nobody else uses."""
        obj = LAST_GOOD.whole({"metadata": {"name": self.name, "labels": self._label}})
        try:
            writer.client.request("POST", LAST_GOOD.path(), {"dryRun": "All"}, body=obj)
            reason = "its ValidatingAdmissionPolicy plugin may be off"
        except ClusterError as error:
            if self._token in error.message:
                self.problem = None
                return True
            reason = error.message
        if monotonic() < self._made_at + _PATIENCE_SECONDS:
            writer.is_behind = True
        else:
            self.problem = f"the API server is not seen to act on admission policies: {reason}"
        return False

    def _objects(self) -> list[Object]:
        rule = {"apiGroups": [LAST_GOOD.kind.group], "apiVersions": ["*"], "operations": ["CREATE"]}
        policy = {
            "failurePolicy": "Ignore",
            "matchConstraints": {"resourceRules": [rule | {"resources": [LAST_GOOD.name]}]},
            "validations": [{"expression": "false", "message": self._token}],
        }
        binding = {
            "policyName": self.name,
            "matchResources": {"objectSelector": {"matchLabels": self._label}},
            "validationActions": ["Deny"],
        }
        return [
            own_object(POLICIES, self.name, self._owner, policy),
            own_object(BINDINGS, self.name, self._owner, binding),
        ]
