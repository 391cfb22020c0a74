"""What `/metrics` tells Prometheus: counts and times, and nothing of any text."""

import collections
import math
from collections.abc import Callable, Mapping

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response

from keras_capsmlc.evaluation.ranking import REVIEW_REASONS

_RECENT_TEXTS = 1_000


class Monitor:
    """Counts one server's traffic. `version` returns the number of the version that answers."""

    def __init__(self, version: Callable[[], int]) -> None:
        self._registry = registry = CollectorRegistry()
        self._recent: collections.deque[bool] = collections.deque(maxlen=_RECENT_TEXTS)
        self._requests = Counter(
            "capsmlc_requests", "Requests under /v1/.", ["status"], registry=registry
        )
        self._seconds = Histogram(
            "capsmlc_request_seconds", "The time that they took.", registry=registry
        )
        self._texts = Counter("capsmlc_texts", "Texts labelled.", registry=registry)
        self._handed_over = Counter(
            "capsmlc_texts_handed_over", "Texts that need review.", ["reason"], registry=registry
        )
        share = f"The share of the last {_RECENT_TEXTS:,} texts that need review."
        Gauge("capsmlc_handed_over_share", share, registry=registry).set_function(
            lambda: sum(self._recent) / len(self._recent) if self._recent else math.nan
        )
        serving = Gauge("capsmlc_model_version", "The version that answers.", registry=registry)
        serving.set_function(version)

    def count_request(self, status: int, seconds: float) -> None:
        self._requests.labels(int(status)).inc()
        self._seconds.observe(seconds)

    def count_answers(self, outputs: Mapping[str, np.ndarray]) -> None:
        self._texts.inc(len(outputs["needs_review"]))
        self._recent.extend(outputs["needs_review"].tolist())
        reasons = collections.Counter(outputs["review_reason"].tolist())
        for reason in filter(None, REVIEW_REASONS):
            self._handed_over.labels(reason).inc(reasons[reason])

    async def metrics(self, request: Request) -> Response:
        """Answers in the format that the request accepts."""
        encode, kind = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), media_type=kind)
