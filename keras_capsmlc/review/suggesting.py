"""Active learning: finds the unlabelled texts that are most worth labelling next."""

import os
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from keras_capsmlc.data import Corpus, ReadOptions, Sheet, check_output
from keras_capsmlc.data.columns.own_columns import Review
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, OnRead
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.review import inputs
from keras_capsmlc.review.copies import first_copies, tf_idf_rows
from keras_capsmlc.review.tagging import Tagger
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.progress import Progress

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel

_LABELS_KEPT = 30
_LEAST_SHORTLIST, _SHORTLIST_FOR_EACH = 4_000, 3
_NEIGHBOURS, _ROWS_AT_ONCE = 10, 500
# A text stands out for a label when it scores this many times the label's mean.
_STANDS_OUT = 2.0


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
    require_counts(count=count)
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
    require_counts(count=count)
    paths = [labelled] if isinstance(labelled, str | os.PathLike) else list(labelled or ())
    check_output(output, path, *paths, overwrite=overwrite)
    opened = inputs.trained(model, options.language)
    columns, known = opened.columns, []
    if paths:
        corpus = Corpus(paths, options, columns, on_read)
        known = [record.text for split in corpus.splits for record in corpus.records(split)]
    sheet = Sheet(path, options, columns=columns, on_read=on_read)
    review = Review(sheet.header)
    if review.columns:
        known += [row.record.text for row in sheet if review.is_done(row.cells, row.record.where)]
        review.finish()
    places = _places(opened, [row.record.text for row in sheet], count, known, verbose)
    wanted = set(places)
    rows = {place: row for place, row in enumerate(sheet) if place in wanted}
    Tagger(opened).write(output, sheet, [rows[place] for place in places], overwrite)
    return places


def _places(
    model: "TrainedModel", texts: Sequence[str], count: int, known: Sequence[str], verbose: bool
) -> list[int]:
    groups = first_copies(chain(known, texts))[len(known) :] - len(known)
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
    counts = np.asarray(model.training["label_counts"])
    with Progress(verbose).bar("Scoring", total=len(distinct)) as bar:
        rankings = (model.rank(chunk, advance=bar.update) for chunk in chunks(distinct, str))
        return firsts[choose(distinct, rankings, counts, count)].tolist()


def choose(
    texts: Sequence[str], rankings: Iterable[Ranking], counts: np.ndarray, count: int
) -> list[int]:
    """Returns the places of `count` of the texts, or all if they are fewer, the most useful first.

    `counts` has each label's number of training texts. Up to half of the places go to the texts
    that best match a label with none (zero-shot). Each of the others has the highest

        doubt * rarity * sqrt(typicality) * (1 - likeness to the nearest text chosen before).

    Rarity is the sum over labels of `probability / (1 + texts with the label)`, in which the
    texts chosen before count by their probabilities. Typicality, the mean likeness to a text's
    ten nearest, keeps out oddities from which nothing else can be learned.
    """
    doubt, chances, matches = _gathered(rankings, counts)
    matches = matches[: (count + 1) // 2]
    places = _shortlist(doubt * (chances @ (1 / (counts + 1))), matches, count)
    vectors = tf_idf_rows(texts[place] for place in places)
    by_word, chances = vectors.T.tocsr(), chances[places]
    merit = doubt[places] * np.sqrt(_typicality(vectors))
    labelled, likeness, is_free = counts + 1.0, np.zeros(len(places)), np.ones(len(places), bool)
    chosen = []
    for turn in range(min(count, len(places))):
        if turn < len(matches):
            row = int(np.searchsorted(places, matches[turn]))
        else:
            worth = merit * (chances @ (1 / labelled)) * (1 - likeness)
            row = int(np.where(is_free, worth, -np.inf).argmax())
        chosen.append(int(places[row]))
        is_free[row] = False
        likeness = np.maximum(likeness, (vectors[[row]] @ by_word).toarray()[0])
        labelled += chances[[row]].toarray()[0]
    return chosen


def _gathered(
    rankings: Iterable[Ranking], counts: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array, list[int]]:
    """Keeps little of each text: its doubt, and the probabilities of its best labels.

    It also returns the texts that stand out for a label with no texts, the surest first.
    """
    doubts, kept, texts, zero_shot = [], [], 0, np.flatnonzero(counts == 0)
    (best, totals), best_text = np.zeros((2, len(zero_shot))), np.zeros(len(zero_shot), int)
    for ranking in rankings:
        doubts.append(np.asarray(ranking.doubt))
        kept.append(_table(ranking, len(counts), _LABELS_KEPT))
        if zero_shot.size:
            scores = _table(ranking, len(counts))[:, zero_shot].tocsc()
            highest = scores.max(axis=0).toarray().ravel()
            best_text = np.where(highest > best, texts + scores.argmax(axis=0), best_text)
            best, totals = np.maximum(best, highest), totals + scores.sum(axis=0)
        texts += len(ranking)
    order = np.argsort(-best, kind="stable")
    matches = best_text[order][(best > _STANDS_OUT * totals / texts)[order]].tolist()
    return np.concatenate(doubts), sparse.vstack(kept, format="csr"), list(dict.fromkeys(matches))


def _table(ranking: Ranking, num_labels: int, width: int | None = None) -> sparse.csr_array:
    cells = np.nonzero(ranking.labels[:, :width] != PADDING)
    places = cells[0], ranking.labels[cells]
    return sparse.csr_array((ranking.scores[cells], places), shape=(len(ranking), num_labels))


def _shortlist(worth: np.ndarray, matches: Sequence[int], count: int) -> np.ndarray:
    """Sorted places: the worthiest texts, and as many others in case those are all of a kind."""
    half = max(_LEAST_SHORTLIST, _SHORTLIST_FOR_EACH * count) // 2
    order = np.argsort(-worth, kind="stable")
    others = _evenly(order[half:], half)
    return np.unique(np.concatenate([order[:half], others, matches])).astype(int)


def _evenly(places: np.ndarray, most: int) -> np.ndarray:
    return places[np.linspace(0, len(places), min(most, len(places)), endpoint=False).astype(int)]


def _typicality(vectors: sparse.csr_array) -> np.ndarray:
    sample = _evenly(np.arange(vectors.shape[0]), _LEAST_SHORTLIST)
    by_word, means = vectors[sample].T.tocsr(), []
    for start in range(0, vectors.shape[0], _ROWS_AT_ONCE):
        likeness = (vectors[start : start + _ROWS_AT_ONCE] @ by_word).toarray()
        likeness[np.arange(start, start + len(likeness))[:, None] == sample] = 0
        means.append(np.sort(likeness, axis=1)[:, -_NEIGHBOURS:].mean(axis=1))
    # A short text may share no word with any other, and its doubt should still count.
    return np.concatenate(means) + 1e-3
