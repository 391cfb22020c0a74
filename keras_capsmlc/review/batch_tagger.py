"""Tags the partitions that Dask, Spark or Beam hands to a worker."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.columns.own_columns import PREDICTED
from keras_capsmlc.data.columns.roles import find_columns
from keras_capsmlc.data.documents import document_row
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, ReadContext
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation.operating_point import MAX_DOUBT
from keras_capsmlc.review import inputs
from keras_capsmlc.review.tagging import check_doubt, rank_for_review
from keras_capsmlc.tuning import tune_process

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel

_ADDED = pa.schema(
    {
        PREDICTED: pa.list_(pa.string()),
        "doubt": pa.float64(),
        "needs_review": pa.bool_(),
        "review_reason": pa.string(),
    }
)
_MODELS_HELD = 4
_LOADING = threading.Lock()


class BatchTagger:
    """A small, picklable function from a pandas frame to that frame with a model's answers.

    It adds `predicted_labels`, `doubt`, `needs_review` and `review_reason`. A row that cannot be
    read gets no label and needs review. Each process loads the model once, on first use.

    Args:
        model: A preset's name, or a model's folder as the workers see it.
        text_column: The column of texts, or several to join. By default, those that
            `capsmlc predict` would read.
        document_column: In its place, a column of the paths of documents, as the workers see them.
        max_doubt: A row whose `doubt` is above this `needs_review`.
        cores: Those that a worker process may use. By default, a Dask worker's threads, or else
            `OMP_NUM_THREADS`, which Spark sets, or else all. A limit holds for the whole process,
            and brings `tune_process` with it. One that has run TensorFlow keeps its threads.
        threshold: As for `TextClassifier.set_operating_point`.
        top_k: Likewise.
        allow_empty: Likewise.
        precision: Likewise.
        exclude: Likewise.

    Example:

    >>> import pandas as pd
    >>> tagger = BatchTagger("goemotions", text_column="comment")
    >>> tagged = tagger(pd.DataFrame({"comment": ["Thank you so much!", None]}))
    >>> tagged["predicted_labels"].tolist(), tagged["review_reason"].tolist()
    ([['gratitude'], []], ['', 'no text'])
    """

    def __init__(
        self,
        model: PathLike,
        text_column: str | Sequence[str] | None = None,
        *,
        document_column: str | None = None,
        max_doubt: float = MAX_DOUBT,
        cores: int | None = None,
        threshold: float | None = None,
        top_k: int | None = None,
        allow_empty: bool | None = None,
        precision: float | None = None,
        exclude: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(model, str | os.PathLike):
            raise InputError(
                "Expected a folder or a preset's name. Save the classifier where the workers can "
                f"read it. Received: model={model!r:.80}"
            )
        if text_column and document_column:
            raise InputError("Give `text_column` or `document_column`, not both.")
        if cores is not None and (not isinstance(cores, int) or cores < 1):
            raise InputError(f"Expected a whole number of cores, at least 1. Received: {cores=}")
        check_doubt(max_doubt)
        self._model, self._max_doubt, self._cores = os.fspath(model), max_doubt, cores
        self._saved_at = Path(model).stat().st_mtime_ns if Path(model).exists() else None
        given = document_column or text_column or []
        self._columns = [given] if isinstance(given, str) else list(given)
        self._of_documents = bool(document_column)
        self._rule: dict[str, Any] = {"threshold": threshold, "top_k": top_k, "exclude": exclude}
        self._rule |= {"allow_empty": allow_empty, "precision": precision}

    def __call__(self, frame: Any) -> Any:
        """Tags a frame, and leaves the given one as it is.

        Args:
            frame: A pandas frame or, as Spark's `mapInPandas` gives, an iterator of them.

        Returns:
            The same rows, index and columns, and then ours. For an iterator, an iterator.
        """
        if isinstance(frame, Iterator):
            return map(self, frame)
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Expected a pandas frame. Received: a {type(frame).__name__}")
        self._check_columns(list(frame.columns))
        rows = list(self._answers(frame)) if len(frame) else []
        types = _ADDED.empty_table().to_pandas().dtypes
        added = pd.DataFrame(rows, columns=_ADDED.names).astype(types)
        return frame.assign(**{name: added[name].array for name in _ADDED.names})

    def meta(self, frame: Any) -> pd.DataFrame:
        """Describes the result for Dask's `map_partitions`, without loading the model.

        Args:
            frame: The Dask or pandas frame to tag.

        Returns:
            A frame of no rows, with the result's columns and types.
        """
        return self(frame.head(0) if isinstance(frame, pd.DataFrame) else frame._meta)

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """Describes the result for Spark, Beam or a Parquet writer, without loading the model.

        Args:
            schema: The Arrow schema of the rows to tag.

        Returns:
            That of the tagged rows.
        """
        self._check_columns(schema.names)
        return pa.schema([*schema, *_ADDED])

    def _check_columns(self, names: list[str]) -> None:
        shown = listed(map(str, names), 20)
        for name in self._columns:
            if names.count(name) != 1:
                raise InputError(f"Expected one column called {name!r}. Received: {shown}")
        if taken := [name for name in _ADDED.names if name in names]:
            raise InputError(f"The frame already has {listed(taken)}. Drop or rename them.")

    def _answers(self, frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
        with _LOADING:
            model = _loaded(self._model, self._saved_at, self._cores or _cores_given())
        from keras_capsmlc.support.runtime import require_tensorflow  # It imports TensorFlow.

        require_tensorflow()  # A fork has its parent's models too.
        point = model.point_for(**self._rule)
        columns = (frame[name] for name in self._columns or _usual_columns(frame, model))
        for texts in chunks(map(self._read, zip(*columns, strict=True)), str):
            ranking, remarks = rank_for_review(model, texts, self._max_doubt, point)
            for labels, remark in zip(ranking.chosen(model.classes), remarks, strict=True):
                yield {PREDICTED: labels, **remark}

    def _read(self, cells: Iterable[Any]) -> str:
        """Returns a row's text, which is empty if it cannot be read."""
        cells = [os.fspath(cell) if isinstance(cell, os.PathLike) else cell for cell in cells]
        try:
            text = "\n".join(filter(None, map(str.strip, as_texts(cells))))
        except InputError:
            warn("A cell holds something other than text, so its row needs review.")
            return ""
        if not (text and self._of_documents):
            return text
        return document_row(
            Path(text).absolute(), ReadContext(DEFAULT_OPTIONS, labelled=False)
        ).text


def _usual_columns(frame: pd.DataFrame, model: "TrainedModel") -> Sequence[str]:
    """Goes by the columns' names alone, so that every partition is read alike."""
    header = Header("The frame", [name for name in frame.columns if isinstance(name, str)], [{}])
    try:
        return find_columns(
            header, ReadContext.of(DEFAULT_OPTIONS, False, model.columns, None)
        ).text
    except InputError:
        raise header.error(
            "no column that clearly holds the texts", "Name it with `text_column`."
        ) from None


def _cores_given() -> int | None:
    if dask := sys.modules.get("distributed"):
        with contextlib.suppress(ValueError):  # This is no worker.
            return dask.get_worker().state.nthreads
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return int(threads) if threads.isdecimal() else None


@functools.lru_cache(_MODELS_HELD)
def _loaded(name: str, saved_at: int | None, cores: int | None) -> "TrainedModel":
    """Loads a model. With `saved_at` in the key, a later tagger gets one that was saved anew."""
    if cores:
        tune_process()  # Dask tells malloc to give memory back at once, which slows each batch.
        import tensorflow as tf

        with contextlib.suppress(RuntimeError):  # Its threads have started.
            # Each op stays on one thread, so the pool that runs the ops is the only one.
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(cores)
    return inputs.trained(name)
