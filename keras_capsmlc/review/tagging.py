"""Gives a user's file back, with a model's labels beside each row."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from keras_capsmlc.data import LabelList, ReadOptions, Sheet, SheetRow, check_output, write_sheet
from keras_capsmlc.data.columns.own_columns import CUT, GUESSED, PREDICTED, REVIEWED, Review, piped
from keras_capsmlc.data.documents import is_document, read_folder
from keras_capsmlc.data.input_file import PathLike
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, OnRead, ReadContext
from keras_capsmlc.data.record import chunks
from keras_capsmlc.data.writing.sheet import as_text
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint, Ranking
from keras_capsmlc.evaluation.operating_point import MAX_DOUBT
from keras_capsmlc.files import replacing
from keras_capsmlc.review import inputs
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.printable import printable
from keras_capsmlc.support.progress import Progress

if TYPE_CHECKING:
    from keras_capsmlc.pipeline.trained_model import TrainedModel

TOP_K, SUGGESTIONS = 3, 10
_DIGITS = 4
_DATA_SUFFIXES = (".tsv", ".key", ".csv", ".json", ".jsonl", ".xlsx", ".parquet")


class Tagged(NamedTuple):
    """What `tag_file` wrote.

    Args:
        rows: The number of rows.
        to_review: How many of them are marked as needing review.

    Example:

    >>> Tagged(100, 12).to_review
    12
    """

    rows: int
    to_review: int


def tag_file(
    model: inputs.Model,
    path: PathLike,
    output: PathLike,
    top_k: int = TOP_K,
    max_doubt: float = MAX_DOUBT,
    options: ReadOptions = DEFAULT_OPTIONS,
    on_read: OnRead | None = None,
    verbose: bool = False,
    overwrite: bool = False,
) -> Tagged:
    """Writes every row and column of a file, and after them the model's answers.

    In a file that was tagged before, the rows that a person has reviewed keep their labels.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        path: The file of texts, a folder of documents, or `"-"` for standard input.
        output: Another file, which ends in `.xlsx`, `.csv`, `.jsonl` or `.parquet`.
        top_k: How many of the best labels get columns of their own.
        max_doubt: A row whose `doubt` is above this `needs_review`, whatever else is known of it.
        options: What to do where the file is ambiguous.
        on_read: Is told how the file is read.
        verbose: Whether to show progress on standard error.
        overwrite: Whether to replace a file that is at `output`.

    Returns:
        How many rows were written, and how many need review.
    """
    require_counts(top_k=top_k)
    check_doubt(max_doubt)
    check_output(output, path, overwrite=overwrite)
    opened = inputs.trained(model, options.language)
    sheet = Sheet(path, options, columns=opened.columns, on_read=on_read)
    return Tagger(opened, top_k, max_doubt).write(output, sheet, sheet, overwrite, verbose)


def tag_documents(
    model: inputs.Model,
    folder: PathLike,
    suffix: str = ".annif",
    top_k: int = SUGGESTIONS,
    options: ReadOptions = DEFAULT_OPTIONS,
    overwrite: bool = False,
) -> int:
    """Writes each document's best labels beside it, as Annif's `index` does.

    A line has `<label>`, its name, any notation and its score, with tabs between them.

    Args:
        model: A fitted classifier, a model's folder or a preset's name.
        folder: The documents are in or below it.
        suffix: What takes the place of a document's own suffix, or follows it where two documents
            differ in nothing else.
        top_k: How many labels to write.
        options: Of these, `encoding` and `language` apply.
        overwrite: Whether to replace earlier suggestions. If not, their documents are skipped.

    Returns:
        The number of files written.
    """
    is_read = is_document(f"a{suffix}") or suffix.lower() in _DATA_SUFFIXES
    if is_read or not re.fullmatch(r"\.\w+", suffix):
        raise InputError(f"Expected a suffix that no input has, such as .annif. Received: {suffix}")
    opened, taken, written = inputs.trained(model, options.language), set(), 0
    names, notations = opened.labels.names(), opened.labels.notations()
    rows = (
        row for row in read_folder(Path(folder), ReadContext(options, labelled=False)) if row.text
    )
    for chunk in chunks(rows):
        ranking = opened.rank([row.text for row in chunk])
        for row, labels, scores in zip(chunk, ranking.labels, ranking.scores, strict=True):
            target = Path(row.where).with_suffix(suffix)
            if target in taken:  # As for a.pdf beside a.docx.
                target = Path(row.where + suffix)
            taken.add(target)
            if target.is_symlink() or (target.exists() and not overwrite):
                continue
            written += 1
            with replacing(target) as stream:
                for label, score in zip(labels[labels >= 0][:top_k], scores, strict=False):
                    code = opened.classes[label]
                    cells = f"<{code}>", names.get(code, code), notations.get(code), f"{score:.4f}"
                    stream.write("\t".join(map(printable, filter(None, cells))).encode() + b"\n")
    if skipped := len(taken) - written:
        warn(f"{folder}: kept {skipped:,} earlier {suffix} files. --overwrite replaces them.")
    return written


def check_doubt(max_doubt: float) -> None:
    """Raises `InputError` for a limit that no doubt could be compared with."""
    if not 0 <= max_doubt <= 1:
        raise InputError(f"Expected a doubt from 0 to 1. Received: {max_doubt=}")


def rank_for_review(
    model: "TrainedModel",
    texts: Sequence[str],
    max_doubt: float,
    point: OperatingPoint | None = None,
) -> tuple[Ranking, list[dict[str, Any]]]:
    """Returns the ranking, and each text's `doubt`, `needs_review` and `review_reason`."""
    ranking = model.rank(texts, dataclasses.replace(point or model.point, max_doubt=max_doubt))
    assert ranking.doubt is not None and ranking.review_reason is not None
    doubts = ranking.doubt.astype(float).round(_DIGITS).tolist()
    reasons = [
        "cut" if CUT in x else why
        for x, why in zip(texts, ranking.review_reason.tolist(), strict=True)
    ]
    return ranking, [
        {"doubt": doubt, "needs_review": bool(reason), "review_reason": reason}
        for doubt, reason in zip(doubts, reasons, strict=True)
    ]


class Tagger:
    """Makes the new columns and their cells."""

    def __init__(self, model: "TrainedModel", top_k: int = TOP_K, max_doubt: float = MAX_DOUBT):
        from keras_capsmlc.pipeline.explaining import word_finder  # It imports TensorFlow.

        self.model, self._max_doubt = model, max_doubt
        self._top_k, self._find_words = min(top_k, model.pipeline.width), word_finder(model)
        self._names, self._notations = model.labels.names(), model.labels.notations()

    def write(
        self, output: PathLike, sheet: Sheet, rows: Any, overwrite: bool, verbose: bool = False
    ) -> Tagged:
        """Writes `rows`, which are a sheet or a list of some of its rows, with the new columns."""
        marks: Counter[str] = Counter()

        def tagged() -> Iterator[tuple[SheetRow, dict[str, Any]]]:
            with Progress(verbose).bar("Tagging", total=len(rows)) as bar:
                for chunk in chunks(rows, lambda row: row.record.text):
                    cells = self._cells(chunk, Review(sheet.header))
                    marks.update(each["needs_review"] for each in cells)
                    yield from zip(chunk, cells, strict=True)
                    bar.update(len(chunk))

        write_sheet(output, sheet, tagged(), self._columns(), overwrite)
        return Tagged(marks.total(), marks["yes"])

    def _columns(self) -> dict[str, type]:
        """The columns in order, with their types. Names, notations and words are optional."""
        kinds = [x for x, known in (("name", self._names), ("notation", self._notations)) if known]
        found: dict[str, type] = {PREDICTED: LabelList}
        found |= {f"predicted_{kind}s": LabelList for kind in kinds}
        found |= {REVIEWED: str, "needs_review": str, "doubt": float, "review_reason": str}
        for place in range(1, self._top_k + 1):
            found |= {f"{kind}_{place}": str for kind in ("label", *kinds)}
            found[f"score_{place}"] = float
            if place == 1 and self._find_words:
                found["words_1"] = str
        return found | {GUESSED: LabelList}

    def _cells(self, chunk: Sequence[SheetRow], review: Review) -> list[dict[str, Any]]:
        """Returns each row's new cells. What a person has reviewed stays as they left it."""
        texts = [row.record.text for row in chunk]
        ranking, remarks = rank_for_review(self.model, texts, self._max_doubt)
        classes = self.model.classes
        words = self._find_words(texts, ranking.labels[:, 0]) if self._find_words else None
        rows = []
        for row, predicted in enumerate(ranking.chosen(classes)):
            chosen, old = predicted if texts[row] else [], chunk[row].cells
            left = {name: _as_left(old.get(own)) for name, own in review.columns.items()}
            cells = remarks[row] | {PREDICTED: chosen, GUESSED: chosen}
            cells[REVIEWED] = as_text(left.get(REVIEWED)) or None
            if review.is_done(old, chunk[row].record.where):
                cells |= left | {REVIEWED: cells[REVIEWED] or "yes"}
                cells |= {"needs_review": False, "review_reason": ""}
                chosen = piped(old.get(PREDICTED))
            cells["needs_review"] = "yes" if cells["needs_review"] else "no"
            cells["predicted_names"] = [self._names.get(label, label) for label in chosen]
            cells["predicted_notations"] = [*filter(None, map(self._notations.get, chosen))]
            cells["words_1"] = ", ".join(words[row]) if words else None
            best = (x[row, : self._top_k].tolist() for x in (ranking.labels, ranking.scores))
            for place, (label, score) in enumerate(zip(*best, strict=True), 1):
                if label >= 0 and texts[row]:
                    cells[f"label_{place}"] = classes[label]
                    cells[f"name_{place}"] = self._names.get(classes[label])
                    cells[f"notation_{place}"] = self._notations.get(classes[label])
                    cells[f"score_{place}"] = round(score, _DIGITS)
            rows.append(cells)
        review.finish()
        return rows


def _as_left(cell: Any) -> Any:
    return cell if isinstance(cell, list) else as_text(cell)
