import asyncio
import contextlib
import sys
import time
import zlib
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from keras_capsmlc.errors import InputError
from keras_capsmlc.serving import capacity
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.rest import to_json

_DISCARDING_SECONDS = 5
_JSON = "application/json"


def as_error(refusal: Refusal) -> Response:
    """Returns a refusal as TensorFlow Serving words it."""
    return Response(to_json({"error": str(refusal)}), refusal.status, refusal.headers, _JSON)


class JsonEndpoint:
    """An ASGI endpoint that reads a body within its limits, and answers every failure.

    Args:
        answer: Maps a request and its body to JSON, or raises `Refusal`.
        room: The bytes that all unanswered requests may hold.
        refuse: Words a refusal.
        count: Is told each answer's status and seconds.
    """

    def __init__(
        self,
        answer: Callable[[Request, bytes], Awaitable[bytes]],
        room: capacity.Allowance,
        refuse: Callable[[Refusal], Response] = as_error,
        count: Callable[[int, float], None] = lambda status, seconds: None,
    ) -> None:
        self._answer, self._room, self._refuse, self._count = answer, room, refuse, count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload, began = _Upload(receive), time.perf_counter()
        if scope["method"] == "HEAD":  # uvicorn leaves the body out.
            scope = {**scope, "method": "GET"}
        response = await self._respond(Request(scope), upload)
        status, content = int(response.status_code), response.body
        self._count(status, time.perf_counter() - began)
        await send(
            {"type": "http.response.start", "status": status, "headers": response.raw_headers}
        )
        await send({"type": "http.response.body", "body": content, "more_body": not upload.ended})
        if not upload.ended:
            # Many clients read only once they have sent everything. If the connection closed now,
            # they would see a broken pipe, and never the refusal.
            with contextlib.suppress(TimeoutError, Refusal):
                async with asyncio.timeout(_DISCARDING_SECONDS):
                    while not upload.ended:
                        await upload.next_chunk()
            await send({"type": "http.response.body"})

    async def _respond(self, request: Request, upload: "_Upload") -> Response:
        try:
            with contextlib.ExitStack() as held:
                _require_small(int(request.headers.get("content-length", 0)))
                body = await self._read(upload, held)
                if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
                    body = _unpacked(body, encoding)
                    held.enter_context(self._room.holding(len(body)))
                content = await upload.while_connected(self._answer(request, body))
                return Response(content, media_type=_JSON)
        except Refusal as refusal:
            return self._refuse(refusal)
        except InputError as error:
            return self._refuse(Refusal(str(error)))
        except Exception as error:
            # Its message may quote a text, so only the sender gets that.
            print(f"A request failed with {type(error).__name__}.", file=sys.stderr, flush=True)
            return self._refuse(Refusal(repr(error), HTTPStatus.INTERNAL_SERVER_ERROR))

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

    async def while_connected(self, answer: Awaitable[bytes]) -> bytes:
        """Returns the answer, or cancels the work on it if the client leaves first."""
        # After the body, the only message that can come is that of the disconnection.
        work, left = asyncio.ensure_future(answer), asyncio.ensure_future(self._receive())
        try:
            await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise Refusal("The client did not wait.", HTTPStatus.REQUEST_TIMEOUT)
            return work.result()
        finally:
            work.cancel()
            left.cancel()


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding.lower() not in ("gzip", "x-gzip"):
        message = f"Expected the Content-Encoding gzip, or none. Received: {encoding!r:.80}"
        raise Refusal(message, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    stream = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        unpacked = stream.decompress(body, capacity.MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise Refusal(f"The body is not gzip: {error}") from None
    _require_small(len(unpacked))
    if not stream.eof or stream.unused_data:
        raise Refusal("Expected one whole gzip stream. The body is cut short, or goes on after it.")
    return unpacked


def _require_small(size: int) -> None:
    if size > capacity.MAX_BODY_BYTES:
        raise Refusal(
            f"The body is over the limit of {capacity.MAX_BODY_BYTES:,} bytes. "
            "Send the texts in several requests.",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )
