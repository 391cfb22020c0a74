"""The arrays that every run of `geometry.py` on a corpus shares."""

import dataclasses
import hashlib
import random
import warnings
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from keras_capsmlc import InputError
from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.evaluation import Truth

LENGTH = 40
WORD_DIM = 256
MOST_WORDS = 15_000
MOST_TEXTS = {"train": 12_000, "validation": 1_000, "test": 2_000}


@dataclasses.dataclass(frozen=True)
class Split:
    """Texts as `[texts, LENGTH]` token ids, with 0 for padding, and their labels."""

    token_ids: np.ndarray
    truth: Truth


@dataclasses.dataclass(frozen=True)
class Encoded:
    """A corpus, its `[words, width]` word vectors, and its `[edges, 2]` parents and children."""

    train: Split
    validation: Split
    test: Split
    word_vectors: np.ndarray
    edges: np.ndarray

    def digest(self) -> str:
        """Returns a short name that changes with the texts, the labels or the hierarchy."""
        arrays = [self.edges]
        for split in (self.train, self.validation, self.test):
            arrays += [split.token_ids, split.truth.matrix.indices, split.truth.sizes]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:8]


def encode(folder: Path) -> Encoded:
    """Reads a corpus that has a hierarchy and all three splits."""
    corpus = Corpus(folder)
    hierarchy = corpus.hierarchy()
    if hierarchy is None:
        raise InputError(f"{folder}: expected a corpus with a hierarchy.")
    records = {name: _sample(list(corpus.records(name)), most) for name, most in MOST_TEXTS.items()}
    labels = {name: [hierarchy.close(r.labels) for r in each] for name, each in records.items()}
    names, counts = np.unique(np.concatenate(labels["train"]), return_counts=True)
    places = {name: place for place, name in enumerate(names)}
    edges = [(places[above], places[below]) for above, below in hierarchy.edges if below in places]
    if not edges:
        raise InputError(f"{folder}: no label of the training texts has a parent.")

    tf_idf = TfidfVectorizer(min_df=3, max_df=0.2, max_features=MOST_WORDS, sublinear_tf=True)
    matrix = tf_idf.fit_transform([record.text for record in records["train"]])
    vectors = randomized_svd(matrix.astype("float32"), WORD_DIM, n_iter=2, random_state=0)[2].T
    # A common word's vector is long for its frequency alone: meet halfway to equal lengths.
    vectors *= np.sqrt(tf_idf.idf_ / (np.linalg.norm(vectors, axis=1) + 1e-9))[:, None]
    vectors /= np.linalg.norm(vectors, axis=1).mean()

    with warnings.catch_warnings(action="ignore"):  # A label with no training text is a miss.
        splits = {
            name: Split(_token_ids(each, tf_idf), Truth.of(labels[name], names, counts))
            for name, each in records.items()
        }
    return Encoded(**splits, word_vectors=np.pad(vectors, [(1, 0), (0, 0)]), edges=np.array(edges))


def _sample(records: list[Record], most: int) -> list[Record]:
    return records if len(records) <= most else random.Random(0).sample(records, most)


def _token_ids(records: list[Record], tf_idf: TfidfVectorizer) -> np.ndarray:
    """Keeps each text's first distinct words that are in the vocabulary."""
    split, known = tf_idf.build_analyzer(), tf_idf.vocabulary_
    token_ids = np.zeros((len(records), LENGTH), "int32")
    for row, record in zip(token_ids, records, strict=True):
        ids = [known[word] + 1 for word in dict.fromkeys(split(record.text)) if word in known]
        row[: len(ids)] = ids[:LENGTH]
    return token_ids
