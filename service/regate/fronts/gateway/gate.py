"""What the three gateways share: the input that a policy sees, and the verdict that follows."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import structlog

from regate.decisions.decider import Decider
from regate.decisions.decision import Decision
from regate.fronts.gateway.errors import RefusedError, ResultError
from regate.fronts.gateway.inputs import Check, InputMaker
from regate.fronts.gateway.verdicts import Verdict, read_result
from regate.rego.values import UNDEFINED

_BAD_REQUEST = 400
# A larger body can take milliseconds to parse, so that happens on a thread.
_INLINE_BODY_BYTES = 16 << 10

log = structlog.get_logger()


@dataclass(slots=True, kw_only=True)
class Gate:
    """Every failure becomes a denial, which only a dry run lets through."""

    decider: Decider
    path: str
    dry_run: bool
    inputs: InputMaker
    _undefined_in: str | None = field(default=None, init=False)  # the revision last warned of
    _grpc_in: str | None = field(default=None, init=False)

    def judge_inline(self, check: Check) -> Verdict | None:
        """None if it would be slow: then call `judge`."""
        if len(check.body) > _INLINE_BODY_BYTES:
            return None
        try:
            input = self._input(check)
        except RefusedError as error:
            return self.refuse(error)
        decision = self.decider.decide_inline(self.path, input)
        return self._verdict(decision) if decision else None

    async def judge(self, check: Check, timeout: float | None = None) -> Verdict:
        try:
            if len(check.body) > _INLINE_BODY_BYTES:
                input = await asyncio.to_thread(self._input, check)
            else:
                input = self._input(check)
        except RefusedError as error:
            return self.refuse(error)
        return self._verdict(await self.decider.decide(self.path, input, timeout=timeout))

    def refuse(self, error: RefusedError) -> Verdict:
        """For a request that the policy never sees."""
        cause = str(error)
        log.info("a gateway request was refused", cause=cause)
        return self._enforced(
            Verdict(False, http_status=_BAD_REQUEST, body=f"{cause}\n", cause=cause)
        )

    def fail(self, cause: str, decision_id: str = "") -> Verdict:
        """For a request that the policy gave no usable answer to. The client is not told why."""
        log.error("a gateway check failed", path=self.path, decision_id=decision_id, error=cause)
        return self._enforced(Verdict(False, decision_id=decision_id, cause=cause))

    def _input(self, check: Check) -> dict[str, Any]:
        if check.body and "grpc" in check.headers.get("content-type", ""):
            self._warn_of_grpc()
        return self.inputs.input_of(check)

    def _warn_of_grpc(self) -> None:
        snapshot = self.decider.live.snapshot
        if snapshot.revision != self._grpc_in:
            self._grpc_in = snapshot.revision
            if any("parsed_body" in m.location.source.text for m in snapshot.policy.setup.modules):
                log.warning("a gRPC body is not parsed, so the policy finds parsed_body null")

    def _verdict(self, decision: Decision) -> Verdict:
        if decision.error:
            return self.fail(decision.error.summary(), decision.id)
        if decision.result is UNDEFINED:
            verdict = Verdict(False, cause="the decision is undefined")
            self._warn_of_undefined(decision.snapshot.revision)
        else:
            try:
                verdict = read_result(decision.result)
            except ResultError as error:
                return self.fail(str(error), decision.id)
        verdict.decision_id = decision.id
        return self._enforced(verdict)

    def _enforced(self, verdict: Verdict) -> Verdict:
        if verdict.allowed or not self.dry_run:
            return verdict
        log.info(
            "dry run: a denial was let through",
            decision_id=verdict.decision_id,
            http_status=verdict.http_status,
            cause=verdict.cause or "the policy denies it",
        )
        return Verdict(
            True, dynamic_metadata=verdict.dynamic_metadata, decision_id=verdict.decision_id
        )

    def _warn_of_undefined(self, revision: str) -> None:
        """Only once a revision: it may be a mistyped path, or just a rule with no default."""
        if revision != self._undefined_in:
            self._undefined_in = revision
            log.warning("a gateway decision is undefined, which denies", path=self.path)
