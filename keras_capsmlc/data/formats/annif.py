"""Annif's corpora that have no header: its TSV, and its folder of full texts.

Its CSV and JSON Lines are tables like any other.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from keras_capsmlc.data.columns.written_lists import URI
from keras_capsmlc.data.documents import document_row, is_document
from keras_capsmlc.data.formats.line_formats import unquote
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.opening import Lines, Source
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Reading, Request
from keras_capsmlc.errors import InputError

_SUBJECT = re.compile(rf"<[A-Za-z][\w+.-]*:[^\s<>]+>|{URI.pattern}")
_SUBJECT_SUFFIXES = (".tsv", ".key")


def is_annif_tsv(lines: Sequence[str], or_bare: bool) -> bool:
    """Tells whether a file's first lines hold a text, a tab, and URIs in angle brackets.

    `or_bare` allows URIs with no brackets. Plain lines may well end in a link.
    """
    subjects = [unquote(line.partition("\t")[2].strip()).split() for line in lines]
    is_uri = [all(map(_SUBJECT.fullmatch, words)) for words in subjects if words]
    is_angled = any(words[0].startswith("<") for words in subjects if words)
    return (is_angled or (or_bare and len(lines[0].partition("\t")[0].split()) > 3)) and (
        bool(is_uri) and sum(is_uri) * 2 > len(is_uri) and (not subjects[0] or is_uri[0])
    )


def read_annif_tsv(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines such as `the text<TAB><uri> <uri>`."""
    has_warned = not request.labelled
    for number, line in lines:
        if not line.strip():
            continue
        where = f"{name}, line {number}"
        if "\t" not in line and not has_warned:
            has_warned = True
            warn(f"{where}: a line with no tab is read as a text with no labels, here and below.")
        # Annif splits at the first tab. Here the text may hold tabs too.
        cells = [unquote(cell.strip()) for cell in line.rstrip().split("\t")]
        words: list[str] = []
        while cells[1:] and all(map(_SUBJECT.fullmatch, cells[-1].split())):
            words[:0] = cells.pop().split()
        if cells[1:] and not words:
            raise InputError(
                f"{where}: expected a text, a tab and <URIs>. Correct the line, or pass "
                "--input_format."
            )
        yield Row(where, unquote("\t".join(cells)), [word.strip("<>") for word in words])


def full_texts(entries: Sequence[Path]) -> dict[Path, Path | None]:
    """Pairs each document with its subjects' file, if that is how a folder is laid out."""
    present = set(entries)
    pairs = {
        path: next(filter(present.__contains__, map(path.with_suffix, _SUBJECT_SUFFIXES)), None)
        for path in entries
        if is_document(path.name)
        and (path.suffix == ".txt" or path.with_suffix(".txt") not in present)
    }
    return pairs if sum(map(bool, pairs.values())) * 2 >= len(pairs) else {}


def read_full_texts(pairs: dict[Path, Path | None], request: Request) -> Iterator[Row]:
    """Yields a row for each text. A subject is its URI or, where it has none, its name."""
    folder = str(next(iter(pairs)).parent)
    request.on_read(Reading(folder, layout="Annif's full texts, each with a file of subjects"))
    encoding = request.options.encoding
    for path, subjects in pairs.items():
        labels = []
        for _, line in Source(subjects).lines(encoding) if subjects else ():
            cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
            uris = [cell[1:-1] for cell in cells if cell[0] + cell[-1] == "<>"]
            labels += (uris or cells)[:1]
        yield document_row(path, request, labels, path.stem)
