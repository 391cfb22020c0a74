"""Opens a file or standard input as decompressed bytes or numbered lines, and lists a folder."""

import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import xopen

from keras_capsmlc.data import limits
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

PathLike = str | os.PathLike[str]
Lines = Iterator[tuple[int, str]]

SURROGATE = re.compile("[\ud800-\udfff]")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_SYSTEM = re.compile(r"\.|~\$|__MACOSX$|__pycache__$|thumbs\.db$|desktop\.ini$|.*~$", re.I)
_START_BYTES, _DEEPEST = 4096, 20
_ZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


class Source:
    """Something to read: a path, or `"-"` for standard input. Making one opens nothing.

    Args:
        path: Where it is.
        rereadable: Whether to copy a pipe to a temporary file, so that it can be opened again.
    """

    def __init__(self, path: PathLike, rereadable: bool = True) -> None:
        self._is_stdin = os.fspath(path) == "-"
        self.path = Path(path)
        self._rereadable = rereadable
        self._copy: IO[bytes] | None = None
        self.name = "standard input" if self._is_stdin else printable(os.fspath(path))
        self.folder = None if self._is_stdin else self.path.parent

    @property
    def is_folder(self) -> bool:
        """Whether it is a folder."""
        return not self._is_stdin and os.path.isdir(self.path)  # noqa: PTH112 - It never raises.

    @contextmanager
    def open(self) -> Iterator["Content"]:
        """Opens the source. A failure to read it, now or later, becomes an `InputError`."""
        try:
            with ExitStack() as stack:
                stream = self._open_bytes(stack)
                is_whole = stream.seekable() and (self._copy or not self._is_stdin)
                room = _room(stream, self.name) if is_whole else sys.maxsize
                content = self._unpack(stream, stack)
                content.room = room
                yield content
        except FileNotFoundError:
            raise InputError(f"{self.name}: no such file or folder.") from None
        except IsADirectoryError:
            raise InputError(f"{self.name}: expected a file, but this is a folder.") from None
        except (OSError, EOFError, zipfile.BadZipFile) as error:
            raise _unreadable(self.name, error) from None

    def lines(self, encoding: str | None, strict: bool = True) -> Lines:
        """Opens the source and yields its lines, as `Content.lines` does."""
        with self.open() as content:
            yield from content.lines(encoding, strict)

    def text(self, encoding: str | None) -> str:
        """Returns the whole of a file that is one text, without the white space around it."""
        parts, size = [], 0
        for _, line in self.lines(encoding):
            parts.append(line)
            size += len(line)
            if size > limits.MAX_RECORD_CHARACTERS:
                raise limits.record_too_long(self.name)
        return "".join(parts).strip()

    def _open_bytes(self, stack: ExitStack) -> io.BufferedReader:
        if self._copy:
            return stack.enter_context(io.BufferedReader(_Cursor(self._copy)))
        stream: Any = sys.stdin.buffer if self._is_stdin else self._open_file(stack)
        if not isinstance(stream, io.BufferedReader):  # A program has replaced standard input.
            stream = io.BufferedReader(stream)
            stack.callback(stream.detach)
        # A zip archive and a Parquet file are read from their ends.
        is_copied = self._rereadable or stream.peek().startswith((_ZIP, _PARQUET))
        if not is_copied or (not self._is_stdin and stream.seekable()):
            return stream
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the source.
        weakref.finalize(self, self._copy.close)
        try:
            shutil.copyfileobj(stream, self._copy)
            self._copy.flush()
        except OSError as error:
            cause = f"cannot be copied to {tempfile.gettempdir()}: {error.strerror}"
            raise InputError(f"{self.name}: {cause}.") from None
        return self._open_bytes(stack)

    def _open_file(self, stack: ExitStack) -> io.BufferedReader:
        file = io.FileIO(self.path)
        file.name = ""  # With no name, xopen goes by the content, and a wrong suffix is harmless.
        return stack.enter_context(io.BufferedReader(file))

    def _unpack(self, stream: io.BufferedReader, stack: ExitStack) -> "Content":
        start = stream.peek()[:8]
        if start.startswith(_PARQUET) and not start[4:].isalnum():
            return Content(self.name, "parquet", stream, is_text=False)
        if start.startswith(_OLD_OFFICE):
            raise InputError(
                f"{self.name}: an .xls or password-protected workbook. Save it as .xlsx or CSV."
            )
        if not start.startswith(_ZIP):
            unpacked: IO[bytes] = xopen.xopen(stream, "rb", threads=0)
            return Content(self.name, format_suffix(self.name), unpacked, is_text=True)
        archive = stack.enter_context(zipfile.ZipFile(stream))
        if "xl/workbook.xml" in archive.namelist():
            return Content(self.name, "xlsx", stream, is_text=False)
        member = self._only_member(archive)
        unpacked = stack.enter_context(archive.open(member))
        return Content(self.name, format_suffix(member), unpacked, is_text=True)

    def _only_member(self, archive: zipfile.ZipFile) -> str:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        is_encrypted = any(member.flag_bits & 1 for member in members)
        if len(members) != 1 or is_encrypted:
            raise InputError(
                f"{self.name}: expected a zip archive of one file, with no password. "
                "Unpack it or, if it is a spreadsheet, save it as .xlsx or CSV."
            )
        return members[0].filename


class _Cursor(io.RawIOBase):
    """One reader's place in a file that has no name, and so cannot be opened a second time."""

    name = ""

    def __init__(self, file: Any) -> None:
        self._file, self._place = file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(self._place)
        self._place = self._file.seek(offset, whence)
        return self._place

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._place)
        self._place += (size := self._file.readinto(buffer))
        return size


class Content:
    """An open source.

    Args:
        name: What messages call it.
        suffix: Its suffix without the dot or, if it is not text, its format.
        stream: Its decompressed bytes.
        is_text: Whether the bytes are to be decoded.

    Attributes:
        room: The most that it may unpack to. A pipe has no size to go by.
    """

    def __init__(self, name: str, suffix: str, stream: Any, is_text: bool) -> None:
        self.name = name
        self.suffix = suffix
        self.stream = stream
        self.is_text = is_text
        self.room = sys.maxsize

    def start(self) -> bytes:
        """Returns the first bytes, and leaves them to be read."""
        with self._reading():
            return self.stream.peek(_START_BYTES)[:_START_BYTES]

    def whole(self) -> bytes:
        """Returns all the bytes."""
        most = min(self.room, limits.MAX_DOCUMENT_SIZE)
        with self._reading():
            data = self.stream.read(most + 1)
        self.check_size(len(data), is_whole=True)
        return data

    def check_size(self, size: int, is_whole: bool = False) -> None:
        """Refuses an unpacked size that the file's own is far below, or that cannot be held."""
        if size > self.room:
            raise _swollen(self.name)
        if is_whole and size > limits.MAX_DOCUMENT_SIZE:
            advice = "Split it, or save it as CSV or JSON Lines."
            raise limits.exceeded(self.name, "bytes to hold", limits.MAX_DOCUMENT_SIZE, advice)

    def lines(self, encoding: str | None, strict: bool = True) -> Lines:
        """Yields `(line number, line)`, with every kind of line end given as `"\\n"`.

        If not `strict`, a byte that the encoding lacks is given as a surrogate.
        """
        # Escaping the bad bytes, and then refusing them, tells which line they are on.
        text = io.TextIOWrapper(self.stream, encoding or "utf-8-sig", "surrogateescape")
        limit, number, size, blanks = limits.MAX_RECORD_CHARACTERS, 0, 0, 0
        try:
            while line := text.readline(limit + 1):
                number += 1
                if len(line) > limit:
                    line = self._long_line(line, number, text)
                if (size := size + len(line)) > self.room:
                    self.check_size(size)
                blanks = 0 if line.strip(' \t\n,;|"') else blanks + 1
                if blanks > limits.MAX_BLANKS:
                    raise limits.too_many_blanks(f"{self.name}, line {number}")
                if not line.isascii():
                    if strict and SURROGATE.search(line):
                        raise self._undecodable(number, encoding)
                    line = line.removeprefix("\ufeff")  # Files joined by `cat` keep their marks.
                if number == 1 and line.count("\0") > max(1, len(line) // 3):
                    raise self._undecodable(number, encoding)
                yield number, line
        except UnicodeError:
            raise self._undecodable(number + 1, encoding) from None
        except InputError:
            raise
        except Exception as error:
            raise _unreadable(self.name, error) from None
        finally:
            with suppress(ValueError):  # The stream may be closed already.
                text.detach()  # Otherwise it would close standard input.

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each decompressor has an error type of its own.
            raise _unreadable(self.name, error) from None

    def _long_line(self, start: str, number: int, text: IO[str]) -> str:
        where = f"{self.name}, line {number}"
        # Minified JSON is the one format that puts many records on a line.
        if number > 1 or not (self.suffix == "json" or re.match(r"\s*\[\s*\{", start)):
            raise limits.record_too_long(where)
        most = min(self.room, limits.MAX_DOCUMENT_SIZE)
        line = start if start.endswith("\n") else start + text.readline(most)
        self.check_size(len(line), is_whole=True)
        return line

    def _undecodable(self, number: int, encoding: str | None) -> InputError:
        return InputError(
            f"{self.name}, line {number}: not {encoding or 'UTF-8'} text. Save the file as UTF-8, "
            "or name its encoding, as in --encoding=cp1252 or --encoding=utf-16."
        )


def _room(stream: io.BufferedReader, name: str) -> int:
    """Returns the most that a file may unpack to, and refuses one whose start is past that."""
    start = io.BytesIO(stream.read(limits.ALWAYS_UNPACKED // limits.MAX_SWELLING))
    room = max(limits.MAX_SWELLING * stream.seek(0, os.SEEK_END), limits.ALWAYS_UNPACKED)
    is_swollen = False
    with suppress(Exception):  # The start ends in mid-stream, and a fault is reported later.
        if start.getvalue().startswith(_ZIP):
            is_swollen = sum(each.file_size for each in zipfile.ZipFile(stream).infolist()) > room
        else:
            with xopen.xopen(start, "rb", threads=0) as unpacked:
                is_swollen = len(unpacked.read(limits.ALWAYS_UNPACKED)) == limits.ALWAYS_UNPACKED
    stream.seek(0)
    if is_swollen:
        raise _swollen(name)
    return room


def _swollen(name: str) -> InputError:
    what = "times its own size, when unpacked"
    return limits.exceeded(name, what, limits.MAX_SWELLING, "If it is sound, unpack it.")


def _unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    return InputError(f"{name}: cannot be read: {cause}.")


def format_suffix(name: str) -> str:
    """Returns the suffix that tells a file's format: `csv` for `Books.CSV.gz`."""
    path = Path(name.lower())
    if path.suffix in _COMPRESSED_SUFFIXES:
        path = path.with_suffix("")
    return path.suffix.removeprefix(".")


def entries_of(folder: Path) -> list[Path]:
    """Returns a folder's files and folders in order, without those that the system keeps."""
    try:
        entries = [entry for entry in folder.iterdir() if not _SYSTEM.match(entry.name)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}.") from None
    # Numbers sort by value, so that shard 10 follows shard 9.
    return sorted(entries, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.name))


def files_under(folder: Path, depth: int = 1) -> Iterator[Path]:
    """Yields the files in and below a folder, in order."""
    for path in entries_of(folder):
        if not path.is_dir():
            yield path
        elif depth < _DEEPEST:
            yield from files_under(path, depth + 1)
        else:
            raise limits.exceeded(str(path), "folders in a path", _DEEPEST, "Is a link in a loop?")
