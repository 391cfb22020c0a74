"""Keeps other sites' pages, open in a user's browser, away from the model.

Such a page can post to any address, which its `Origin` header shows. It can also point its own
name at this machine, and then read the answers, which its `Host` header shows.
"""

import ipaddress
import re
import socket
from collections.abc import Iterable
from http import HTTPStatus

from more_itertools import always_iterable
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from keras_capsmlc.errors import InputError

_HOST = r"(?P<name>[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::[0-9]+)?"
_DOCKERS_HOST = "host.docker.internal"


class Admission:
    """Whose requests are answered.

    Args:
        host: The address that the server listens on.
        hosts: The names by which it may be called, besides this machine's own.
        origins: The other sites whose pages may call it.
    """

    def __init__(self, host: str, hosts: Iterable[str], origins: Iterable[str]) -> None:
        self.hosts, self.origins = {host.lower()}, set[str]()
        self.is_public = not _is_loopback(host.lower())  # As it must be in a container.
        for each in always_iterable(hosts):
            if not (name := _name(each)):
                raise InputError(
                    f"Expected a name such as tagger.example.org. Received: allow_host={each!r}"
                )
            self.hosts.add(name)
        for each in always_iterable(origins):
            # A browser writes it in lower case, with no final slash and no default port.
            site = re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", each.lower().rstrip("/"))
            if not re.fullmatch(rf"[a-z][a-z-]*://{_HOST}", site):
                raise InputError(
                    "Expected a site with no path, such as https://desk.example.org. "
                    f"Received: allow_origin={each!r}"
                )
            self.origins.add(site)

    def objection(self, headers: Headers) -> str | None:
        """Returns why a request is refused, or None. Every browser sends `Host`."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if not self._knows(_name(host)):
            return f"This server does not answer to {host!r:.80}, unless --allow_host names it."
        if origin is None or origin in self.origins or origin.partition("://")[2] == host:
            return None
        # Behind a proxy that rewrites `Host`, only the browser can tell that the page is ours.
        if headers.get("sec-fetch-site") == "same-origin":
            return None
        return f"Pages of {origin!r:.80} may not call this server, unless --allow_origin names it."

    def guarding(self, app: ASGIApp) -> ASGIApp:
        """Returns `app` behind this check, with the CORS headers that allowed sites need."""
        inner = CORSMiddleware(app, list(self.origins), ["GET", "POST"], ["Content-Encoding"])

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http" and (objection := self.objection(Headers(scope=scope))):
                await JSONResponse({"error": objection}, HTTPStatus.FORBIDDEN)(scope, receive, send)
            else:
                await inner(scope, receive, send)

        return guarded

    def _knows(self, name: str) -> bool:
        if name in self.hosts or _is_loopback(name):
            return True
        # No stranger can register an address, or a name with no dot such as a container's.
        is_local = "." not in name or name in (_DOCKERS_HOST, socket.gethostname().lower())
        return self.is_public and bool(name) and (is_local or _address(name) is not None)


def _name(host: str) -> str:
    """Returns a `Host` header without its port, or nothing if it is malformed."""
    found = re.fullmatch(_HOST, host.lower())
    return found["name"].strip("[]") if found else ""


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name.rpartition(".")[2] == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
