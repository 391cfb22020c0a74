"""A corpus: its splits, its vocabulary and its hierarchy."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import islice
from operator import or_
from pathlib import Path
from typing import Any

from more_itertools import consume

from keras_capsmlc.data.columns.cells import LabelPath, edges_from_paths
from keras_capsmlc.data.columns.label_parser import LabelParser
from keras_capsmlc.data.folders import SPLIT_NAMES, find_layout
from keras_capsmlc.data.formats.papers import ZHIHU_TOPICS, zhihu_edges
from keras_capsmlc.data.input_file import InputFile, PathLike
from keras_capsmlc.data.notices import built
from keras_capsmlc.data.read_options import (
    DEFAULT_OPTIONS,
    OnRead,
    ReadContext,
    Reading,
    ReadOptions,
)
from keras_capsmlc.data.reader import with_records
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.data.vocabulary.hierarchy_file import read_hierarchy
from keras_capsmlc.data.vocabulary.vocabulary_file import read_labels
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Labels

_SAMPLED_TEXTS = 2000


class Corpus:
    """Labelled texts in files or folders. Opening one reads only file names.

    Args:
        path: A file or `"-"`, which is the `train` split unless a column gives each row's; a folder
            of `train.*` with optional `validation.*`, `test.*`, `labels.*` and `hierarchy.tsv`; a
            folder of shards, of classes, of Annif's full texts or of one of the papers' corpora.
            Several paths are joined split by split, and each has its own columns and separators.
        options: What to do where a file is ambiguous.
        columns: The `columns` of an earlier corpus. They are used where a file has them, unless
            `options` names others.
        on_read: Is given a `Reading` as soon as a file's header is understood. A path's further
            files are passed over if their text, labels and id are in the same columns.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> corpus = Corpus(SAMPLE_PATH)
    >>> corpus.splits
    ('train', 'validation', 'test')
    >>> corpus.columns
    {'text': ['text'], 'labels': ['labels'], 'id': 'id', 'ignored': []}
    >>> corpus.hierarchy().parents("role::program")
    ('role',)
    """

    def __init__(
        self,
        path: PathLike | Sequence[PathLike],
        options: ReadOptions = DEFAULT_OPTIONS,
        columns: Mapping[str, Any] | None = None,
        on_read: OnRead | None = None,
    ) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not paths or not all(map(os.fspath, paths)):
            raise InputError(f"Expected a file or a folder. Received: path={path!r}")
        if len(set(map(os.path.realpath, paths))) < len(paths):
            raise InputError(f"Expected each file once. Received: path={path!r}")
        self.name = " + ".join(InputFile(each).name for each in paths)
        self.paths, self.options = paths, options
        self._contexts = [ReadContext.of(options, True, columns, on_read) for _ in paths]
        self._layouts = list(map(find_layout, paths, self._contexts))
        # The training labels that are written as `Parent > Child`, once all have been read.
        self._label_paths: list[LabelPath] | None = None

    @property
    def splits(self) -> tuple[str, ...]:
        """Those of `train`, `validation` and `test` that are present."""
        return tuple(s for s in SPLIT_NAMES if any(s in each.splits for each in self._layouts))

    @property
    def default_test_split(self) -> str:
        """The split to evaluate on: `test`, or the only one if the user named no splits."""
        if all(layout.is_single for layout in self._layouts) and len(self.splits) == 1:
            return self.splits[0]
        self._require("test")
        if not all("test" in layout.splits for layout in self._layouts):
            raise InputError(f"{self.name}: only some have a test split. Give files as --data.")
        return "test"

    @property
    def readings(self) -> list[Reading]:
        """How each file was read, of those that have been opened so far."""
        return [reading for context in self._contexts for reading in context.readings.values()]

    @property
    def columns(self) -> dict[str, Any] | None:
        """The columns of the first table that was read, or `None` if the files are no tables.

        If nothing has been read yet, this reads the first record.
        """
        if not self._contexts[0].readings:
            next(self.records(self.splits[0]), None)
        return next((reading.columns for reading in self.readings if reading.columns), None)

    @property
    def unlabelled(self) -> tuple[Path, ...]:
        """The folders' `unlabelled.*`, which belong to no split."""
        return tuple(path for layout in self._layouts for path in layout.unlabelled)

    def records(self, split: str) -> Iterator[Record]:
        """Reads a split from its start.

        Args:
            split: One of `splits`.

        Returns:
            Its records, as they are read.
        """
        self._require(split)
        return (record for record, row in self._rows(split) if not row.left_out)

    def labels(self) -> Labels | None:
        """Reads the folder's `labels.*`.

        Returns:
            The vocabulary, or `None` if there is none.
        """
        return self._labels

    def hierarchy(self) -> Hierarchy | None:
        """Finds the hierarchy. That reads the training split, unless it has been read to its end.

        Returns:
            The edges of the hierarchy file, the vocabulary and the labels' paths, or `None`.
        """
        return self._hierarchy

    def known_labels(self) -> Iterator[str]:
        """Samples the labels, for the `known` of `read_hierarchy` and `read_labels`.

        Returns:
            The labels of the first 2,000 texts, with repeats.
        """
        for record in islice(self.records(self.splits[0]), _SAMPLED_TEXTS):
            yield from record.labels

    @cached_property
    def _labels(self) -> Labels | None:
        paths = [layout.vocabulary for layout in self._layouts if layout.vocabulary]
        found = [read_labels(path, None, self.options, self.known_labels()) for path in paths]
        return reduce(or_, found) if found else None

    @cached_property
    def _hierarchy(self) -> Hierarchy | None:
        edges = list(self._labels.hierarchy.edges) if self._labels else []
        for path in filter(None, (layout.hierarchy for layout in self._layouts)):
            if path.name == ZHIHU_TOPICS:
                edges += zhihu_edges(path, self.options.encoding)
            else:
                edges += read_hierarchy(path, self.options, self.known_labels()).edges
        consume(self._rows("train") if self._label_paths is None else ())
        edges += edges_from_paths(self._label_paths or (), self.name)
        return built(Hierarchy, edges, self.name) if edges else None

    def _rows(self, split: str) -> Iterator[tuple[Record, Row]]:
        parsers = []
        for layout in self._layouts:
            if split in layout.splits:
                parsers.append(LabelParser(self.options, partial(layout.label_evidence, split)))
                yield from with_records(layout.rows(split), parsers[-1])
        if split == "train":
            self._label_paths = [path for parser in parsers for path in parser.paths]

    def _require(self, split: str) -> None:
        if not any(split in layout.splits for layout in self._layouts):
            raise InputError(
                f"{self.name}: no {split} split, only {' and '.join(self.splits)}. Add a {split}.* "
                "file, or give one file as --data, with --split_columns=none to read all its rows."
            )

    def __repr__(self) -> str:
        return f"Corpus({self.name!r})"
