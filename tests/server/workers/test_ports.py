"""A port is the supervisor's even while no worker listens on it."""

import socket
from contextlib import ExitStack

import pytest

from regate.fronts.addresses import ListenError, TcpAddress, check_available
from regate.server.workers.ports import hold_port

ANY = TcpAddress("127.0.0.1", 0)


def just_vacated():
    """An address whose last connection is still in TIME_WAIT."""
    with socket.create_server((ANY.host, 0)) as old:
        place = old.getsockname()
        with socket.create_connection(place):
            old.accept()[0].close()
    return TcpAddress(*place)


@pytest.mark.parametrize("choose", [lambda: ANY, just_vacated], ids=["any", "just-vacated"])
def test_a_held_port_admits_only_workers(choose):
    with ExitStack() as cleanup:
        held = hold_port(choose(), cleanup)
        place = held.host, held.port
        with pytest.raises(ListenError, match="already in use"):
            hold_port(TcpAddress(*place), cleanup)
        with pytest.raises(ListenError, match="already in use"):
            check_available(TcpAddress(*place))
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(place)
        socket.create_server(place, reuse_port=True).close()


def test_a_port_that_a_stranger_would_share_is_refused():
    with (
        socket.create_server((ANY.host, 0), reuse_port=True) as stranger,
        ExitStack() as cleanup,
        pytest.raises(ListenError, match="already in use"),
    ):
        hold_port(TcpAddress(*stranger.getsockname()), cleanup)
