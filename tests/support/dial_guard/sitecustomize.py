"""While DIAL_GUARD_FILE is set, Python may dial only 127.0.0.1, and may look up no name.

A refusal is also written to that file, since the code that dialled may swallow the error. With this
folder on PYTHONPATH, every new Python process loads the guard.
"""

import os
import sys

_DIALS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


def _guard(event, arguments):
    if event in _DIALS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in _LOOKUPS:
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1") and (path := os.environ.get("DIAL_GUARD_FILE")):
        with open(path, "a") as file:
            print(host, file=file)
        raise PermissionError(f"the tests may not dial {host}")


sys.addaudithook(_guard)
