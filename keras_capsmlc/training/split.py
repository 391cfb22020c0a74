"""Read texts in the form that the solvers and the network take."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.text.ngrams import Counts, count_ngrams
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words
from keras_capsmlc.training.reading import ReadTexts
from keras_capsmlc.training.spool import Rows, Spool

_CHUNK = 2_000


@dataclasses.dataclass
class Split:
    """The training or the validation texts. The large arrays are mapped from disk.

    Attributes:
        labels: `[texts, labels]`, with every ancestor.
        features: `[texts, features]` tf-idf.
        tokens: Each text's token ids.
        states: With a frozen encoder, the table of states that `tokens` are rows of.
        shortlist: `[texts, k]` labels and scores from the ranker, once there is one.
    """

    labels: scipy.sparse.csr_array
    features: scipy.sparse.csr_array
    tokens: Rows | None = None
    states: np.ndarray | None = None
    shortlist: tuple[np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return self.labels.shape[0]

    def network_input(self, tokens: np.ndarray) -> np.ndarray:
        """Returns what the network reads for `[batch, length]` tokens."""
        return tokens if self.states is None else self.states[tokens].astype(np.float32)

    def hits(self, rows: np.ndarray | slice, candidates: np.ndarray) -> np.ndarray:
        """Returns whether each of these texts' `[n, k]` candidates is one of its labels."""
        texts, labels = self.labels[rows].nonzero()
        width = self.labels.shape[1] + 1  # So that a padding -1 is nobody's label.
        firsts = np.arange(len(candidates))[:, np.newaxis] * width
        return np.isin(firsts + candidates, texts.astype(np.int64) * width + labels, kind="sort")


def label_matrix(
    texts: ReadTexts, classes: list[str], hierarchy: Hierarchy
) -> scipy.sparse.csr_array:
    """Returns `[texts, classes]` with ancestors added. Labels that are no class are left out."""
    place = {name: index for index, name in enumerate(classes)}
    implied = scipy.sparse.lil_array((len(texts.names), len(classes)), dtype=np.float32)
    for row, name in enumerate(texts.names):
        implied[row, [place[label] for label in hierarchy.close([name]) if label in place]] = 1
    values = texts.labels.values
    given = scipy.sparse.csr_array(
        (np.ones(len(values), np.float32), values, texts.labels.starts),
        shape=(len(texts.labels), len(texts.names)),
    )
    found = (given @ implied.tocsr() > 0).astype(np.float32).sorted_indices()
    # With wider indices than the features', a product would copy those into memory.
    found.indices, found.indptr = found.indices.astype(np.int32), found.indptr.astype(np.int32)
    return found


def feature_matrix(texts: ReadTexts, features: TfIdf) -> scipy.sparse.csr_array:
    """Weighs the n-grams with the very ops that the exported model runs."""
    columns, values = Rows(np.int32), Spool(np.float32)
    for first, stop in runs(len(texts.labels)):
        keys, rows = texts.ngrams.span(first, stop)
        times = texts.counts.span(first, stop)[0].astype(np.int32)
        batch, _ = features.weigh(Counts(*map(tf.constant, (rows, keys, times))), stop - first)
        rows, used = batch.indices.numpy().T
        columns.append(used, np.bincount(rows, minlength=stop - first))
        values.append(batch.values.numpy())
    starts = columns.finish().starts
    # With 64-bit starts, SciPy would copy the columns into memory as 64-bit too.
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    shape = (len(columns), features.size)
    return scipy.sparse.csr_array((values.finish(), columns.values, starts), shape=shape)


def name_matrix(classes: list[str], features: TfIdf) -> scipy.sparse.csr_array:
    """Returns `[classes, features]`: each label's name, read as a text."""
    words = split_words(as_tensor(classes))
    names, _ = features.weigh(count_ngrams(words, features.ngrams(words))[0], len(classes))
    entries = (names.values.numpy(), tuple(names.indices.numpy().T))
    return scipy.sparse.csr_array(entries, shape=(len(classes), features.size))


def token_rows(texts: ReadTexts, vocabulary: Vocabulary) -> Rows:
    """Gives the words their ids, as `Vocabulary.encode` does."""
    tokens = Rows(np.int32)
    for first, stop in runs(len(texts.labels)):
        keys, rows = texts.words.span(first, stop)
        ids = vocabulary.ids_of(tf.constant(keys)).numpy()
        ids, rows = ids[ids > 0], rows[ids > 0]
        kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < vocabulary.max_length
        tokens.append(ids[kept], np.bincount(rows[kept], minlength=stop - first))
    return tokens.finish()


def runs(count: int) -> Iterator[tuple[int, int]]:
    """Yields the first and the stop of each run of texts that is small enough for memory."""
    return ((first, min(first + _CHUNK, count)) for first in range(0, count, _CHUNK))
