"""The verdicts of random templates' CEL in the API server, beside those of their Rego."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

from regate import RegoError
from regate.admission.export.vap import export_constraint
from regate.rego.values.json_codec import encode_json
from tests.differential.code import simpler
from tests.differential.documents import smaller_values
from tests.differential.translations.assumptions import (
    ERRORS,
    PATIENT,
    SEEN_TOO_OFTEN,
    broken_assumptions,
)
from tests.differential.translations.templates import (
    BUILT_IN,
    CUSTOM,
    Case,
    random_case,
    random_object,
)
from tests.support.translations import Policies, define_kind, request_for

ALLOWED = "allowed, although the Rego denies"
_OBJECTS = 30  # in each round
_PLACE = re.compile(r"policy\.yaml:(\d+): (.*)")
_CANDIDATES = 40  # in each step of shrinking


@dataclass(frozen=True)
class Difference:
    fault: str
    case: Case
    obj: dict | None = None
    detail: object = ""

    def __str__(self):
        case = self.case
        lines = [case.rego().strip(), f"# {case.kind[1]}, failurePolicy: {case.failure_policy}"]
        if "input.parameters" in lines[0]:
            lines.append(f"# parameters: {encode_json(case.parameters).decode()}")
        if self.obj:
            lines.append(f"# data: {json.dumps(self.obj['data'], ensure_ascii=False)}")
        return "\n".join([*lines, f"# {self.fault}: {self.detail!s:.1000}"])


class Comparison:
    def __init__(self, cluster):
        self._cluster = cluster
        self.programs, self.verdicts, self.refusals = Counter(), Counter(), Counter()
        define_kind(cluster, CUSTOM[1])

    def round(self, seed, number, programs):
        """The first difference of each template. A seed and a number always give the same ones."""
        rng, cases = Random(f"{seed}:{number}"), []
        kind = BUILT_IN if number % 3 == 2 else CUSTOM
        objects = [random_object(rng, kind) for _ in range(_OBJECTS)]
        while len(cases) < programs:
            with suppress(RegoError):
                case = random_case(rng, kind, objects)
                cases.append((case, case.policy(f"c{len(cases)}")))
        return self._compare(cases, objects)

    def shrink(self, found):
        """The API server takes a second to load policies, so it is given many at once."""
        aside = Comparison(self._cluster)
        while smaller := aside._smaller_template(found):
            found = smaller
        if found.obj:
            case = _compiled([found.case])[0]
            with Policies(self._cluster, {"c0": _exported(case[1])}).enforced() as policies:
                while smaller := aside._smaller_object(found, case, policies):
                    found = smaller
        return found

    def _smaller_template(self, found):
        codes = sorted(set(simpler(found.case.code)), key=lambda code: (len(str(code)), str(code)))
        for start in range(0, len(codes), _CANDIDATES):
            cases = _compiled(replace(found.case, code=c) for c in codes[start:][:_CANDIDATES])
            again = self._compare(cases, [found.obj] if found.obj else [])
            if same := [each for each in again if each.fault == found.fault]:
                return min(same, key=lambda each: len(str(each.case.code)))
        return None

    def _smaller_object(self, found, case, policies):
        for data in smaller_values(found.obj["data"]):
            for again in self._judge({"c0": case}, found.obj | {"data": data}, policies):
                if again.fault == found.fault:
                    return again
        return None

    def _compare(self, cases, objects):
        found, exports, exported = {}, {}, {}
        for case, policy in cases:
            name = policy.constraints[0].name
            try:
                made = _exported(policy)
            except Exception as error:
                found[name] = Difference("the export crashed", case, detail=repr(error))
                continue
            self.programs["refused" if made.reason else "exported"] += 1
            if not made.reason:
                exports[name], exported[name] = made, (case, policy)
            elif (place := _PLACE.fullmatch(made.reason)) and int(place[1]) > 1:
                self.refusals[place[2]] += 1
            else:
                found[name] = Difference("refused with no line", case, detail=made.reason)
        rejected = {}
        with Policies(self._cluster, exports).enforced(rejected) as policies:
            for name, reason in rejected.items():
                case, _ = exported.pop(name)
                found[name] = Difference("the API server rejects its CEL", case, detail=reason)
            for obj in objects:
                for each in self._judge(exported, obj, policies):
                    found.setdefault(id(each.case), each)
        return list(found.values())

    def _judge(self, cases, obj, policies):
        messages, sent = policies.ask(obj)
        request = request_for(sent)
        for name, (case, policy) in cases.items():
            wanted = [each.message for each in policy.admit(request, options=PATIENT).violations]
            got = messages.get(name, [])
            if any(map(_is_error, got)) and not all(map(_cause, filter(_is_error, got))):
                got = policies.ask(obj, among=[name])[0][name]  # many warnings are cut short
            verdict, is_right = _verdict(got, wanted, lambda: _broken(case, policy, obj, sent))  # noqa: B023
            self.verdicts[verdict] += 1
            if not is_right:
                yield Difference(verdict, case, obj, {"CEL": got, "Rego": wanted})


def _verdict(got, wanted, broken):
    """What happened, and whether the guide allows that."""
    errors = list(filter(_is_error, got))
    if not got:
        return (ALLOWED, False) if wanted else ("allowed by both", True)
    if len(errors) < len(got) and not wanted:
        return "denied, although the Rego allows", False
    if not errors:
        return "denied by both", True
    if not all(causes := set(map(_cause, errors))):
        return "an error that the guide does not name", False
    if causes <= (met := broken()):
        return f"a broken assumption, and the Rego {'denies' if wanted else 'allows'}", True
    # Where CEL cannot tell which way the Rego goes, it goes on, and can name a later error.
    if met - SEEN_TOO_OFTEN:
        return "a broken assumption, and the error of another", True
    return "an error, although no assumption is broken", False


def _broken(case, policy, *objects):
    """The object counts as it was written too, since a webhook is sent its 1.0 as 1."""
    rules, parameters = policy.constraints[0].template.rules.policy, case.parameters
    inputs = ({"review": request_for(each).review, "parameters": parameters} for each in objects)
    is_built_in = case.kind == BUILT_IN
    return {name for i in inputs for name in broken_assumptions(rules, i, is_built_in=is_built_in)}


def _is_error(message):
    return "resulted in error" in message


def _cause(error):
    return next((name for name, pattern in ERRORS.items() if re.search(pattern, error)), None)


def _compiled(cases):
    compiled = []
    for case in cases:
        with suppress(RegoError):
            compiled.append((case, case.policy(f"c{len(compiled)}")))
    return compiled


def _exported(policy):
    return export_constraint(policy, policy.constraints[0], from_rego=True)
