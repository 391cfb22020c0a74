"""The server's routes: TensorFlow Serving's, Annif's, the monitors' and the page's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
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
    """Answers for some models.

    Args:
        models: Each model's versions, under its name in paths. The page opens with the first.

    Attributes:
        app: The ASGI application.
    """

    def __init__(self, models: Mapping[str, VersionManager]) -> None:
        self._models, self._first = models, next(iter(models))
        # Explaining for the page can take seconds, so it has a thread apart from the batches'.
        self._model_thread, self._page_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._batcher = Batcher(self._model_thread)
        self._page_texts = capacity.Allowance(capacity.MAX_QUEUED_PAGE_TEXTS, "of the page's texts")
        room = capacity.Allowance(capacity.MAX_QUEUED_BYTES, "bytes")
        self._monitor = Monitor(models)
        count, annif = self._monitor.count_request, AnnifApi(models, self._best)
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

    async def _v1(self, request: Request, body: bytes) -> dict[str, Any]:
        target = rest.parse_path(request.method, request.scope["path"])
        if target.action == "status":
            return {"model_version_status": self._statuses(target)}
        version = self._find(target)
        if target.action == "metadata":
            spec = {"name": target.name, "signature_name": "", "version": str(version.number)}
            return {"model_spec": spec, "metadata": {"signature_def": version.metadata}}
        if target.action != "predict":
            raise Refusal(f"This server answers only :predict. Received: :{target.action}")
        if request.query_params:
            raise Refusal(f"Expected {min(request.query_params)!r:.40} in the body, not the URL.")
        asked = rest.parse_body(body, rest.PredictBody)
        signature = version.signature(name := asked.signature_name or DEFAULT_SIGNATURE)
        texts, point = asked.texts(), asked.point()
        if point and name != DEFAULT_SIGNATURE:
            raise Refusal(f"The signature {name} does not take {', '.join(point)}.")
        # Checking many labels to exclude takes too long for the event loop.
        function = await asyncio.to_thread(version.at, point) if point else signature
        if not texts:
            return asked.answer(dict.fromkeys(signature.outputs, np.empty(0)))
        outputs = await self._batcher.run(function, texts)
        self._monitor.count_answers(target.name, outputs)
        return asked.answer(outputs)

    async def _best(
        self, name: str, version: ModelVersion, texts: list[bytes], count: int
    ) -> Outputs:
        outputs = await self._batcher.run(version.signature(DEFAULT_SIGNATURE), texts)
        self._monitor.count_answers(name, outputs)
        if outputs["labels"].shape[1] < min(count, len(version.model.labels)):
            return await self._batcher.run(version.at({"top_k": count}), texts)
        return outputs

    async def _health(self, _: Request) -> Response:
        numbers = {name: versions.current.number for name, versions in self._models.items()}
        health = {"status": "ok", "model": self._first, "version": numbers[self._first]}
        return JSONResponse(health | {"models": numbers} if len(numbers) > 1 else health)

    def _statuses(self, target: rest.Target) -> list[dict[str, Any]]:
        statuses = self._models[target.name].statuses() if target.name in self._models else {}
        if target.version is None and statuses:
            return list(statuses.values())
        if target.version in statuses:
            return [statuses[target.version]]
        what = "any versions" if target.version is None else f"version {target.version}"
        raise Refusal(f"Could not find {what} of model {target.name}", HTTPStatus.NOT_FOUND)

    def _find(self, target: rest.Target) -> ModelVersion:
        if target.version_label is not None:
            raise Refusal(f"Unrecognized servable version label: {target.version_label}")
        if target.name in self._models:
            version = self._models[target.name].current
            if target.version in (None, version.number):
                return version
        wanted = f"Specific({target.name}, {target.version})"
        if target.version is None:
            wanted = f"Latest({target.name})"
        raise Refusal(f"Servable not found for request: {wanted}", HTTPStatus.NOT_FOUND)

    async def _page(self, _: Request) -> Response:
        versions = {name: each.current for name, each in self._models.items()}
        return HTMLResponse(try_page.document(versions))

    async def _page_labels(self, request: Request, body: bytes) -> dict[str, Any]:
        version, _text, answer = await self._rank_one(request, body)
        return try_page.labels(version, answer)

    async def _page_words(self, request: Request, body: bytes) -> dict[str, Any]:
        with self._page_texts.holding(1):
            version, text, answer = await self._rank_one(request, body)
            if request.query_params.get("edition", version.edition) != version.edition:
                news = f"The server moved to version {version.number}, and labelled the text again."
                raise Refusal(news, HTTPStatus.CONFLICT)
            label, loop = request.query_params.get("label", ""), asyncio.get_running_loop()
            asked = version, text, answer, label
            return await loop.run_in_executor(self._page_thread, try_page.words, *asked)

    async def _rank_one(
        self, request: Request, body: bytes
    ) -> tuple[ModelVersion, str, dict[str, Any]]:
        name = request.query_params.get("model", self._first)
        version = self._find(rest.Target("predict", name))
        if len(texts := rest.parse_body(body, rest.PredictBody).texts()) != 1:
            raise Refusal(f"Expected one text. Received: {len(texts)}")
        outputs = await self._batcher.run(version.signature(DEFAULT_SIGNATURE), texts)
        answer = {key: rows.tolist()[0] for key, rows in outputs.items()}
        return version, texts[0].decode(errors="replace"), answer

    async def _no_route(self, request: Request, error: Any) -> Response:
        hint = f"{error.detail}. Texts go by POST to /v1/models/{self._first}:predict"
        return JSONResponse({"error": hint}, error.status_code, error.headers)

    @contextlib.asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        watchers = [asyncio.create_task(versions.watch()) for versions in self._models.values()]
        with self._model_thread, self._page_thread:
            yield
        for watcher in watchers:
            watcher.cancel()
