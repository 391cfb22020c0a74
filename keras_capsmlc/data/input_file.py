"""Opens a file or standard input as decompressed bytes or numbered lines, and lists a folder."""

import io
import math
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import xopen

from keras_capsmlc.data import limits
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

PathLike = str | os.PathLike[str]
Lines = Iterator[tuple[int, str]]

SURROGATE = re.compile("[\ud800-\udfff]")
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
_SYSTEM = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|thumbs\.db$|desktop\.ini$|.*~$", re.I)
_JSON_LIST = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")
_START_BYTES = 4096
_ZIP, _PARQUET, OLD_OFFICE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


@contextmanager
def reading(name: str, fault: str = "damaged or cut short") -> Iterator[None]:
    """Names the file in a failure to read it. Each library has error types of its own."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        advice = "Run `pip install 'keras-capsmlc[documents]'`"
        raise InputError(f"{name}: {error}. {advice}.") from error
    except FileNotFoundError:
        raise InputError(f"{name}: no such file or folder.") from None
    except IsADirectoryError:
        raise InputError(f"{name}: expected a file, but this is a folder.") from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is {fault} ({error!s:.200})"
        raise InputError(printable(f"{name}: cannot be read: {cause}.")) from None


class InputFile:
    """Something to read: a path, or `"-"` for standard input. Making one opens nothing.

    Args:
        path: Where it is.
        rereadable: Whether to hold a pipe's bytes, so that it can be opened again.
    """

    def __init__(self, path: PathLike, rereadable: bool = True) -> None:
        self._is_stdin = os.fspath(path) == "-"
        self.path = Path(path)
        self._rereadable = rereadable
        self._held: bytes | None = None
        self.name = "standard input" if self._is_stdin else printable(os.fspath(path))
        self.folder = None if self._is_stdin else self.path.parent
        self.is_folder = not self._is_stdin and os.path.isdir(path)  # noqa: PTH112 - It never raises.

    @contextmanager
    def open(self) -> Iterator["Content"]:
        """Opens the source, or raises `InputError`."""
        if format_suffix(self.name) in ("yaml", "yml"):
            raise InputError(f"{self.name}: YAML is not read. Save it as JSON or CSV.")
        with ExitStack() as stack:
            with reading(self.name):
                content = Content(self.name, *self._open_bytes(stack), stack)
            yield content

    def lines(self, encoding: str | None, strict: bool = True) -> Lines:
        """Opens the source and yields its lines, as `Content.lines` does."""
        with self.open() as content:
            yield from content.lines(encoding, strict)

    def _open_bytes(self, stack: ExitStack) -> tuple[io.BufferedReader, float]:
        if self._held is None:
            stream: Any = sys.stdin.buffer if self._is_stdin else io.FileIO(self.path)
            if not self._is_stdin:
                stream.name = ""  # With no name, xopen goes by the content, and not the suffix.
                stream = stack.enter_context(io.BufferedReader(stream))
            elif not isinstance(stream, io.BufferedReader):  # A program has replaced it.
                stream = io.BufferedReader(stream)
                stack.callback(stream.detach)
            if not self._is_stdin and stream.seekable():
                return stream, self.path.stat().st_size
            # A zip archive and a Parquet file are read from their ends.
            if not (self._rereadable or stream.peek().startswith((_ZIP, _PARQUET))):
                return stream, math.inf
            self._held = stream.read(limits.HELD.most + 1)
            limits.HELD.check(len(self._held), self.name)
        return io.BufferedReader(io.BytesIO(self._held)), len(self._held)


class Content:
    """An open file. What is opened to unpack it is closed by `stack`.

    Attributes:
        name: What messages call it.
        kind: `"parquet"`, `"xlsx"` or `"text"`, as its first bytes tell.
        suffix: Its suffix without the dot, or that of the file in a zip archive.
        stream: Its decompressed bytes.
        size: Its own size, which limits what it may unpack to. A pipe's is infinite.
    """

    def __init__(self, name: str, stream: Any, size: float, stack: ExitStack) -> None:
        self.name, self.kind, self.suffix = name, "text", format_suffix(name)
        self.stream, self.size = stream, max(size, limits.ALWAYS_UNPACKED / limits.SWELLING.most)
        start = stream.peek()[:8]
        if start.startswith(_PARQUET) and not start[4:].isalnum():
            self.kind = "parquet"
        elif start.startswith(OLD_OFFICE):
            raise InputError(f"{name}: an .xls or encrypted workbook. Save it as .xlsx or CSV.")
        elif start.startswith(_ZIP):
            self._unzip(stack.enter_context(zipfile.ZipFile(stream)), stack)
        else:
            self.stream = xopen.xopen(stream, "rb", threads=0)

    def _unzip(self, archive: zipfile.ZipFile, stack: ExitStack) -> None:
        is_workbook = "xl/workbook.xml" in archive.namelist()
        files = [x for x in archive.infolist() if not re.search("^__MACOSX/|/$", x.filename)]
        self.check_size(sum(each.file_size for each in archive.infolist()), is_held=is_workbook)
        if is_workbook:
            self.kind = "xlsx"
        elif len(files) == 1 and not files[0].flag_bits & 1:
            self.suffix = format_suffix(files[0].filename)
            self.stream = stack.enter_context(archive.open(files[0]))
        else:
            raise InputError(
                f"{self.name}: expected a zip archive of one file, with no password. "
                "Unpack it or, if it is a spreadsheet, save it as .xlsx or CSV."
            )

    @property
    def room(self) -> int:
        """The most bytes of it that may be held at once."""
        return int(min(self.size * limits.SWELLING.most, limits.HELD.most))

    def start(self) -> bytes:
        """Returns the first bytes, and leaves them to be read."""
        with reading(self.name):
            return self.stream.peek(_START_BYTES)[:_START_BYTES]

    def whole(self) -> bytes:
        """Returns all the bytes."""
        with reading(self.name):
            data = self.stream.read(self.room + 1)
        self.check_size(len(data), is_held=True)
        return data

    def check_size(self, size: int, is_held: bool = False) -> None:
        """Refuses an unpacked size that the file's own is far below, or that cannot be held."""
        limits.SWELLING.check(size / self.size, self.name)
        if is_held:
            limits.HELD.check(size, self.name)

    def lines(self, encoding: str | None, strict: bool = True) -> Lines:
        """Yields `(line number, line)`, with every kind of line end given as `"\\n"`.

        If not `strict`, a byte that the encoding lacks is given as a surrogate.
        """
        # Minified JSON is the one format that puts many records on a line.
        is_json = self.suffix == "json" or _JSON_LIST.match(self.start())
        longest = limits.HELD if is_json else limits.RECORD
        # Escaping the bad bytes, and then refusing them, tells which line they are on.
        text = io.TextIOWrapper(self.stream, encoding or "utf-8-sig", "surrogateescape")
        room, number, size, blanks = self.room, 1, 0, 0
        with reading(self.name):
            try:
                while line := text.readline(min(longest.most, room) + 1):
                    if len(line) > longest.most:
                        longest.check(len(line), f"{self.name}, line {number}")
                    if (size := size + len(line)) > room:
                        self.check_size(size)
                    if blanks := 0 if line.strip(' \t\n,;|"') else blanks + 1:
                        limits.BLANKS.check(blanks, f"{self.name}, line {number}")
                    is_utf16 = number == 1 and line.count("\0") > max(1, len(line) // 3)
                    if is_utf16 or (strict and not line.isascii() and SURROGATE.search(line)):
                        raise UnicodeError
                    yield number, line.removeprefix("\ufeff")  # Joined files keep their marks.
                    number += 1
            except UnicodeError:
                raise InputError(
                    f"{self.name}, line {number}: not {encoding or 'UTF-8'} text. Save the file as "
                    "UTF-8, or name its encoding, as in --encoding=cp1252 or --encoding=utf-16."
                ) from None
            finally:
                with suppress(ValueError):  # The stream may be closed already.
                    text.detach()  # Otherwise it would close standard input.


def format_suffix(name: str) -> str:
    """Returns the suffix that tells a file's format: `csv` for `Books.CSV.gz`."""
    return Path(_COMPRESSED.sub("", name.lower())).suffix.removeprefix(".")


def entries_of(folder: Path) -> list[Path]:
    """Returns a folder's files and folders in order, without those that the system keeps."""
    with reading(str(folder)):
        entries = [entry for entry in folder.iterdir() if not _SYSTEM.match(entry.name)]
    # Numbers sort by value, so that shard 10 follows shard 9.
    return sorted(entries, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def files_under(folder: Path, depth: int = 1) -> Iterator[Path]:
    """Yields the files in and below a folder, in order."""
    limits.FOLDERS.check(depth, str(folder))
    for path in entries_of(folder):
        yield from files_under(path, depth + 1) if path.is_dir() else [path]
