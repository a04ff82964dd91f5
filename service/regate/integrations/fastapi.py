"""A FastAPI dependency that asks a policy.

@app.get("/notes/{id}", dependencies=[require(policy, "notes/allow", input=note_request)])
"""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.concurrency import run_in_threadpool

from regate.answers import Decision
from regate.integrations.guards import Decides, Guard, RefusedError

__all__ = ["require"]


def require(policy: Decides, path: str, *, input: Callable[..., Any]) -> Any:
    """Refuses the request unless the result is `true`. Its value is the `Decision`.

    `input` is a dependency too, which gives the policy's input.
    """
    guard = Guard(policy, path)
    if not callable(input):
        raise TypeError("input must be a function, which FastAPI calls as a dependency")

    async def check(document: Annotated[Any, Depends(input)]) -> Decision:
        try:
            return await guard.check_async(document, run_in_threadpool)
        except RefusedError as refusal:
            raise HTTPException(refusal.status.value) from None

    # Not the bare function: as a parameter's default, FastAPI would never call that.
    return Depends(check)
