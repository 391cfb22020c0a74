"""What `/metrics` tells Prometheus: counts and times, and nothing of any text."""

import collections
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response

from keras_capsmlc.evaluation.ranking import REVIEW_REASONS
from keras_capsmlc.serving.versions import VersionManager

_RECENT_TEXTS = 1_000


class Monitor:
    """Counts one server's traffic. With several `models`, their metrics have a `model` label."""

    def __init__(self, models: Mapping[str, VersionManager]) -> None:
        self._registry = CollectorRegistry()
        kinds: Any = Counter, Gauge, Histogram
        counter, gauge, histogram = (
            functools.partial(kind, namespace="capsmlc", registry=self._registry) for kind in kinds
        )
        self._by_model = by = ["model"] if len(models) > 1 else []
        self._requests = counter("requests", "Requests under /v1/.", ["status"])
        self._seconds = histogram("request_seconds", "The time that they took.")
        self._texts = counter("texts", "Texts labelled.", by)
        self._to_review = counter("texts_handed_over", "Texts that need review.", [*by, "reason"])
        meaning = f"The share of the last {_RECENT_TEXTS:,} texts that need review."
        self._share = gauge("handed_over_share", meaning, by)
        self._version = gauge("model_version", "The version that answers.", by)
        self._models = models
        self._recent = {name: collections.deque[bool](maxlen=_RECENT_TEXTS) for name in models}

    def count_request(self, status: int, seconds: float) -> None:
        self._requests.labels(int(status)).inc()
        self._seconds.observe(seconds)

    def count_answers(self, name: str, outputs: Mapping[str, np.ndarray]) -> None:
        self._series(self._texts, name).inc(len(outputs["needs_review"]))
        self._recent[name].extend(outputs["needs_review"].tolist())
        reasons = collections.Counter(outputs["review_reason"].tolist())
        for reason in filter(None, REVIEW_REASONS):
            self._series(self._to_review, name, reason).inc(reasons[reason])

    async def metrics(self, request: Request) -> Response:
        """Answers in the format that the request accepts."""
        for name, recent in self._recent.items():
            self._series(self._share, name).set(sum(recent) / len(recent) if recent else math.nan)
            self._series(self._version, name).set(self._models[name].current.number)
        encode, kind = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), media_type=kind)

    def _series(self, metric: Any, name: str, *others: str) -> Any:
        values = (name, *others) if self._by_model else others
        return metric.labels(*values) if values else metric
