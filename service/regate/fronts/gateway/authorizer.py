"""What the three gateways share: the input that a policy sees, and the verdict that follows."""

from dataclasses import dataclass, field
from typing import Any

import structlog

from regate.decisions.decider import Decider
from regate.decisions.decision import Decision
from regate.decisions.work import Answer, Work
from regate.fronts.gateway.errors import RefusedError, ResultError
from regate.fronts.gateway.inputs import Check, InputMaker
from regate.fronts.gateway.verdicts import Verdict, read_result
from regate.rego.values import UNDEFINED, Value
from regate.telemetry.metrics.gateways import GatewayMetrics

_BAD_REQUEST = 400
# A form takes longer to parse than JSON of its size.
_BODY_FACTOR = 4

log = structlog.get_logger()


@dataclass(slots=True, kw_only=True)
class Authorizer:
    """Every failure becomes a denial, which only a dry run lets through."""

    decider: Decider
    path: str
    dry_run: bool
    inputs: InputMaker
    metrics: GatewayMetrics | None = None
    _undefined_in: str | None = field(default=None, init=False)  # the revision last warned of
    _grpc_in: str | None = field(default=None, init=False)

    def refuse(self, error: RefusedError) -> Verdict:
        """For a request that the policy never sees."""
        cause = str(error)
        if self.metrics:
            self.metrics.count_error("request_parse_error")
        log.info("a gateway request was refused", cause=cause)
        return self._enforced(
            Verdict(False, http_status=_BAD_REQUEST, body=f"{cause}\n", cause=cause)
        )

    def fail(self, cause: str, decision_id: str = "") -> Verdict:
        """For a request that the policy gave no usable answer to. The client is not told why."""
        if self.metrics:
            self.metrics.count_error("envoyauth_eval_error")
        log.error("a gateway check failed", path=self.path, decision_id=decision_id, error=cause)
        return self._enforced(Verdict(False, decision_id=decision_id, cause=cause))

    def input_of(self, check: Check) -> dict[str, Any]:
        if (
            check.body
            and not self.inputs.descriptors
            and "grpc" in check.headers.get("content-type", "")
        ):
            self._warn_of_grpc()
        return self.inputs.input_of(check)

    def _warn_of_grpc(self) -> None:
        snapshot = self.decider.store.snapshot
        if snapshot.revision != self._grpc_in:
            self._grpc_in = snapshot.revision
            if any("parsed_body" in m.location.source.text for m in snapshot.policy.setup.modules):
                log.warning("a gRPC body is not parsed, so the policy finds parsed_body null")

    def verdict_of(self, decision: Decision) -> Verdict:
        """Raises `ResultError`."""
        if self.metrics:
            self.metrics.observe(decision.seconds)
        if decision.error:
            return self.fail(decision.error.summary(), decision.id)
        if decision.result is UNDEFINED:
            verdict = Verdict(False, cause="the decision is undefined")
            self._warn_of_undefined(decision.snapshot.revision)
        else:
            verdict = read_result(decision.result)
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


class CheckWork(Work[Answer]):
    """One gateway's question. Whatever happens, it is answered with a verdict."""

    def __init__(self, authorizer: Authorizer, size: int) -> None:
        self.authorizer, self.path, self.size = authorizer, authorizer.path, size * _BODY_FACTOR

    def read_check(self) -> Check:
        """Raises `RefusedError`."""
        raise NotImplementedError

    def respond(self, verdict: Verdict) -> Answer:
        raise NotImplementedError

    def read(self) -> Value:
        return self.authorizer.input_of(self.read_check())

    def answer(self, decision: Decision) -> Answer:
        try:
            return self.respond(self.authorizer.verdict_of(decision))
        except ResultError as error:
            return self.respond(self.authorizer.fail(str(error), decision.id))
        except Exception as error:
            return self.refuse(error)

    def refuse(self, error: Exception) -> Answer:
        if isinstance(error, RefusedError):
            return self.respond(self.authorizer.refuse(error))
        log.error("a gateway check failed unexpectedly", exc_info=error)
        return self.respond(self.authorizer.fail("internal error"))
