"""A Django decorator that asks a policy.

@require(policy, "notes/allow", input=note_request)
def note(request, id): ...
"""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from inspect import isclass
from typing import Any, TypeVar, cast

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse

from regate.integrations.guards import Decides, Guard, RefusedError

__all__ = ["require"]

View = TypeVar("View", bound=Callable[..., Any])


def require(policy: Decides, path: str, *, input: Callable[..., Any]) -> Callable[[View], View]:
    """The view runs only if the result is `true`.

    `input` takes the view's arguments, and gives the policy's input.
    """
    guard = Guard(policy, path)
    if not callable(input):
        raise TypeError("input must be a function, which takes the view's arguments")

    def decorate(view: View) -> View:
        if isclass(view):
            raise TypeError("for a class, decorate what its `as_view()` gives")
        guarded = _async_view if iscoroutinefunction(view) else _sync_view
        return cast(View, wraps(view)(guarded(view, guard, input)))

    return decorate


def _sync_view(view: Callable[..., Any], guard: Guard, input: Callable[..., Any]) -> Any:
    if guard.is_async or iscoroutinefunction(input):
        raise TypeError("an AsyncClient or an async input function needs an async view")

    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            guard.check(input(*args, **kwargs))
        except RefusedError as refusal:
            return _refuse(refusal.status)
        return view(*args, **kwargs)

    return guarded


def _async_view(view: Callable[..., Any], guard: Guard, input: Callable[..., Any]) -> Any:
    # On a thread, a plain function may use the ORM and `request.user`.
    read = input if iscoroutinefunction(input) else sync_to_async(input)

    async def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            await guard.check_async(await read(*args, **kwargs), lambda f: sync_to_async(f)())
        except RefusedError as refusal:
            return _refuse(refusal.status)
        return await view(*args, **kwargs)

    return guarded


def _refuse(status: HTTPStatus) -> HttpResponse:
    if status is HTTPStatus.FORBIDDEN:
        raise PermissionDenied
    return HttpResponse(status.phrase, status=status.value, content_type="text/plain")
