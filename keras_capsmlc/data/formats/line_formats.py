"""Text formats with no header: plain lines, LibMultiLabel and book blurbs."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from keras_capsmlc.data import limits
from keras_capsmlc.data.documents import is_document_name, refuse_path
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import Lines
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.request import Request
from keras_capsmlc.errors import InputError

BOOK_START = re.compile(r"<book[\s>]")
_BOOK_TEXT = ("title", "body")
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TOPIC = re.compile(r"<(?:d\d+|topic(?:\s[^<>]*)?)>([^<]*)</")
_CODE = re.compile(r"\w|[A-Z]{2,}|\S*(\d|\w[_.:]+\w)\S*")


def read_plain(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields a row for every line, blank ones included, so that output lines up with input."""
    if request.labelled:
        raise InputError(f"{name}: plain lines hold no labels. Check --input_format.")
    for number, line in lines:
        if is_document_name(text := line.strip()) and not request.options.literal_texts:
            refuse_path(text, f"{name}, line {number}: ")
        yield Row(f"{name}, line {number}", text)


def is_libmultilabel(lines: Sequence[str], suffix: str, labelled: bool) -> bool:
    """Tells whether a file's first lines hold labels and a text, perhaps after an id."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    while all(len(row) > 2 and not row[-1].strip() for row in rows):
        rows = [row[:-1] for row in rows]
    width = len(rows[0])
    fitting = [row for row in rows if len(row) == width]
    if width not in (2, 3) or len(fitting) * 2 <= len(rows):
        return False
    if not labelled and (len(fitting) < len(rows) or len(rows) + width < 4 or _is_prose(rows)):
        return False
    # With no header, only the look of the cells tells the columns apart: labels are shorter
    # than texts and hold no other separator, and a first line of short cells may be a header.
    labels, texts = (" ".join(row[column] for row in fitting) for column in (-2, -1))
    may_be_header = len(rows[0][-1].split()) < (3 if suffix == "tsv" else 2)
    return len(texts) > len(labels) and not re.search(r"[|;]|, | > ", labels) and not may_be_header


def _is_prose(rows: Sequence[list[str]]) -> bool:
    """A text to be labelled may hold a tab, so what precedes it is cut only if it is codes."""
    words = [word for row in rows for word in unquote(row[-2].strip()).split()]
    if len(rows[0]) == 2:
        return not all(map(_CODE.fullmatch, words))
    has_ids = all(re.fullmatch(r"\S*\d\S*|[^\sA-Z]*", row[0].strip()) for row in rows)
    is_titled = any(re.match(r"[A-Z][a-z]* [a-z]", row[1]) for row in rows)
    return not has_ids or is_titled or not any(re.search(r"\d", row[0]) for row in rows)


def read_libmultilabel(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the rows of lines of id, labels and text between tabs. The id may be left out."""
    lines = (each for each in lines if each[1].strip())
    head = list(islice(lines, HEADER_SEARCH_ROWS))
    if not head:
        return
    first = head[0][1]
    width = 3 if first.rstrip().count("\t") > 1 or first.count("\t") == 2 else 2
    sample = [cell.strip() for _, line in head for cell in line.split("\t")[width - 2 : width - 1]]
    # PECOS and others put commas between the labels, where LibMultiLabel puts spaces.
    has_spaces = any(" " in cell for cell in sample)
    for number, line in chain(head, lines):
        where = f"{name}, line {number}"
        cells = [unquote(cell.strip()) for cell in line.split("\t", width - 1)]
        if len(cells) < width:
            layout = "id, labels and text" if width == 3 else "labels and text"
            raise InputError(
                f"{where}: expected {layout} with tabs between them. Correct the line, or "
                "pass --input_format."
            )
        is_spaced = (has_spaces or " " in cells[-2]) and not request.options.label_separator
        labels = cells[-2].split() if is_spaced and cells[-2][:1] not in "[<" else cells[-2]
        yield Row(where, cells[-1], labels, (cells[0] or None) if width == 3 else None)


def unquote(cell: str) -> str:
    """Undoes the quoting that pandas and spreadsheets add. Other quotation marks are text."""
    return cell[1:-1].replace('""', '"').strip() if _QUOTED_CELL.fullmatch(cell) else cell


def read_blurbs(lines: Lines, name: str, request: Request) -> Iterator[Row]:
    """Yields the `<book>` records of BlurbGenreCollection and GermEval 2019.

    The files have no root element and hold bare `&`, so an XML parser refuses them. A book's
    text is its title and its body, or those of the two that `text_columns` names.
    """
    asked = [tag.lower() for tag in request.options.text_columns or ()]
    tags = [tag for tag in asked if tag in _BOOK_TEXT] or _BOOK_TEXT
    if unknown := [tag for tag in asked if tag not in _BOOK_TEXT]:
        warn(
            f"{name}: --text_columns names {listed(unknown)}, but a <book> has only 'title' and "
            f"'body'. Reading {listed(tags)}."
        )
    parts: list[str] = []
    where, size = name, 0
    for number, line in lines:
        for piece in re.split(r"(?<=</book>)", line):
            if BOOK_START.search(piece):
                if parts:
                    raise _unclosed(where)
                where, size = f"{name}, line {number}", 0
            elif not parts:
                if piece.strip():
                    raise InputError(f"{name}, line {number}: text outside any <book>.")
                continue
            parts.append(piece)
            size += len(piece)
            if size > limits.MAX_RECORD_CHARACTERS:
                raise limits.record_too_long(where)
            if piece.endswith("</book>"):
                yield _book("".join(parts), where, tags)
                parts = []
    if parts:
        raise _unclosed(where)


def _book(book: str, where: str, tags: Sequence[str]) -> Row:
    if "<body>" in book and "</body>" not in book:
        raise InputError(f"{where}: this book's <body> has no </body>.")
    text = "\n".join(_element(book, tag) for tag in tags).strip()
    return Row(where, text, _TOPIC.findall(book), _element(book, "isbn") or None)


def _element(book: str, tag: str) -> str:
    return book.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _unclosed(where: str) -> InputError:
    return InputError(f"{where}: this <book> has no </book>. The file may be cut short.")
