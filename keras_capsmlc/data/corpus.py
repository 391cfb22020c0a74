"""A corpus: its splits and its hierarchy."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from keras_capsmlc.data.building import build_hierarchy
from keras_capsmlc.data.labels import LabelParser
from keras_capsmlc.data.layout import Layout, file_layout, folder_layout
from keras_capsmlc.data.options import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.papers import paper_layout
from keras_capsmlc.data.paths import LabelPath, edges_from_paths
from keras_capsmlc.data.reading import to_records
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.data.source import PathLike, Source
from keras_capsmlc.data.vocabulary_file import read_labels
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels


class Corpus:
    """Labelled texts in a file or a folder. Opening one reads only file names.

    Args:
        path: A file or `"-"`, which is then the `train` split; a folder of `train.*` with
            optional `validation.*`, `test.*` and `hierarchy.tsv`; a folder of shards; or the
            folder of one of the papers' corpora.
        options: What to do where a file is ambiguous.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> corpus = Corpus(SAMPLE_PATH)
    >>> corpus.splits
    ('train', 'validation', 'test')
    >>> corpus.hierarchy().parents("role::program")
    ('role',)
    """

    def __init__(self, path: PathLike, options: ReadOptions = DEFAULT_OPTIONS) -> None:
        if not os.fspath(path):
            raise InputError("Expected a file or a folder. Received: path=''")
        source = Source(path)
        self.name = source.name
        self.options = options
        self._layout = _find_layout(path, source, options)
        self._train_paths: list[LabelPath] | None = None if "train" in self.splits else []

    @property
    def splits(self) -> tuple[str, ...]:
        """Those of `train`, `validation` and `test` that are present."""
        return tuple(self._layout.splits)

    @property
    def default_test_split(self) -> str:
        """The split to evaluate on: `test`, or the only one if the user named no splits."""
        if self._layout.is_single:
            return "train"
        self._require("test")
        return "test"

    def records(self, split: str) -> Iterator[Record]:
        """Reads a split from its start, and yields its records."""
        self._require(split)
        return self._records(split)

    def hierarchy(self) -> Hierarchy | None:
        """Returns the hierarchy file's edges with those that the training labels' paths imply.

        This reads the training split, unless `records("train")` has been run to its end.
        """
        return self._hierarchy

    def labels(self) -> Labels | None:
        """Returns the vocabulary in the folder's `labels.*`, if there is one."""
        return self._labels

    @cached_property
    def _labels(self) -> Labels | None:
        path = self._layout.vocabulary
        return read_labels(path, options=self.options) if path else None

    @cached_property
    def _hierarchy(self) -> Hierarchy | None:
        edges = list(self._layout.hierarchy().edges) if self._layout.hierarchy else []
        edges += self._labels.hierarchy.edges if self._labels else ()
        if self._train_paths is None:
            for _ in self._records("train"):
                pass
        edges += edges_from_paths(self._train_paths or [], self.name)
        return build_hierarchy(edges, self.name) if edges else None

    def _records(self, split: str) -> Iterator[Record]:
        def evidence() -> Iterator[Row]:
            # A small split may not show which separator the corpus uses.
            for name in dict.fromkeys(["train", split]):
                if name in self.splits:
                    yield from self._layout.splits[name]()

        parser = LabelParser(self.options, evidence)
        yield from to_records(self._layout.splits[split](), parser)
        if split == "train":
            self._train_paths = parser.paths

    def _require(self, split: str) -> None:
        if split not in self.splits:
            raise InputError(
                f"{self.name}: no {split} split, only {' and '.join(self.splits)}. "
                f"Add a {split}.* file, or give one file as --data."
            )

    def __repr__(self) -> str:
        return f"Corpus({self.name!r})"


def _find_layout(path: PathLike, source: Source, options: ReadOptions) -> Layout:
    if os.fspath(path) == "-":
        return file_layout(source, options)
    try:
        Path(path).stat()
        if Path(path).is_dir():
            return paper_layout(Path(path), options) or folder_layout(Path(path), options)
    except FileNotFoundError:
        raise InputError(f"{source.name}: no such file or folder.") from None
    except OSError as error:
        raise InputError(f"{source.name}: cannot be read: {error.strerror}.") from None
    return file_layout(source, options)
