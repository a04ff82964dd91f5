"""Name resolution within a time limit."""

import socket
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from threading import TIMEOUT_MAX, Thread


def resolve(name: str, timeout: float) -> list[str]:
    """A name's addresses, best first. Raises `OSError`, or `TimeoutError` in particular."""
    with suppress(ValueError):
        return [_canonical(name)]
    answer: Future[list[str]] = Future()
    # The system's resolver cannot be interrupted, so a slow one is left behind on its thread.
    Thread(target=_look_up, args=(name, answer), name="regate-resolver", daemon=True).start()
    return answer.result(min(timeout, TIMEOUT_MAX))


def _look_up(name: str, answer: Future[list[str]]) -> None:
    try:
        if not name or "\0" in name:
            raise ValueError(name)
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        answer.set_result(list(dict.fromkeys(_canonical(str(entry[4][0])) for entry in found)))
    except (OSError, ValueError):
        answer.set_exception(OSError(f"lookup {name}: no such host"))


def _canonical(text: str) -> str:
    address = ip_address(text)
    return str(address.ipv4_mapped or address if isinstance(address, IPv6Address) else address)
