"""`http.send`. It reads the policy's options and keeps the caches; the host does the sending."""

import random
from functools import partial

from regate.rego.builtins.http.options import Call, cache_key, check_option_names, flag, read_call
from regate.rego.builtins.http.responses import (
    CACHEABLE_STATUSES,
    fetch_through_cache,
    response_object,
)
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.runtime.host import HttpRequest, HttpResponse, NetworkError
from regate.rego.values import Object

_FIRST_PAUSE, _PAUSE_GROWTH, _LONGEST_PAUSE = 0.1, 1.6, 60.0


@builtin("http.send", nondeterministic=True)
def send(context: Context, options: Object) -> Object:
    raises = flag(options, "raise_error", default=True)
    try:
        return _once_per_decision(context, options)
    except NetworkError as error:
        if raises:
            raise
        code, message = "eval_http_send_network_error", str(error)
    except BuiltinError as error:
        if raises:
            raise
        code, message = "eval_http_send_internal_error", f"{error.code}: http.send: {error}"
    return {"status_code": 0, "error": {"code": code, "message": message}}


def _once_per_decision(context: Context, options: Object) -> Object:
    check_option_names(options)
    key = cache_key(options)
    known: Object | BuiltinError | None = context.cache.get(("http.send", key))
    if isinstance(known, BuiltinError):
        raise known.with_traceback(None)
    if known:
        return known
    call = read_call(options, context.host)
    fetch = partial(_fetch, context, call)
    try:
        if call.shares_cache:
            result = fetch_through_cache(context, key, call, fetch)
        else:
            result = response_object(call, fetch(call.request))
    except BuiltinError as error:
        context.cache["http.send", key] = error
        raise
    # As in OPA, a plain call that got a 500 is sent again if the decision repeats it.
    if call.wants_cache or result["status_code"] in CACHEABLE_STATUSES:
        context.cache["http.send", key] = result
    return result


def _fetch(context: Context, call: Call, request: HttpRequest) -> HttpResponse:
    pause = _FIRST_PAUSE
    for attempt in range(call.retries):
        try:
            return _attempt(context, call, request)
        except NetworkError:
            if attempt:
                jittered = pause * random.uniform(0.8, 1.2)
                context.before_blocking()
                context.host.sleep(max(0, min(jittered, context.seconds_left())))
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE)
    return _attempt(context, call, request)


def _attempt(context: Context, call: Call, request: HttpRequest) -> HttpResponse:
    context.check_time()
    context.before_blocking()
    try:
        return context.host.send(request, min(call.timeout, context.seconds_left()))
    except BuiltinError:
        # If the decision's own time ran out, that is an error which the policy cannot swallow.
        context.check_time()
        raise
