"""Annif's REST API, as `openapi/annif.yaml` in its package states it. The model is one project."""

import math
import re
import urllib.parse
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from keras_capsmlc import __version__
from keras_capsmlc.serving import rest
from keras_capsmlc.serving.batcher import Outputs
from keras_capsmlc.serving.capacity import Refusal
from keras_capsmlc.serving.model_version import ModelVersion
from keras_capsmlc.serving.versions import VersionManager

PATHS = ("/v1/", "/v1/vocabs", "/v1/projects", "/v1/projects/{rest:path}", "/v1/detect-language")
_MOST_DOCUMENTS = 32
_FORM = "application/x-www-form-urlencoded"
_UNDETERMINED = "und"  # BCP 47's code for a language that nobody has stated.
_TITLES = {403: "Learning not allowed", 503: "Service unavailable"}

Rank = Callable[[ModelVersion, list[bytes], int], Awaitable[Outputs]]
"""Gives a version's outputs for some texts, with at least so many labels if it ranks that many."""


class AnnifApi:
    """Answers the requests to `PATHS`.

    Args:
        name: The project's id, and its vocabulary's.
        versions: The model's versions.
        language: The language of the labels' names, where a request asks for none.
        rank: Runs the model.
    """

    def __init__(
        self, name: str, versions: VersionManager, language: str | None, rank: Rank
    ) -> None:
        self._name, self._versions, self._language, self._rank = name, versions, language, rank

    async def answer(self, request: Request, body: bytes) -> bytes:
        return rest.to_json(await self._route(self._versions.current, request, body))

    async def _route(self, version: ModelVersion, request: Request, body: bytes) -> Any:
        match request.method, request.scope["path"].split("/")[2:]:
            case "GET", [""]:
                return {"title": "Annif REST API", "version": __version__}
            case "GET", ["vocabs"]:
                return {"vocabs": [self._project(version)["vocab"]]}
            case "GET", ["projects"]:
                return {"projects": [self._project(version)]}
            case _, ["projects", name, *_] if name != self._name:
                raise Refusal(f"Project '{name:.80}' not found", HTTPStatus.NOT_FOUND)
            case "GET", ["projects", _]:
                return self._project(version)
            case "POST", ["projects", _, "suggest"]:
                fields = _form(request, body)
                return (await self._suggest(version, [fields.pop("text")], fields))[0]
            case "POST", ["projects", _, "suggest-batch"]:
                documents = _documents(body)
                texts = [document["text"] for document in documents]
                found = await self._suggest(version, texts, request.query_params)
                pairs = zip(found, documents, strict=True)
                return [each | {"document_id": d.get("document_id")} for each, d in pairs]
            case "POST", ["projects", _, "learn"]:
                raise Refusal(
                    f"Project '{self._name}' is not configured to allow learning via API",
                    HTTPStatus.FORBIDDEN,
                )
            case _, [""] | ["vocabs"] | ["projects"] | [_, _] | [
                _,
                _,
                "suggest" | "suggest-batch" | "learn",
            ]:
                raise Refusal(f"{request.method} is not allowed.", HTTPStatus.METHOD_NOT_ALLOWED)
        raise Refusal("This server has no such operation.", HTTPStatus.NOT_FOUND)

    def _languages(self, version: ModelVersion) -> list[str]:
        """The default language, and then the others."""
        stated = [self._language, *version.languages]
        return list(dict.fromkeys(filter(None, stated))) or [_UNDETERMINED]

    def _project(self, version: ModelVersion) -> dict[str, Any]:
        languages, size = self._languages(version), len(version.classifier.classes_)
        return {
            "project_id": self._name,
            "name": self._name,
            "language": languages[0],
            "backend": {"backend_id": version.classifier.architecture},
            "vocab": {"vocab_id": self._name, "languages": languages, "size": size, "loaded": True},
            "vocab_language": languages[0],
            "is_trained": True,
            "modification_time": None,
            "metadata_fields": [],
        }

    async def _suggest(
        self, version: ModelVersion, texts: list[str], parameters: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        rest.require_known(parameters, ("limit", "threshold", "language"), "parameter")
        limit = _number(parameters, "limit", int, default=10, highest=2**31 - 1)
        threshold = _number(parameters, "threshold", float, default=0, highest=1)
        languages = self._languages(version)
        language = parameters.get("language") or languages[0]
        if language not in languages:
            raise Refusal(f'language "{language:.80}" not supported by vocabulary')
        if not texts:
            return []
        outputs = await self._rank(version, [text.encode() for text in texts], limit)
        vocabulary, found = version.classifier.model_.labels, []
        columns = (outputs[name] for name in ("labels", "scores", "review_reason"))
        for codes, scores, reason in zip(*columns, strict=True):
            results = []
            for code, score in zip(codes[:limit], scores, strict=False):
                if code and reason != "no text" and score > 0 and score >= threshold:
                    label = vocabulary[code]
                    name = dict(label.translations).get(language, label.name or code)
                    results.append({"uri": code, "label": name, "notation": None, "score": score})
            found.append({"results": results})
        return found


def problem(refusal: Refusal) -> Response:
    """Returns a refusal as Annif words it: RFC 7807's JSON, or plain text for too large a body."""
    status, detail = refusal.status, str(refusal)
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return PlainTextResponse(detail, status)
    title = "Project not found" if re.match("Project .* not found", detail) else None
    title = title or _TITLES.get(status, status.phrase)
    content = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return JSONResponse(content, status, media_type="application/problem+json")


def _form(request: Request, body: bytes) -> dict[str, str]:
    """Returns the fields. Like an Annif project that selects no metadata, it reads none."""
    if not (kind := request.headers.get("content-type", _FORM)).lower().startswith(_FORM):
        raise Refusal(f"Expected {_FORM}. Received: {kind:.80}", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    if request.query_params:
        raise Refusal(f"Expected {min(request.query_params):.80} in the form, not in the address.")
    try:
        fields = urllib.parse.parse_qsl(body.decode(), True, errors="strict", max_num_fields=100)
    except ValueError as error:
        raise Refusal(f"Expected a form of at most 100 fields, in UTF-8, but: {error}") from None
    if [name for name, _ in fields].count("text") != 1:
        raise Refusal("'text' is a required property, and is given once")
    return {name: value for name, value in fields if not name.startswith("metadata_")}


def _documents(body: bytes) -> list[dict[str, Any]]:
    request = rest.parse_body(body)
    if not isinstance(documents := request.get("documents"), list):
        raise Refusal("'documents' is a required property, and is an array")
    rest.require_known(request, ["documents"], "property")
    if len(documents) > _MOST_DOCUMENTS:
        raise Refusal("too many items - 'documents'")
    for place, each in enumerate(documents):
        if not isinstance(each, dict) or not isinstance(each.get("text"), str):
            raise Refusal(f"'text' is a required property, and is a string - 'documents.{place}'")
        if not isinstance(each.get("document_id", ""), str | None):
            raise Refusal(f"'document_id' is not of type 'string' - 'documents.{place}'")
    return documents


def _number(
    parameters: Mapping[str, str], name: str, kind: type, default: int, highest: int
) -> Any:
    try:
        value = kind(parameters.get(name, default))
    except ValueError:
        value = math.nan
    if not 0 <= value <= highest:
        raise Refusal(
            f"Expected '{name}' to be {'an integer' if kind is int else 'a number'} from 0 to "
            f"{highest}. Received: {parameters[name]!r:.80}"
        )
    return value
