"""Records to the splits that sources learn from."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse

from keras_capsmlc.data import Record
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Truth
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.job import Split
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.texts import Texts


@dataclasses.dataclass(frozen=True, slots=True)
class Weighted(Record):
    """A record that counts as `weight` texts. Either all of a stream's are, or none."""

    weight: float = 1.0

    @classmethod
    def of(cls, records: Sequence[Record], sample_weight: Any) -> list[Self]:
        """Returns the records whose weight is above 0."""
        try:
            weights = np.asarray(sample_weight, float)
        except (TypeError, ValueError):
            weights = np.array(np.nan)
        if weights.shape != (len(records),) or not np.all((weights >= 0) & np.isfinite(weights)):
            raise InputError(
                f"Expected a number from 0 for each of {len(records):,} texts. "
                f"Received: sample_weight={sample_weight!r:.80}"
            )
        pairs = zip(records, weights.tolist(), strict=True)
        return [cls(each.text, each.labels, weight=weight) for each, weight in pairs if weight]


@dataclasses.dataclass(frozen=True)
class Labelled:
    """Texts with their labels as given, before the model's labels are known.

    Attributes:
        texts: The texts.
        given: `[texts, len(codes)]`, 1 where a text has a label.
        codes: The labels, in the order met.
        digest: Of the texts and their labels.
        weights: How much each text counts, where not all count as one.
    """

    texts: Texts
    given: scipy.sparse.csr_array
    codes: list[str]
    digest: str
    weights: np.ndarray | None

    @property
    def blank(self) -> int:
        """The texts that have no label."""
        return int(np.count_nonzero(np.diff(self.given.indptr) == 0))

    @classmethod
    def read(cls, records: Iterable[Record], progress: Progress) -> Self:
        """Reads records once."""
        labels, digest = Rows(np.int32), hashlib.sha256()
        codes: dict[str, int] = {}
        weights: list[float] = []

        def texts() -> Iterator[list[str]]:
            with progress.bar("Reading", unit=" texts") as bar:
                for chunk in chunks(records):
                    digest.update(json.dumps([(each.text, each.labels) for each in chunk]).encode())
                    places = [codes.setdefault(c, len(codes)) for r in chunk for c in r.labels]
                    labels.append(np.array(places), [len(record.labels) for record in chunk])
                    weights.extend(each.weight for each in chunk if isinstance(each, Weighted))
                    yield [record.text for record in chunk]
                    bar.update(len(chunk))

        read = Texts.read(texts())
        places = labels.finish().values
        parts = (np.ones(len(places), np.float32), places, labels.starts)
        given = scipy.sparse.csr_array(parts, shape=(len(read), len(codes)))
        return cls(
            read, given, list(codes), digest.hexdigest(), np.array(weights) if weights else None
        )

    def split(self, labels: Labels) -> Split:
        """Numbers the labels as `labels` does, with ancestors added. Others are left out."""
        place = {code: index for index, code in enumerate(labels.codes)}
        implied = scipy.sparse.lil_array((len(self.codes), len(labels)), dtype=np.float32)
        for row, code in enumerate(self.codes):
            implied[row, [place[c] for c in labels.hierarchy.close([code]) if c in place]] = 1
        found = (self.given @ implied.tocsr() > 0).astype(np.float32).sorted_indices()
        # With wider indices than the features', a product would copy those into memory.
        found.indices, found.indptr = found.indices.astype(np.int32), found.indptr.astype(np.int32)
        return Split(self.texts, found, self.weights)

    def truth(self, labels: Labels, counts: list[int]) -> Truth:
        """Returns the labels for scoring a model. Those that it lacks count as missed."""
        rows = np.split(self.given.indices, self.given.indptr[1:-1])
        lists = (labels.hierarchy.close(self.codes[place] for place in row) for row in rows)
        return Truth.of(lists, labels.codes, counts)
