"""Annif's REST API, as `openapi/annif.yaml` in its package states it. Each model is a project."""

import re
import urllib.parse
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from keras_capsmlc import __version__
from keras_capsmlc.labels import Label
from keras_capsmlc.serving import rest
from keras_capsmlc.serving.batcher import Outputs
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.serving.versions import VersionManager

PATHS = ("/v1/", "/v1/vocabs", "/v1/projects", "/v1/projects/{rest:path}", "/v1/detect-language")
_FORM = "application/x-www-form-urlencoded"
_TITLES = {403: "Learning not allowed", 503: "Service unavailable"}

Rank = Callable[[str, ModelVersion, list[bytes], int], Awaitable[Outputs]]
"""Gives a named model's outputs for some texts, with at least so many labels if it has them."""


# Annif's schema allows fields besides these, so they are ignored.
class _Parameters(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)] = 10
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0
    language: str = ""


class _Document(msgspec.Struct):
    text: str
    document_id: str | None = None


class _Documents(msgspec.Struct):
    documents: Annotated[list[_Document], msgspec.Meta(max_length=32)]


class AnnifApi:
    """Answers the requests to `PATHS`.

    Args:
        models: Each model's versions, under its project's id, which is its vocabulary's too.
        rank: Runs a model.
    """

    def __init__(self, models: Mapping[str, VersionManager], rank: Rank) -> None:
        self._models, self._rank = models, rank

    async def answer(self, request: Request, body: bytes) -> Any:
        match request.method, request.scope["path"].split("/")[2:]:
            case "GET", [""]:
                return {"title": "Annif REST API", "version": __version__}
            case "GET", ["vocabs"]:
                return {"vocabs": [self._project(name)["vocab"] for name in self._models]}
            case "GET", ["projects"]:
                return {"projects": list(map(self._project, self._models))}
            case _, ["projects", name, *_] if name not in self._models:
                raise Refusal(f"Project '{name:.80}' not found", HTTPStatus.NOT_FOUND)
            case "GET", ["projects", name]:
                return self._project(name)
            case "POST", ["projects", name, "suggest"]:
                fields = _form(request, body)
                return (await self._suggest(name, [rest.checked(fields, _Document)], fields))[0]
            case "POST", ["projects", name, "suggest-batch"]:
                documents = rest.parse_body(body, _Documents).documents
                found = await self._suggest(name, documents, request.query_params)
                pairs = zip(found, documents, strict=True)
                return [each | {"document_id": d.document_id} for each, d in pairs]
            case "POST", ["projects", name, "learn"]:
                message = f"Project '{name}' is not configured to allow learning via API"
                raise Refusal(message, HTTPStatus.FORBIDDEN)
            case _, [""] | ["vocabs"] | ["projects"] | ["projects", _]:
                allowed = "GET, HEAD"
            case _, ["projects", _, "suggest" | "suggest-batch" | "learn"]:
                allowed = "POST"
            case _:
                raise Refusal("This server has no such operation.", HTTPStatus.NOT_FOUND)
        message = f"Expected the method {allowed}. Received: {request.method}"
        raise Refusal(message, HTTPStatus.METHOD_NOT_ALLOWED, Allow=allowed)

    def _project(self, name: str) -> dict[str, Any]:
        version = self._models[name].current
        languages, size = version.languages, len(version.model.labels)
        return {
            "project_id": name,
            "name": name,
            "language": languages[0],
            "backend": {"backend_id": version.model.settings["architecture"]},
            "vocab": {"vocab_id": name, "languages": languages, "size": size, "loaded": True},
            "vocab_language": languages[0],
            "is_trained": True,
            "modification_time": None,
            "metadata_fields": [],
        }

    async def _suggest(
        self, name: str, documents: list[_Document], parameters: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        version, asked = self._models[name].current, rest.checked(parameters, _Parameters, False)
        language = asked.language or version.languages[0]
        if language not in version.languages:
            raise Refusal(f'language "{language:.80}" not supported by vocabulary')
        if not documents:
            return []
        outputs = await self._rank(name, version, [x.text.encode() for x in documents], asked.limit)
        vocabulary, found = version.model.labels, []
        columns = (outputs[key] for key in ("labels", "scores", "review_reason"))
        for codes, scores, reason in zip(*columns, strict=True):
            results = [
                _subject(vocabulary[code], language) | {"score": score}
                for code, score in zip(codes[: asked.limit], scores, strict=False)
                if code and reason != "no text" and score > 0 and score >= asked.threshold
            ]
            found.append({"results": results})
        return found


def _subject(label: Label, language: str) -> dict[str, Any]:
    name = dict(label.translations).get(language, label.name or label.code)
    return {"uri": label.code, "label": name, "notation": label.notation or None}


def problem(refusal: Refusal) -> Response:
    """Returns a refusal as Annif words it: RFC 7807's JSON, or plain text for too large a body."""
    status, detail = refusal.status, str(refusal)
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return PlainTextResponse(detail, status)
    title = "Project not found" if re.match("Project .* not found", detail) else None
    title = title or _TITLES.get(status, status.phrase)
    content = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return JSONResponse(content, status, refusal.headers, "application/problem+json")


def _form(request: Request, body: bytes) -> dict[str, str]:
    """Returns a form's fields."""
    if not (kind := request.headers.get("content-type", _FORM)).lower().startswith(_FORM):
        raise Refusal(f"Expected {_FORM}. Received: {kind:.80}", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    if request.query_params:
        raise Refusal(f"Expected {min(request.query_params):.80} in the form, not in the address.")
    try:
        fields = urllib.parse.parse_qsl(body.decode(), True, errors="strict", max_num_fields=100)
    except ValueError as error:
        raise Refusal(f"Expected a form of at most 100 fields, in UTF-8, but: {error}") from None
    if [name for name, _ in fields].count("text") > 1:
        raise Refusal("Expected one `text`. For several, use suggest-batch.")
    return dict(fields)
