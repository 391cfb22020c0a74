import asyncio
import contextlib
import sys
import time
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import Any

import numpy as np
import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from keras_capsmlc.errors import InputError
from keras_capsmlc.serving import capacity
from keras_capsmlc.serving.capacity import Refusal

_DISCARDING_SECONDS = 5
_JSON_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE


def as_error(refusal: Refusal) -> Response:
    """Returns a refusal as TensorFlow Serving words it."""
    return JSONResponse({"error": str(refusal)}, refusal.status, refusal.headers)


class JsonEndpoint:
    """An ASGI endpoint that reads a body within its limits, and answers every failure.

    Args:
        answer: Maps a request and its body to plain data and arrays, or raises `Refusal`.
        room: The bytes that all unanswered requests may hold.
        refuse: Words a refusal.
        count: Is told each answer's status and seconds.
    """

    def __init__(
        self,
        answer: Callable[[Request, bytes], Awaitable[Any]],
        room: capacity.Allowance,
        refuse: Callable[[Refusal], Response] = as_error,
        count: Callable[[int, float], None] = lambda status, seconds: None,
    ) -> None:
        self._answer, self._room, self._refuse, self._count = answer, room, refuse, count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":  # uvicorn leaves the body out.
            scope = {**scope, "method": "GET"}
        request, began = Request(scope, receive), time.perf_counter()
        response = await self._respond(request, chunks := request.stream())
        status, headers = int(response.status_code), response.raw_headers
        self._count(status, time.perf_counter() - began)
        refused = status != HTTPStatus.OK
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body, "more_body": refused})
        if refused:
            # Many clients read only once they have sent everything. If the connection closed now,
            # they would see a broken pipe, and never the refusal.
            with contextlib.suppress(TimeoutError, ClientDisconnect):
                async with asyncio.timeout(_DISCARDING_SECONDS):
                    async for _ in chunks:
                        pass
            await send({"type": "http.response.body"})

    async def _respond(self, request: Request, chunks: AsyncIterator[bytes]) -> Response:
        try:
            with contextlib.ExitStack() as held:
                _require_small(int(request.headers.get("content-length", 0)))
                body = await self._read(chunks, held)
                if (encoding := request.headers.get("content-encoding", "identity")) != "identity":
                    body = _unpacked(body, encoding)
                    held.enter_context(self._room.holding(len(body)))
                answer = await _while_connected(request, self._answer(request, body))
                # orjson writes a float32 in the fewest digits that give it back.
                content = orjson.dumps(answer, np.ndarray.tolist, _JSON_OPTIONS)
                return Response(content, media_type="application/json")
        except Refusal as refusal:
            return self._refuse(refusal)
        except InputError as error:
            return self._refuse(Refusal(str(error)))
        except Exception as error:
            # Its message may quote a text, so only the sender gets that.
            print(f"A request failed with {type(error).__name__}.", file=sys.stderr, flush=True)
            return self._refuse(Refusal(repr(error), HTTPStatus.INTERNAL_SERVER_ERROR))

    async def _read(self, chunks: AsyncIterator[bytes], held: contextlib.ExitStack) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(capacity.MAX_BODY_SECONDS):
                async for chunk in chunks:
                    _require_small(len(body) + len(chunk))
                    held.enter_context(self._room.holding(len(chunk)))
                    body += chunk
        except (TimeoutError, ClientDisconnect):
            message = f"The body did not arrive within {capacity.MAX_BODY_SECONDS} seconds."
            raise Refusal(message, HTTPStatus.REQUEST_TIMEOUT) from None
        return bytes(body)


async def _while_connected(request: Request, answer: Awaitable[Any]) -> Any:
    """Returns the answer, or cancels the work on it if the client leaves first."""
    # After the body, the only message that can come is that of the disconnection.
    work, left = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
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
