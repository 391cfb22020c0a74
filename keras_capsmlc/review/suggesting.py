"""Finds the unlabelled texts that are most worth labelling next, and writes them with guesses."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_capsmlc.data import Corpus, ReadOptions, Sheet, SheetRow, check_output, write_sheet
from keras_capsmlc.data.columns.own_columns import Review
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.data.opening import PathLike
from keras_capsmlc.data.record import chunks
from keras_capsmlc.data.request import DEFAULT_OPTIONS, OnRead
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Ranking
from keras_capsmlc.review import inputs
from keras_capsmlc.review.copies import copy_groups
from keras_capsmlc.review.suggest_choice import Guesses, choose
from keras_capsmlc.review.tagging import MAX_DOUBT, TOP_K, Tagger
from keras_capsmlc.support.progress import Progress

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel


def suggest_texts(
    model: inputs.Model, texts: Any, count: int, labelled: Iterable[str] = (), verbose: bool = False
) -> list[int]:
    """Chooses the `count` texts that are most worth labelling (active learning).

    They are doubtful, unlike each other, and likely to have rare labels. None is blank, and none
    is a copy or a near copy of another.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        texts: Strings, such as a pandas column.
        count: How many to choose.
        labelled: Texts that have labels already. No copy of one is chosen.
        verbose: Whether to show progress on standard error.

    Returns:
        Their places, the most useful first. If too few are left, those, with a warning.
    """
    _check_count(count)
    return _places(inputs.trained(model), as_texts(texts), count, as_texts(labelled), verbose)


def suggest(
    model: inputs.Model,
    path: PathLike,
    output: PathLike,
    count: int,
    labelled: PathLike | Sequence[PathLike] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    on_read: OnRead | None = None,
    verbose: bool = False,
    overwrite: bool = False,
) -> list[int]:
    """Writes the rows that `suggest_texts` chooses, as `tag_file` would.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        path: The file of unlabelled texts, or `"-"` for standard input.
        output: Another file, which ends in `.xlsx`, `.csv`, `.jsonl` or `.parquet`.
        count: How many rows to write.
        labelled: Files or a folder of labelled texts. No copy of one, in any split, is chosen.
        options: What to do where a file is ambiguous.
        on_read: Is told how each file is read.
        verbose: Whether to show progress on standard error.
        overwrite: Whether to replace a file that is at `output`.

    Returns:
        The rows' places in the file, the most useful first.
    """
    _check_count(count)
    paths = [labelled] if isinstance(labelled, str | os.PathLike) else list(labelled or ())
    check_output(output, path, *paths, overwrite=overwrite)
    tagger = Tagger(inputs.trained(model, options.language), TOP_K, MAX_DOUBT)
    columns, known = tagger.model.columns, []
    if paths:
        corpus = Corpus(paths, options, columns, on_read)
        known = [record.text for split in corpus.splits for record in corpus.records(split)]
    sheet = Sheet(path, options, columns=columns, on_read=on_read)
    review = Review(sheet.header)
    if review.columns:
        known += [row.record.text for row in sheet if review.is_done(row.cells, row.record.where)]
        review.finish()
    places = _places(tagger.model, [row.record.text for row in sheet], count, known, verbose)
    wanted = set(places)
    rows = {place: row for place, row in enumerate(sheet) if place in wanted}

    def tagged() -> Iterator[tuple[SheetRow, dict[str, Any]]]:
        for chunk in chunks(map(rows.__getitem__, places), lambda row: row.record.text):
            yield from zip(chunk, tagger.cells(chunk, review), strict=True)

    write_sheet(output, sheet, tagged(), tagger.columns, overwrite)
    return places


def _check_count(count: int) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"Expected count to be a whole number, at least 1. Received: {count=}")


def _places(
    model: "TrainedModel", texts: Sequence[str], count: int, known: Sequence[str], verbose: bool
) -> list[int]:
    groups = copy_groups(chain(known, texts))[len(known) :] - len(known)
    firsts = np.flatnonzero(groups == np.arange(len(texts)))
    if not firsts.size:
        raise InputError("There is no text to suggest: each is blank, or has labels already.")
    if len(firsts) < count:
        warnings.warn(
            f"Only {len(firsts):,} of the {len(texts):,} texts can be suggested. The others are "
            "blank, are copies of another text, or have labels already.",
            stacklevel=3,
        )
    distinct = [texts[place] for place in firsts.tolist()]

    def rankings() -> Iterator[Ranking]:
        with Progress(verbose).bar("Scoring", total=len(distinct)) as bar:
            for chunk in chunks(distinct, str):
                yield model.rank(chunk)
                bar.update(len(chunk))

    counts = np.asarray(model.training["label_counts"])
    return firsts[choose(distinct, Guesses.of(rankings(), counts), counts, count)].tolist()
