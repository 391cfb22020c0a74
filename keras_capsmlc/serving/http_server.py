"""The socket, and uvicorn around it."""

import asyncio
import ipaddress
import signal
import socket
import warnings
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from keras_capsmlc.errors import InputError
from keras_capsmlc.serving import capacity

_BACKLOG = 2048
# Longer than most clients and proxies keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 75


class _ImpatientProtocol(HttpToolsProtocol):
    """Closes a connection that stalls in a request's headers, for which uvicorn has no limit."""

    _stall: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._stall = self.loop.call_later(capacity.MAX_HEADER_SECONDS, transport.close)

    def data_received(self, data: bytes) -> None:
        if self._stall is None and self.cycle.response_complete:  # The next request begins.
            self._stall = self.loop.call_later(capacity.MAX_HEADER_SECONDS, self.transport.close)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self._stall is not None:
            self._stall.cancel()
        self._stall = None


class HttpServer(uvicorn.Server):
    """Runs an ASGI application, and logs no request.

    On SIGTERM or Ctrl-C, `run` finishes the requests that it has and returns. A second Ctrl-C
    does not wait for them.
    """

    def __init__(self, app: Any) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_ImpatientProtocol,
                ws="none",
                lifespan="on",
                log_config=None,
                log_level="error",
                access_log=False,
                proxy_headers=False,
                backlog=_BACKLOG,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            )
        )

    def handle_exit(self, sig: int, frame: Any) -> None:
        # uvicorn's own handler raises the signal again at the end, so a clean stop looks a crash.
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True


def listen(host: str, port: int) -> socket.socket:
    """Returns a listening socket.

    Raises:
        InputError: The address is taken, or is not this machine's.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        if not 0 <= port < 2**16:
            raise ValueError("A port is a number from 0 to 65535")
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen there: {cause}. Choose another --host or --port. "
            f"Received: {host=}, {port=}"
        ) from error
    # asyncio leaves this off for such a socket, and each answer then waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def announced_url(listener: socket.socket) -> str:
    """Returns the listener's URL, with a warning if other machines can reach it."""
    host, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(host).is_loopback:
        warnings.warn(
            f"This server has no authentication and no encryption: anyone who can reach {host}, "
            f"port {port}, can use the model.",
            stacklevel=1,
        )
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
