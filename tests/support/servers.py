"""Fork servers that all tests in one pytest process share, because each new one spends seconds on importing torch."""

import atexit
import contextlib
import os

import pytest

from speechbench.run.servers import ForkServer

# Each holds a few hundred megabytes, and most tests ask for the same one.
_MOST_KEPT = 6


class _Borrowed:
    """A shared server, which its borrower cannot close."""

    def __init__(self, server):
        self._server = server

    def __getattr__(self, name):
        return getattr(self._server, name)

    def close(self):
        pass


class ServerPool:
    def __init__(self):
        #: Ordered from the least recently used server to the most recently used.
        self._servers = {}

    def borrow(self, key, plug_ins):
        """Stands in for `ForkServer(key, plug_ins)`.

        A server is reused only if a new one would get the same arguments, environment and working folder.
        """
        environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        # Only another interpreter needs to be told where the plug-ins are.
        lent = frozenset(plug_ins) if key.python else None
        identity = (key, lent, frozenset(environment.items()), os.getcwd())
        server = self._servers.pop(identity, None)
        if server is not None and server.has_died:
            server.close()
            server = None
        if server is None:
            server = ForkServer(key, plug_ins)
        self._servers[identity] = server
        return _Borrowed(server)

    def trim(self):
        """Close the least recently used servers. Call it only while no run is using any."""
        while len(self._servers) > _MOST_KEPT:
            oldest = next(iter(self._servers))
            self._servers.pop(oldest).close()

    def close(self):
        for server in self._servers.values():
            server.close()
        self._servers.clear()


_POOL = ServerPool()
atexit.register(_POOL.close)


@contextlib.contextmanager
def shared_servers():
    """Within this block, the harness borrows its fork servers in place of starting them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("speechbench.run.servers.ForkServer", _POOL.borrow)
        try:
            yield
        finally:
            _POOL.trim()
