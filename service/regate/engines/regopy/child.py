"""The process in which regopy runs. It is run as a script, so that it starts quickly.

Each line of its input is a JSON request. Each reply is a line that starts with the marker given
as its argument. All other output is regopy's own, from `print`. When a request passes its time
limit, SIGALRM ends the process, whether or not the parent is still there.
"""

import json
import os
import re
import resource
import signal
import sys
from typing import Any

from regopy import Interpreter, NodeKind, RegoError  # type: ignore[import-untyped]
from regopy import rego_shared as api

_REMEMBERED_QUERIES = 64
_REMEMBERED_CHARACTERS = 100_000  # of queries, besides the latest
_LISTED_MESSAGE = re.compile(r"\(errormsg (\d+):")

_compiled: dict[tuple[str, str], tuple[Any, Any]] = {}  # in order of last use


def lacking(names: list[str]) -> dict[str, Any]:
    interpreter = Interpreter()
    return {"names": [name for name in names if not interpreter.is_builtin(name)]}


def has(program: str, query: str) -> dict[str, Any]:
    return {"found": (program, query) in _compiled}


def build(program: str, query: str, modules: list[str], data: str) -> dict[str, Any]:
    interpreter = Interpreter()
    for index, text in enumerate(modules):
        interpreter.add_module(f"module{index}.rego", text)
    interpreter.add_data_json(data)
    bundle = interpreter.build(query)
    if not bundle.ok():
        return _failure(bundle.node())
    while len(_compiled) >= _REMEMBERED_QUERIES or _remembered_text() > _REMEMBERED_CHARACTERS:
        del _compiled[next(iter(_compiled))]
    _compiled[program, query] = interpreter, bundle
    return {}


def _remembered_text() -> int:
    return sum(len(query) for _, query in _compiled)


def evaluate(
    program: str, query: str, input: str | None, strict: bool, env: dict[str, str]
) -> dict[str, Any]:
    _, bundle = _compiled[program, query] = _compiled.pop((program, query))
    os.environ.clear()  # regopy's `opa.runtime` shows all of it
    os.environ.update(env)
    interpreter = Interpreter()  # a new one, which cannot hold an earlier decision's input
    interpreter.strict_built_in_errors = strict
    if input is not None:
        interpreter.set_input_term(input)
    output = interpreter.query_bundle(bundle)
    if not output.ok():
        return _failure(output.node())
    return {"output": str(output)}


def _failure(node: Any) -> dict[str, Any]:
    """The first message and code below a node. regopy's `Node` gives no access to their text."""
    texts: dict[Any, str] = {}
    pending = [node._impl]
    while pending:
        kind = api.rego_node_type(each := pending.pop())
        if kind in (NodeKind.ErrorMessage, NodeKind.ErrorCode):
            texts.setdefault(kind, api.rego_node_value(each))
        elif kind in (NodeKind.ErrorSeq, NodeKind.Error):
            pending += [api.rego_node_get(each, i) for i in range(api.rego_node_size(each))][::-1]
    message = texts.get(NodeKind.ErrorMessage, "an error without a message")
    return {"error": message, "code": texts.get(NodeKind.ErrorCode)}


def _message(error: Exception) -> str:
    text = str(error)
    if listed := _LISTED_MESSAGE.search(text):
        return text[listed.end() :][: int(listed[1])]
    return text if isinstance(error, RegoError) else f"{type(error).__name__}: {text}"


def main(marker: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    actions: dict[str, Any] = {act.__name__: act for act in (lacking, has, build, evaluate)}
    for line in sys.stdin.buffer:
        action, seconds, arguments = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            reply = actions[action](**arguments)
        except Exception as error:
            reply = {"error": _message(error)}
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(marker + json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
