import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from keras_capsmlc.serving import capacity
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.rest import to_json

_DISCARDING_SECONDS = 5


class JsonEndpoint:
    """An ASGI endpoint that reads a body within its limits, and gives any failure as JSON.

    Args:
        answer: Maps a request and its body to JSON, or raises `Refusal`.
        room: The bytes that all unanswered requests may hold.
    """

    def __init__(
        self, answer: Callable[[Request, bytes], Awaitable[bytes]], room: capacity.Allowance
    ) -> None:
        self._answer, self._room = answer, room

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _Upload(receive)
        status, content = await self._respond(Request(scope), upload)
        headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(content)),
        ]
        await send({"type": "http.response.start", "status": int(status), "headers": headers})
        await send({"type": "http.response.body", "body": content, "more_body": not upload.ended})
        if not upload.ended:
            # Many clients read only once they have sent everything. If the connection closed now,
            # they would see a broken pipe, and never the refusal.
            with contextlib.suppress(TimeoutError, Refusal):
                async with asyncio.timeout(_DISCARDING_SECONDS):
                    while not upload.ended:
                        await upload.next_chunk()
            await send({"type": "http.response.body"})

    async def _respond(self, request: Request, upload: "_Upload") -> tuple[HTTPStatus, bytes]:
        try:
            with contextlib.ExitStack() as held:
                _require_small(int(request.headers.get("content-length", 0)))
                return HTTPStatus.OK, await self._answer(request, await self._read(upload, held))
        except Refusal as refusal:
            return refusal.status, to_json({"error": str(refusal)})
        except Exception as error:
            # Its message may quote a text, so only the sender gets that.
            print(f"A request failed with {type(error).__name__}.", file=sys.stderr, flush=True)
            return HTTPStatus.INTERNAL_SERVER_ERROR, to_json({"error": repr(error)})

    async def _read(self, upload: "_Upload", held: contextlib.ExitStack) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(capacity.MAX_BODY_SECONDS):
                while not upload.ended:
                    chunk = await upload.next_chunk()
                    _require_small(len(body) + len(chunk))
                    held.enter_context(self._room.holding(len(chunk)))
                    body += chunk
        except TimeoutError:
            message = f"The body did not arrive within {capacity.MAX_BODY_SECONDS} seconds."
            raise Refusal(message, HTTPStatus.REQUEST_TIMEOUT) from None
        return bytes(body)


class _Upload:
    """A request's body as it arrives."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self.ended = receive, False

    async def next_chunk(self) -> bytes:
        message = await self._receive()
        self.ended = not message.get("more_body")
        if message["type"] == "http.disconnect":
            raise Refusal("The body was cut short.")
        return message.get("body", b"")


def _require_small(size: int) -> None:
    if size > capacity.MAX_BODY_BYTES:
        raise Refusal(
            f"The body is over the limit of {capacity.MAX_BODY_BYTES:,} bytes. "
            "Send the texts in several requests.",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )
