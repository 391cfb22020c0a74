"""A corpus's training split as one table, however many files it lies in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_capsmlc.data.columns.label_cells import UNREVIEWED
from keras_capsmlc.data.columns.own_columns import (
    GUESSED,
    PREDICTED,
    REVIEWED,
    earlier_output,
    piped,
)
from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.record import Original, Record, Row
from keras_capsmlc.data.request import (
    Columns,
)
from keras_capsmlc.data.writing.sheet import Sheet
from keras_capsmlc.data.writing.values import LabelList


class WholeCorpus(Corpus):
    """A `Corpus` that can also give its rows with all their cells. It takes the same arguments."""

    _whole = True

    def rows(self, split: str) -> Iterator[tuple[Record, Row, Columns]]:
        """Yields each record with its row, and with the roles of its file's columns."""
        self._require(split)
        return ((record, row, self._roles) for record, row in self._rows(split))

    @property
    def has_paths(self) -> bool:
        """Whether a training label that was read is written as `Parent > Child`."""
        return any(parser.paths for parser in self._parsers or ())


class CorpusSheet(Sheet):
    """The training rows of a corpus, for `write_sheet`.

    One file's cells come as they are. Several files may each name and spell their labels in
    their own way, so those are gathered in one column, `labels`, and what is written trains as
    the files did. So are the texts and the ids, if their columns differ.

    Attributes:
        places: Where each row is, as in `books.csv, line 7`.
        left_out: Why each row is not learned from. It is empty for one that is.
    """

    def __init__(self, corpus: WholeCorpus) -> None:
        self._corpus, self.places = corpus, []
        self.left_out: list[str] = []
        roles = set()
        for _, row, columns in corpus.rows("train"):
            self.places.append(row.where)
            self.left_out.append(row.left_out)
            roles.add((columns.text, columns.labels, columns.id))
        self._is_mixed = len(roles) > 1 or len(corpus.paths) > 1
        self._same_text = len({text for text, _, _ in roles}) == 1
        self._same_id = len({name for _, _, name in roles}) == 1
        self._has_guesses = UNREVIEWED in self.left_out
        super().__init__(corpus.paths[0], corpus.options)
        self.name, self.of_documents = corpus.name, False
        if self._is_mixed or Path(self.path).is_dir():
            self.page = None
        if self._is_mixed:
            self.schema = None

    def _read(self) -> Iterator[tuple[Record, Original]]:
        for record, row, roles in self._corpus.rows("train"):
            if row.original and not self._is_mixed:
                yield record, row.original
            else:
                yield record, Original(self._gathered(record, row, roles))

    def _gathered(self, record: Record, row: Row, roles: Columns) -> dict[str, Any]:
        cells = row.original.cells if row.original else {}
        gone = {*roles.labels, *earlier_output(list(cells))}
        own: dict[str, Any] = {}
        if not (self._same_id and roles.id) and record.id is not None:
            own["id"] = record.id
            gone.add(roles.id or "")
        if not (self._same_text and roles.text):
            own["text"] = record.text
            gone.update(roles.text)
        labels: dict[str, Any] = {"labels": LabelList(map(self._spelled, record.labels))}
        if self._has_guesses:  # They stay guesses, which can still be reviewed.
            is_guess = row.left_out == UNREVIEWED
            guess = LabelList(piped(cells.get(PREDICTED)) if is_guess else ())
            labels |= {PREDICTED: guess, REVIEWED: "" if is_guess else "yes", GUESSED: guess}
        taken = {*own, *labels}
        others = {f"other_{n}" if n in taken else n: cells[n] for n in cells if n not in gone}
        return own | others | labels

    def _spelled(self, label: str) -> str:
        path, hierarchy = [label], self._corpus.has_paths and self._corpus.hierarchy()
        while hierarchy and (parents := hierarchy.parents(path[0])):
            path.insert(0, parents[0])
        return " > ".join(path)
