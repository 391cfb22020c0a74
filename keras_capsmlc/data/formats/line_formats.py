"""Text formats with no header: plain lines, fastText, LibMultiLabel, Annif and book blurbs."""

import re
from collections.abc import Iterator, Sequence

from more_itertools import spy

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.cells import FASTTEXT_PREFIX, URI
from keras_capsmlc.data.documents import is_document_name, refuse_path
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS
from keras_capsmlc.data.input_file import Lines
from keras_capsmlc.data.notices import listed
from keras_capsmlc.data.read_options import ReadContext, Reading
from keras_capsmlc.data.record import Cells, Row
from keras_capsmlc.errors import InputError

# Each line's place, for messages, and the line.
_Placed = Iterator[tuple[str, str]]

BOOK_START = re.compile(r"<book[\s>]")
_ADVICE = "Correct the line, or pass --input_format."
_NO_TAB = "they have no tab, and Annif skips them"
_BOOK_TEXT = ("title", "body")
_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')
_TOPIC = re.compile(r"<(?:d\d+|topic(?:\s[^<>]*)?)>([^<]*)</")
_CODE = re.compile(r"\w|[A-Z]{2,}|\S*(\d|\w[_.:]+\w)\S*")
_SUBJECT = re.compile(rf"<[A-Za-z][\w+.-]*:[^\s<>]+>|{URI.pattern}")
FASTTEXT_LABEL = re.compile(r'(?<![^\s,;"])__label__((?:(?![,;]__label__)\S)+)[,;]?\s*+(?:,\s++)?')


def read_lines(kind: str, lines: Lines, name: str, context: ReadContext) -> Iterator[Row]:
    """Yields the rows of a file in one of the `FORMATS`."""
    if kind == "lines" and context.labelled:
        raise InputError(f"{name}: plain lines hold no labels. Check --input_format.")
    read, layout = FORMATS[kind]
    context.on_read(Reading(name, layout=layout))
    has_blanks = kind in ("lines", "blurbs")  # There a blank line is a text, or a part of one.
    rows = read(((f"{name}, line {n}", x) for n, x in lines if has_blanks or x.strip()), context)
    if kind in ("fasttext", "annif") and context.labelled and not context.options.input_format:
        firsts, rows = spy(rows, HEADER_SEARCH_ROWS)
        if not (first := next(row for row in firsts if not row.left_out)).labels:
            raise InputError(
                f"{first.where}: {first.text[:60]!r} has no labels, and may be a title. If so, "
                f"remove it, and otherwise pass --input_format={kind}."
            )
    return rows


def read_plain(lines: _Placed, context: ReadContext) -> Iterator[Row]:
    """Yields a row for every line, blank ones included, so that output lines up with input."""
    for where, line in lines:
        if is_document_name(text := line.strip()) and not context.options.literal_texts:
            refuse_path(text, f"{where}: ")
        yield Row(where, text)


def read_fasttext(lines: _Placed, context: ReadContext) -> Iterator[Row]:
    """Yields the rows of lines such as `__label__a __label__b the text`."""
    mark = context.options.label_separator
    for where, line in lines:
        line = unquote(line.strip())
        words = FASTTEXT_LABEL.findall(line)
        labels = [label.rstrip(",;") for word in words for label in word.split(FASTTEXT_PREFIX)]
        if not mark and (glued := [label for label in labels if re.search("[,;|]", label)]):
            raise InputError(
                f"{where}: {listed(glued, 1)} may be several labels. Pass --label_separator=',' "
                "or the like, or none. If the line is a table's row, pass --columns=labels,text."
            )
        text = FASTTEXT_LABEL.sub("", line).strip()
        if re.search("[,;]$", line.partition("__label__")[0]):
            text = unquote(text.rstrip(",;"))
        yield Row(where, text, Cells(labels) if mark else labels)


def is_annif_tsv(lines: Sequence[str], or_bare: bool) -> bool:
    """Tells whether a file's first lines hold a text, a tab, and URIs in angle brackets.

    `or_bare` allows URIs with no brackets. Plain lines may well end in a link.
    """
    subjects = [unquote(line.partition("\t")[2].strip()).split() for line in lines]
    is_uri = [all(map(_SUBJECT.fullmatch, words)) for words in subjects if words]
    is_angled = any(words[0].startswith("<") for words in subjects if words)
    may_be = is_angled or (or_bare and len(lines[0].partition("\t")[0].split()) > 3)
    return may_be and sum(is_uri) * 2 > len(is_uri) and (not subjects[0] or is_uri[0])


def read_annif_tsv(lines: _Placed, context: ReadContext) -> Iterator[Row]:
    """Yields the rows of lines such as `the text<TAB><uri> <uri>`."""
    for where, line in lines:
        left_out = _NO_TAB if context.labelled and "\t" not in line else ""
        # Annif splits at the first tab. Here the text may hold tabs too.
        cells = [unquote(cell.strip()) for cell in line.rstrip().split("\t")]
        words: list[str] = []
        while cells[1:] and all(map(_SUBJECT.fullmatch, cells[-1].split())):
            words[:0] = cells.pop().split()
        if cells[1:] and not words:
            raise InputError(f"{where}: expected a text, a tab and <URIs>. {_ADVICE}")
        yield Row(where, unquote("\t".join(cells)), [x.strip("<>") for x in words], None, left_out)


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


def read_libmultilabel(lines: _Placed, context: ReadContext) -> Iterator[Row]:
    """Yields the rows of lines of id, labels and text between tabs. The id may be left out."""
    head, lines = spy(lines, HEADER_SEARCH_ROWS)
    first = head[0][1] if head else ""
    width = 3 if first.rstrip().count("\t") > 1 or first.count("\t") == 2 else 2
    sample = [cell.strip() for _, line in head for cell in line.split("\t")[width - 2 : width - 1]]
    # PECOS and others put commas between the labels, where LibMultiLabel puts spaces.
    has_spaces = any(cell.split()[1:] for cell in sample)
    for where, line in lines:
        cells = [unquote(cell.strip()) for cell in line.split("\t", width - 1)]
        if len(cells) < width:
            layout = "id, labels and text" if width == 3 else "labels and text"
            raise InputError(f"{where}: expected {layout} with tabs between them. {_ADVICE}")
        is_spaced = (has_spaces or cells[-2].split()[1:]) and not context.options.label_separator
        labels = cells[-2].split() if is_spaced and cells[-2][:1] not in "[<" else cells[-2]
        yield Row(where, cells[-1], labels, (cells[0] or None) if width == 3 else None)


def unquote(cell: str) -> str:
    """Undoes the quoting that pandas and spreadsheets add. Other quotation marks are text."""
    return cell[1:-1].replace('""', '"').strip() if _QUOTED_CELL.fullmatch(cell) else cell


def read_blurbs(lines: _Placed, context: ReadContext) -> Iterator[Row]:
    """Yields the `<book>` records of BlurbGenreCollection and GermEval 2019.

    The files have no root element and hold bare `&`, so an XML parser refuses them. A book's
    text is its title and its body, or those of the two that `text_columns` names.
    """
    tags = [tag.lower() for tag in context.options.text_columns or _BOOK_TEXT]
    if not {*tags} <= {*_BOOK_TEXT}:
        raise InputError("A <book> has only 'title' and 'body'. Check --text_columns.")
    pieces = ((where, x) for where, line in lines for x in re.split(r"(?<=</book>)", line))
    for where, book in (each for each in pieces if each[1].strip()):
        while not book.endswith("</book>") and (piece := next(pieces, None)):
            book += piece[1]
            limits.RECORD.check(len(book), where)
        if not book.endswith("</book>") or len(BOOK_START.findall(book)) != 1:
            raise InputError(f"{where}: this <book> has no start or no end. It may be cut short.")
        text = "\n".join(_element(book, tag, where) for tag in tags).strip()
        yield Row(where, text, _TOPIC.findall(book), _element(book, "isbn", where) or None)


def _element(book: str, tag: str, where: str) -> str:
    if (rest := book.partition(f"<{tag}>")[2]) and f"</{tag}>" not in rest:
        raise InputError(f"{where}: this <{tag}> has no </{tag}>. The file may be cut short.")
    return rest.partition(f"</{tag}>")[0].strip()


# Each format's reader, and its layout in words.
FORMATS = {
    "fasttext": (read_fasttext, "fastText's lines, of __label__ words and a text"),
    "annif": (read_annif_tsv, "Annif's lines, of a text, a tab and URIs"),
    "libmultilabel": (read_libmultilabel, "LibMultiLabel's labels, tab and text"),
    "blurbs": (read_blurbs, "<book> records"),
    "lines": (read_plain, "one whole text on each line"),
}
