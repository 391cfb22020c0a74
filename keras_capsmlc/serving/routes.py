"""The server's routes: TensorFlow Serving's, Annif's, the monitors' and the page's."""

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

from keras_capsmlc.serving import annif_api, capacity, rest, try_page
from keras_capsmlc.serving.annif_api import AnnifApi
from keras_capsmlc.serving.batcher import Batcher, Outputs
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.client import DEFAULT_SIGNATURE
from keras_capsmlc.serving.json_endpoint import JsonEndpoint
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.serving.monitoring import Monitor
from keras_capsmlc.serving.versions import VersionManager


class Routes:
    """Answers for one model.

    Args:
        name: The model's name in paths.
        versions: Its versions.
        language: The language of the labels' names, for Annif's API.

    Attributes:
        app: The ASGI application.
    """

    def __init__(self, name: str, versions: VersionManager, language: str | None = None) -> None:
        self._name, self._versions = name, versions
        # Explaining for the page can take seconds, so it has a thread apart from the batches'.
        self._model_thread, self._page_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._batcher = Batcher(self._model_thread)
        self._page_texts = capacity.Allowance(capacity.MAX_QUEUED_PAGE_TEXTS, "of the page's texts")
        room = capacity.Allowance(capacity.MAX_QUEUED_BYTES, "bytes")
        self._monitor = Monitor(lambda: versions.current.number)
        count, annif = self._monitor.count_request, AnnifApi(name, versions, language, self._best)
        subjects = JsonEndpoint(annif.answer, room, annif_api.problem, count)
        self.app = Starlette(
            routes=[
                *(Route(path, subjects) for path in annif_api.PATHS),
                Route("/v1/{rest:path}", JsonEndpoint(self._v1, room, count=count)),
                Route("/health", self._health),
                Route("/metrics", self._monitor.metrics),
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
        signature_name, version = rest.signature_of(document), self._find(target)
        signature = version.signature(signature_name)
        if target.action != "predict":
            raise Refusal(
                f"Expected :predict, which every signature is. Received: :{target.action}"
            )
        texts, point = rest.texts_of(document), rest.point_of(document)
        rest.require_known(request.query_params, (), "query parameter")
        if point and signature_name != DEFAULT_SIGNATURE:
            raise Refusal(f"The signature {signature_name} does not take {', '.join(point)}.")
        # Checking many labels to exclude takes too long for the event loop.
        function = await asyncio.to_thread(version.at, point) if point else signature
        if not texts:
            return rest.answer_to(document, dict.fromkeys(signature.outputs, np.empty(0)))
        outputs = await self._batcher.run(function, texts)
        self._monitor.count_answers(outputs)
        return rest.answer_to(document, outputs)

    async def _best(self, version: ModelVersion, texts: list[bytes], count: int) -> Outputs:
        outputs = await self._batcher.run(version.signature(DEFAULT_SIGNATURE), texts)
        self._monitor.count_answers(outputs)
        if outputs["labels"].shape[1] < min(count, len(version.classifier.classes_)):
            return await self._batcher.run(version.at({"top_k": count}), texts)
        return outputs

    async def _health(self, _: Request) -> Response:
        number = self._versions.current.number
        return JSONResponse({"status": "ok", "model": self._name, "version": number})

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
            if request.query_params.get("edition", found[0].edition) != found[0].edition:
                news = (
                    f"The server moved to version {found[0].number}, and labelled the text again."
                )
                raise Refusal(news, HTTPStatus.CONFLICT)
            loop = asyncio.get_running_loop()
            return rest.to_json(
                await loop.run_in_executor(self._page_thread, try_page.words, *found)
            )

    async def _rank_one(self, body: bytes) -> tuple[ModelVersion, str, dict[str, Any]]:
        version, texts = self._versions.current, rest.texts_of(rest.parse_body(body))
        if len(texts) != 1:
            raise Refusal(f"Expected one text. Received: {len(texts)}")
        outputs = await self._batcher.run(version.signature(DEFAULT_SIGNATURE), texts)
        answer = {name: rows.tolist()[0] for name, rows in outputs.items()}
        return version, texts[0].decode(errors="replace"), answer

    async def _no_route(self, request: Request, error: Any) -> Response:
        hint = f"{error.detail}. Texts go by POST to /v1/models/{self._name}:predict"
        return JSONResponse({"error": hint}, error.status_code)

    @contextlib.asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        with self._model_thread, self._page_thread, self._versions.watching():
            yield
