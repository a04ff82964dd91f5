"""Asks Providers during a review: for the `external_data` built-in, and for mutators.

Providers change without their templates being compiled again. So the built-in is only declared
here, and each review answers its calls through `Options.around_nondeterministic`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any

import msgspec

from regate.admission.model.errors import CheckError
from regate.admission.model.providers import Answer, Item, Provider, ProviderSettings
from regate.rego.builtins.custom import builtin
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.values import Object, Value, to_plain
from regate.rego.values.json_codec import encode_json

EXTERNAL_DATA = "external_data"

_FOR_MUTATION = "assign.externalData"  # the name under which a mutator's call is recorded
_BYTES_PER_KEY = 512
_GROWTH = 4  # of JSON, once it is decoded


@builtin(EXTERNAL_DATA)
def external_data(_question: Any) -> Any:
    raise CheckError("a Provider can be asked only during a review")


class _Question(msgspec.Struct):
    provider: str
    keys: list[str] | None


@dataclass(frozen=True, slots=True)
class Providers:
    """Those of one policy, and the way to them."""

    by_name: Mapping[str, Provider]
    host: Host
    settings: ProviderSettings

    def for_validation(self, name: str, keys: Sequence[str], options: Options) -> Object:
        """Only the keys that are not cached are sent."""
        if (provider := self.by_name.get(name)) is None:
            return _result(*_undeclared(name))
        cached = {key: self._recall(provider, key) for key in keys}
        status, answer = 200, Answer()
        if missing := [key for key, items in cached.items() if items is None]:
            status, answer = self._ask(provider, missing, options)
            self._remember(provider, answer)
        if known := [item for items in cached.values() for item in items or ()]:
            answer.items = [*known, *(answer.items or ())]
        return _result(status, answer)

    def for_mutation(self, name: str, keys: Sequence[str], options: Options) -> Object:
        """As in Gatekeeper, nothing is cached."""
        provider = self.by_name.get(name)
        status, answer = self._ask(provider, keys, options) if provider else _undeclared(name)
        # The API server may send an object again, which a second change would spoil.
        if not (answer.idempotent or answer.system_error):
            answer.system_error = "its response is not marked idempotent"
        return _result(status, answer)

    def _ask(self, provider: Provider, keys: Sequence[str], options: Options) -> tuple[int, Answer]:
        options.before_blocking()
        answered = provider.ask(keys, self.host, self.settings)
        if options.job:
            options.job.checkpoint()
        return answered

    def _recall(self, provider: Provider, key: str) -> list[Item] | None:
        expires, items = self.host.response_cache.get(_cache_key(provider, key), (0, None))
        return items if monotonic() < expires else None

    def _remember(self, provider: Provider, answer: Answer) -> None:
        if answer.system_error or not self.settings.cache_seconds:
            return
        by_key: dict[str, list[Item]] = {}
        for item in answer.items or ():
            by_key.setdefault(item.key, []).append(item)
        expires = monotonic() + self.settings.cache_seconds
        for key, items in by_key.items():
            text = encode_json([key, [[each.value, each.error] for each in items]])
            size = _BYTES_PER_KEY + _GROWTH * len(text)
            self.host.response_cache.put(_cache_key(provider, key), (expires, items), size)


class Inquiry:
    """What one review has asked. The same question has the same answer throughout."""

    def __init__(self, providers: Providers) -> None:
        self._providers = providers
        self._results: dict[tuple[str, ...], Object] = {}

    def answering(self, options: Options, failures: list[str]) -> Options:
        """Options under which Rego can call `external_data`. Each failure joins the list."""

        def around(name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
            if name != EXTERNAL_DATA:
                return recorded(options, name, operands, call)
            try:
                question = msgspec.convert(to_plain(operands[0]), _Question)
            except msgspec.ValidationError as error:
                raise CheckError(f"{name} takes a provider and a list of keys: {error}") from None
            result = self._once(name, question.provider, question.keys or (), options)
            if reason := result["system_error"]:
                failures.append(f"the Provider {question.provider} failed: {reason}")
            return result

        return replace(options, around_nondeterministic=around)

    def for_mutation(self, provider: str, keys: Sequence[str], options: Options) -> Object:
        """In the form that `external_data` gives."""
        return self._once(_FOR_MUTATION, provider, keys, options)

    def _once(self, name: str, provider: str, keys: Sequence[str], options: Options) -> Object:
        if (key := (name, provider, *keys)) not in self._results:
            providers = self._providers
            ask = providers.for_validation if name == EXTERNAL_DATA else providers.for_mutation
            operand = {"provider": provider, "keys": list(keys)}
            call = partial(ask, provider, keys, options)
            self._results[key] = recorded(options, name, [operand], call)
        return self._results[key]


def recorded(
    options: Options, name: str, operands: Sequence[Value], call: Callable[[], Value]
) -> Value:
    """Lets the decision log record a call, and a replay stand in for it."""
    around = options.around_nondeterministic
    return around(name, operands, call) if around else call()


def _cache_key(provider: Provider, key: str) -> tuple[str, ...]:
    return EXTERNAL_DATA, provider.name, provider.url, provider.authorities, key


def _undeclared(name: str) -> tuple[int, Answer]:
    return 400, Answer(system_error=f"no Provider named {name} is loaded")


def _result(status: int, answer: Answer) -> Object:
    items = answer.items or ()
    return {
        "responses": [[each.key, each.value] for each in items if not each.error],
        "errors": [[each.key, each.error] for each in items if each.error],
        "status_code": status,
        "system_error": answer.system_error or "",
    }
