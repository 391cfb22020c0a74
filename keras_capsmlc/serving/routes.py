"""The server's routes: TensorFlow Serving's under `/v1/`, and the page's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from keras_capsmlc.serving import capacity, rest, try_page
from keras_capsmlc.serving.batcher import Batcher
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.client import DEFAULT_SIGNATURE
from keras_capsmlc.serving.json_endpoint import JsonEndpoint
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.serving.versions import VersionManager


class Routes:
    """Answers for one model.

    Args:
        name: The model's name in paths.
        versions: Its versions.

    Attributes:
        app: The ASGI application.
    """

    def __init__(self, name: str, versions: VersionManager) -> None:
        self._name, self._versions = name, versions
        # Explaining for the page can take seconds, so it has a thread apart from the batches'.
        self._model_thread, self._page_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._batcher = Batcher(self._model_thread)
        self._page_texts = capacity.Allowance(capacity.MAX_QUEUED_PAGE_TEXTS, "of the page's texts")
        room = capacity.Allowance(capacity.MAX_QUEUED_BYTES, "bytes")
        self.app = Starlette(
            routes=[
                Route("/v1/{rest:path}", JsonEndpoint(self._v1, room)),
                Route("/", self._page),
                Route("/page/labels", JsonEndpoint(self._page_labels, room), methods=["POST"]),
                Route("/page/words", JsonEndpoint(self._page_words, room), methods=["POST"]),
            ],
            exception_handlers={404: self._no_route, 405: self._no_route},
            lifespan=self._lifespan,
        )

    async def _v1(self, request: Request, body: bytes) -> bytes:
        target = rest.parse_path(request.method, request.scope["path"])
        if target.action == "status":
            return rest.to_json({"model_version_status": self._statuses(target)})
        if target.action == "metadata":
            version = self._find(target)
            spec = {"name": self._name, "signature_name": "", "version": str(version.number)}
            metadata = {"signature_def": version.metadata}
            return rest.to_json({"model_spec": spec, "metadata": metadata})
        document = rest.parse_body(body)
        signature_name = rest.signature_of(document)
        signature = self._find(target).signature(signature_name)
        if target.action != "predict":
            raise Refusal(
                f"Expected :predict, which every signature is. Received: :{target.action}"
            )
        if texts := rest.texts_of(document):
            return rest.answer_to(document, await self._batcher.run(signature, texts))
        return rest.answer_to(document, dict.fromkeys(signature.outputs, np.empty(0)))

    def _statuses(self, target: rest.Target) -> list[dict[str, Any]]:
        statuses = self._versions.statuses() if target.name == self._name else {}
        if target.version is None and statuses:
            return list(statuses.values())
        if target.version in statuses:
            return [statuses[target.version]]
        what = "any versions" if target.version is None else f"version {target.version}"
        raise Refusal(f"Could not find {what} of model {target.name}", HTTPStatus.NOT_FOUND)

    def _find(self, target: rest.Target) -> ModelVersion:
        version = self._versions.current
        if target.version_label is not None:
            raise Refusal(f"Unrecognized servable version label: {target.version_label}")
        if target.name == self._name and target.version in (None, version.number):
            return version
        wanted = f"Specific({target.name}, {target.version})"
        if target.version is None:
            wanted = f"Latest({target.name})"
        raise Refusal(f"Servable not found for request: {wanted}", HTTPStatus.NOT_FOUND)

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(try_page.document(self._name, self._versions.current))

    async def _page_labels(self, _: Request, body: bytes) -> bytes:
        version, _text, answer = await self._rank_one(body)
        return rest.to_json(try_page.labels(version, answer))

    async def _page_words(self, request: Request, body: bytes) -> bytes:
        with self._page_texts.holding(1):
            found = *await self._rank_one(body), request.query_params.get("label", "")
            loop = asyncio.get_running_loop()
            return rest.to_json(
                await loop.run_in_executor(self._page_thread, try_page.words, *found)
            )

    async def _rank_one(self, body: bytes) -> tuple[ModelVersion, str, dict[str, list[Any]]]:
        version, texts = self._versions.current, rest.texts_of(rest.parse_body(body))
        if len(texts) != 1:
            raise Refusal(f"Expected one text. Received: {len(texts)}")
        outputs = await self._batcher.run(version.signature(DEFAULT_SIGNATURE), texts)
        answer = {name: rows[0].tolist() for name, rows in outputs.items()}
        return version, texts[0].decode(errors="replace"), answer

    async def _no_route(self, request: Request, error: Any) -> Response:
        hint = f"{error.detail}. Texts go by POST to /v1/models/{self._name}:predict"
        return JSONResponse({"error": hint}, error.status_code)

    @contextlib.asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        with self._model_thread, self._page_thread, self._versions.watching():
            yield
