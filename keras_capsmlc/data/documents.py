"""Documents as they lie: PDF, Word, HTML and plain text, each of which is one text."""

import html.parser
import importlib
import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.header import Header
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.opening import PathLike, Source, files_under, format_suffix, reading
from keras_capsmlc.data.record import Fields, Record, Row
from keras_capsmlc.data.request import Columns, Reading, Request
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

UNREAD = "their documents cannot be read"

_BYTES = limits.Limit(200_000_000, "bytes in a document", "Split it.")
_MARKUP = limits.Limit(50_000_000, "bytes of markup", "Split it.")
_PAGES = limits.Limit(5_000, "pages", "Split it.")
_PLAIN = ("txt", "text", "md", "rst", "eml")
# These count as documents, so that each is named as one that is not read.
_OTHER_WORD = ("doc", "odt", "rtf")
_CHARSET = re.compile(rb"""<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.I)
_UNSEEN = ("script", "style", "template", "nav")
_INLINE = re.compile("a|abbr|b|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|su[bp]|u|wbr")
_WORD_BREAKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


class _NotInstalled(InputError):
    """It holds for every document of a kind, so it stops the rest."""


def read_document(path: PathLike, encoding: str | None = None) -> str:
    """Returns the text of a PDF, a Word document, a web page or a plain text file.

    Args:
        path: The file, whose suffix tells its kind.
        encoding: That of a plain text, or of a page that states none. The default is UTF-8.

    Raises:
        InputError: It is missing, broken, encrypted, past a limit, or a scan with no text.
    """
    source, suffix = Source(path), Path(path).suffix.lower()[1:]
    if suffix in _OTHER_WORD:
        raise InputError(f"{source.name}: .{suffix} is not read. Save it as .docx or PDF.")
    if suffix not in _READERS:
        return _joined((line for _, line in source.lines(encoding)), source.name)
    with reading(source.name), Path(path).open("rb") as file:
        _BYTES.check(os.fstat(file.fileno()).st_size, source.name)
        text = _joined(_READERS[suffix](file, source.name, encoding), source.name)
    if not (text := re.sub(r"\n{3,}", "\n\n", text)):
        raise InputError(f"{source.name}: holds no text. If it is a scan, run OCR on it first.")
    return text


def _joined(parts: Iterable[str], name: str) -> str:
    text = io.StringIO()
    for part in parts:
        text.write(part)
        limits.RECORD.check(text.tell(), name)
    return text.getvalue().strip()


def document_row(path: PathLike, request: Request, labels: object = None, id: Any = None) -> Row:
    """Returns a document's row. One that cannot be read is named, and has no text."""
    try:
        return Row(os.fspath(path), read_document(path, request.options.encoding), labels, id)
    except _NotInstalled:
        raise
    except InputError as error:
        warn(str(error))
        return Row(os.fspath(path), "", labels, id, left_out=UNREAD * request.labelled)


def is_document(name: str, plain: bool = True) -> bool:
    """Tells a document's name by its suffix. If not `plain`, a plain text's does not count."""
    suffix = name.rpartition(".")[2].lower() if "." in name else ""
    return suffix in _READERS or suffix in _OTHER_WORD or (plain and format_suffix(name) in _PLAIN)


def is_document_name(cell: object) -> bool:
    """Tells a text that is nothing but the path of a document."""
    is_short = isinstance(cell, str) and len(cell) < 256 and not re.search(r"[\n\0]|://", cell)
    return is_short and "." in str(cell)[-10:] and is_document(str(cell).strip())


def _named_document(cell: str, folder: Path | None) -> Path | None:
    """Returns the path that a table's cell names, if that lies under the table's own folder."""
    if folder is None:
        return None
    path = folder / cell.strip().replace("\\", "/")
    return path if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)) else None


def folder_from(table: Path, folder: PathLike) -> Path | None:
    """Returns the path by which a table names a folder, if that lies under the table's own."""
    own, other = table.resolve().parent, Path(folder).resolve()
    return other.relative_to(own) if other.is_relative_to(own) else None


def names_documents(cells: Sequence[object], folder: Path | None) -> bool:
    """Tells whether most of a column's cells are documents' paths, and any of those is there."""
    names = [str(cell) for cell in cells if is_document_name(cell)]
    paths = (_named_document(name, folder) for name in names)
    return len(names) * 2 > len(cells) and any(path and os.path.isfile(path) for path in paths)  # noqa: PTH113


def linked_columns(header: Header, columns: Columns, request: Request) -> list[str]:
    """Returns a table's text columns whose cells are the paths of documents."""
    if request.options.literal_texts:
        return []
    found = [name for name in columns.text if names_documents(header.values(name), request.folder)]
    cells = [cell for name in columns.text for cell in header.values(name)]
    if not found and cells and all(map(is_document_name, cells)):
        raise InputError(
            f"{header.where}: the texts name documents, such as {cells[0]!r}, but none lies under "
            "the table's own folder. To read the names themselves, pass --literal_texts."
        )
    return found


def with_linked(
    where: str, fields: Fields, linked: Sequence[str], request: Request
) -> tuple[Fields, str]:
    """Returns a record with texts in place of its `linked` paths, and why it is left out."""
    found, left_out = dict(fields), ""
    for name in linked:
        if cell := str(fields.get(name) or "").strip():
            if "\0" in cell or not (path := _named_document(cell, request.folder)):
                raise InputError(f"{where}: {cell[:80]!r} is not under the table's own folder.")
            row = document_row(path, request)
            found[name], left_out = row.text, left_out or row.left_out
    return found, left_out


def refuse_path(text: str, where: str = "") -> None:
    """Raises `InputError` for a text that is the path of a file, and not just a word."""
    if re.search(r"[./\\]", text) and os.path.isfile(text):  # noqa: PTH113 - It never raises.
        raise InputError(
            f"{where}{text!r} is a file. To read it, pass it as --document. With --literal_texts, "
            "`predict` labels the path itself."
        )


def read_documents(paths: Sequence[PathLike], request: Request) -> Iterator[Record]:
    """Yields a record for each document, with its path as its id.

    Raises:
        InputError: One is missing. One that cannot be read only gets a warning, and no text.
    """
    if missing := [os.fspath(path) for path in paths if not Path(path).is_file()]:
        raise InputError(f"{printable(missing[0])}: no such file. Give a folder as --input.")
    return (Record(document_row(path, request).text, id=Source(path).name) for path in paths)


def read_unlabelled(source: Source, request: Request) -> Iterator[Row]:
    """Returns the row of a document, or the rows of a folder of them."""
    if request.labelled:
        raise InputError(f"{source.name}: a document has no labels. List it in a table, with them.")
    if source.is_folder:
        return read_folder(source.path, request)
    text = read_document(source.path, request.options.encoding)
    return iter([Row(source.name, text, id=source.name)])


def read_folder(folder: Path, request: Request) -> Iterator[Row]:
    """Yields a row for each document in or below a folder, with its relative path as its id."""
    files = list(files_under(folder))
    found = [path for path in files if is_document(path.name)]
    if not found:
        raise InputError(f"{folder}: holds no PDF, Word, HTML or text document. Name one file.")
    request.on_read(Reading(str(folder), layout="a folder of documents"))
    # Subjects and suggestions lie beside their documents.
    stems = {*found, *(path.with_suffix("") for path in found)}
    if others := [path for path in files if path.with_suffix("") not in stems]:
        warn(f"{folder}: not documents, and not read: {listed(path.name for path in others)}.")
    for path in found:
        yield document_row(path, request, id=printable(path.relative_to(folder).as_posix()))


def _pdf(file: Any, name: str, _: str | None) -> Iterator[str]:
    pdfium = _library("pypdfium2", name)
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if "password" in str(error):
            raise InputError(f"{name}: is encrypted. Save it with no password.") from None
        raise
    with closing(document):
        _PAGES.check(len(document), name)
        for page in document:
            with closing(page):
                text = page.get_textpage().get_text_range()
            # PDFium joins a word that was broken at a line's end, and leaves a mark in it.
            yield re.sub("[\x02\ufffe\r]", "", text) + "\n\n"


def _word(file: Any, name: str, _: str | None) -> Iterator[str]:
    docx = _library("docx", name)
    if file.read(4) == b"\xd0\xcf\x11\xe0":
        raise InputError(
            f"{name}: is encrypted, or an old .doc. Save it as .docx, with no password."
        )
    parts = zipfile.ZipFile(file).infolist()
    _BYTES.check(sum(part.file_size for part in parts), name)
    markup = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
    _MARKUP.check(markup, name)
    document = docx.Document(file)
    notes = [link for link in document.part.rels.values() if link.reltype.endswith("notes")]
    # The library's paragraphs leave out tables, text boxes and tracked insertions.
    for root in [document.element, *(docx.oxml.parse_xml(n.target_part.blob) for n in notes)]:
        for copy in list(root.iter("{*}Fallback", "{*}moveFrom", "{*}pPr")):
            copy.clear()
        for node in root.iter("{*}t", *(f"{{*}}{tag}" for tag in _WORD_BREAKS)):
            yield _WORD_BREAKS.get(node.tag.rpartition("}")[2]) or node.text or ""


def _html(file: Any, name: str, encoding: str | None) -> Iterable[str]:
    _MARKUP.check(len(data := file.read(_MARKUP.most + 1)), name)
    stated = _CHARSET.search(data[:4096])
    encoding = stated[1].decode() if stated else encoding or "utf-8-sig"
    # Browsers read it so, and pages count on that.
    encoding = "cp1252" if encoding.lower() in ("iso-8859-1", "us-ascii") else encoding
    try:
        (page := _Page()).feed(io.TextIOWrapper(io.BytesIO(data), encoding).read().lstrip("\ufeff"))
    except (LookupError, UnicodeError):
        raise InputError(f"{name}: not {encoding} text. Save it as UTF-8.") from None
    page.close()
    lines = (" ".join(line.split()) for line in "".join(page.parts).split("\n"))
    return [f"{line}\n" for line in lines if line]


class _Page(html.parser.HTMLParser):
    """Gathers what a browser would show, with a line for each block."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen = 0

    def handle_starttag(self, tag: str, attrs: Any, step: int = 1) -> None:
        self._unseen = max(0, self._unseen + step * (tag in _UNSEEN))
        self.parts.append("" if _INLINE.fullmatch(tag) else "\n")

    def handle_endtag(self, tag: str) -> None:
        self.handle_starttag(tag, None, -1)

    def handle_data(self, data: str) -> None:
        self.parts.append("" if self._unseen else data.replace("\n", " "))


def _library(module: str, name: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        advice = "Run `pip install 'keras-capsmlc[documents]'`"
        raise _NotInstalled(f"{name}: PDF and Word need an extra. {advice}.") from None


_READERS = {"pdf": _pdf, "docx": _word} | dict.fromkeys(["html", "htm", "xhtml"], _html)
