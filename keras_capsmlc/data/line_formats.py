"""Text formats with no header: plain lines, fastText, LibMultiLabel and book blurbs."""

import re
from collections.abc import Iterator

from keras_capsmlc.data import limits
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.record import Row
from keras_capsmlc.data.source import Lines
from keras_capsmlc.errors import InputError

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
BOOK_START = re.compile(r"<book[\s>]")
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TOPIC = re.compile(r"<(?:d\d+|topic(?:\s[^<>]*)?)>([^<]*)</")


def read_plain(lines: Lines, name: str, options: ReadOptions, labelled: bool) -> Iterator[Row]:
    """Yields a row for every line, blank ones included, so that output lines up with input."""
    if labelled:
        raise InputError(f"{name}: plain lines hold no labels. Check --input_format.")
    for number, line in lines:
        yield Row(f"{name}, line {number}", line.strip())


def read_fasttext(lines: Lines, name: str, options: ReadOptions, labelled: bool) -> Iterator[Row]:
    """Yields the rows of lines such as `__label__a __label__b the text`."""
    for number, line in lines:
        if line.strip():
            text = FASTTEXT_LABEL.sub("", line).strip()
            yield Row(f"{name}, line {number}", text, FASTTEXT_LABEL.findall(line))


def read_libmultilabel(
    lines: Lines, name: str, options: ReadOptions, labelled: bool
) -> Iterator[Row]:
    """Yields the rows of lines of id, labels and text between tabs. The id may be left out."""
    width = 0
    for number, line in lines:
        if not line.strip():
            continue
        where = f"{name}, line {number}"
        width = width or (3 if line.rstrip().count("\t") > 1 or line.count("\t") == 2 else 2)
        cells = [_unquote(cell.strip()) for cell in line.split("\t", width - 1)]
        if len(cells) < width:
            layout = "id, labels and text" if width == 3 else "labels and text"
            raise InputError(
                f"{where}: expected {layout} with tabs between them. Correct the line, or "
                "pass --input_format."
            )
        labels = cells[-2] if options.label_separator else cells[-2].split()
        yield Row(where, cells[-1], labels, (cells[0] or None) if width == 3 else None)


def _unquote(cell: str) -> str:
    """Undoes the quoting that pandas and spreadsheets add. Other quotation marks are text."""
    return cell[1:-1].replace('""', '"').strip() if _QUOTED_CELL.fullmatch(cell) else cell


def read_blurbs(lines: Lines, name: str, options: ReadOptions, labelled: bool) -> Iterator[Row]:
    """Yields the `<book>` records of BlurbGenreCollection and GermEval 2019.

    The files have no root element and hold bare `&`, so an XML parser refuses them.
    """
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
                yield _book("".join(parts), where)
                parts = []
    if parts:
        raise _unclosed(where)


def _book(book: str, where: str) -> Row:
    if "<body>" in book and "</body>" not in book:
        raise InputError(f"{where}: this book's <body> has no </body>.")
    text = f"{_element(book, 'title')}\n{_element(book, 'body')}".strip()
    return Row(where, text, _TOPIC.findall(book), _element(book, "isbn") or None)


def _element(book: str, tag: str) -> str:
    return book.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _unclosed(where: str) -> InputError:
    return InputError(f"{where}: this <book> has no </book>. The file may be cut short.")
