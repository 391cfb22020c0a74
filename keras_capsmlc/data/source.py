"""A file or standard input, as decompressed bytes or as numbered lines."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from keras_capsmlc.data import limits
from keras_capsmlc.errors import InputError

PathLike = str | os.PathLike[str]
Lines = Iterator[tuple[int, str]]

SURROGATE = re.compile("[\ud800-\udfff]")
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_MAGIC_BYTES = 8


class Source:
    """Something to read: a path, or `"-"` for standard input. Making one opens nothing.

    Args:
        path: Where it is.
        rereadable: Whether to copy a pipe to a temporary file, so that it can be opened again.
    """

    def __init__(self, path: PathLike, rereadable: bool = True) -> None:
        self._is_stdin = os.fspath(path) == "-"
        self._path = Path(path)
        self._rereadable = rereadable
        self.name = "standard input" if self._is_stdin else os.fspath(path)

    @contextmanager
    def open(self) -> Iterator["Content"]:
        """Opens the source. A failure to read it, now or later, becomes an `InputError`."""
        try:
            with ExitStack() as stack:
                yield self._unpack(self._open_bytes(stack), stack)
        except FileNotFoundError:
            raise InputError(f"{self.name}: no such file or folder.") from None
        except IsADirectoryError:
            raise InputError(f"{self.name}: expected a file, but this is a folder.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"{self.name}: cannot be read: {cause}.") from None

    def lines(self, encoding: str | None) -> Lines:
        """Opens the source and yields its lines, as `Content.lines` does."""
        with self.open() as content:
            yield from content.lines(encoding)

    def _open_bytes(self, stack: ExitStack) -> IO[bytes]:
        stream = sys.stdin.buffer if self._is_stdin else stack.enter_context(self._path.open("rb"))
        if not self._rereadable or (not self._is_stdin and stream.seekable()):
            return stream
        descriptor, name = tempfile.mkstemp(prefix="capsmlc-")
        self._path, self._is_stdin = Path(name), False
        weakref.finalize(self, self._path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return stack.enter_context(self._path.open("rb"))

    def _unpack(self, stream: Any, stack: ExitStack) -> "Content":
        file_name = self.name
        magic, stream = _peek(stream)
        if magic.startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        elif re.match(rb"BZh\d(1AY&|\x17rE8)", magic):
            stream = stack.enter_context(bz2.BZ2File(stream))
        elif magic.startswith(b"\xfd7zXZ"):
            stream = stack.enter_context(lzma.LZMAFile(stream))  # noqa: SIM115
        elif magic.startswith(b"\x28\xb5\x2f\xfd"):
            import pyarrow  # Imported on use, because it takes longer than most reads.

            stream = stack.enter_context(pyarrow.CompressedInputStream(stream, "zstd"))
        elif magic.startswith(b"PAR1") and not magic[4:].isalnum():
            return Content(self.name, "parquet", _seekable(stream, stack), is_text=False)
        elif magic.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(
                f"{self.name}: an .xls or password-protected workbook. Save it as .xlsx or CSV."
            )
        elif magic.startswith(b"PK\x03\x04"):
            stream = _seekable(stream, stack)
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if "xl/workbook.xml" in archive.namelist():
                return Content(self.name, "xlsx", stream, is_text=False)
            file_name = self._only_member(archive)
            stream = stack.enter_context(archive.open(file_name))
        return Content(self.name, format_suffix(file_name), stream, is_text=True)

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


class Content:
    """An open source.

    Args:
        name: What messages call it.
        suffix: Its suffix without the dot or, if it is not text, its format.
        stream: Its decompressed bytes.
        is_text: Whether the bytes are to be decoded.
    """

    def __init__(self, name: str, suffix: str, stream: IO[bytes], is_text: bool) -> None:
        self.name = name
        self.suffix = suffix
        self.stream = stream
        self.is_text = is_text

    def lines(self, encoding: str | None) -> Lines:
        """Yields `(line number, line)`, with every kind of line end given as `"\\n"`."""
        # Escaping the bad bytes, and then refusing them, tells which line they are on.
        text = io.TextIOWrapper(
            io.BufferedReader(_Borrowed(self.stream)), encoding or "utf-8-sig", "surrogateescape"
        )
        limit, number = limits.MAX_RECORD_CHARACTERS, 0
        try:
            while line := text.readline(limit + 1):
                number += 1
                if len(line) > limit:
                    line = self._long_line(line, number, text)
                if not line.isascii():
                    if SURROGATE.search(line):
                        raise self._undecodable(number, encoding)
                    line = line.removeprefix("\ufeff")  # Files joined by `cat` keep their marks.
                if number == 1 and line.count("\0") > max(1, len(line) // 3):
                    raise self._undecodable(number, encoding)
                yield number, line
        except UnicodeError:
            raise self._undecodable(number + 1, encoding) from None

    def _long_line(self, start: str, number: int, text: IO[str]) -> str:
        where = f"{self.name}, line {number}"
        # Minified JSON is the one format that puts many records on a line.
        if number > 1 or not (self.suffix == "json" or re.match(r"\s*\[\s*\{", start)):
            raise limits.record_too_long(where)
        return start if start.endswith("\n") else start + text.readline(limits.MAX_DOCUMENT_SIZE)

    def _undecodable(self, number: int, encoding: str | None) -> InputError:
        return InputError(
            f"{self.name}, line {number}: not {encoding or 'UTF-8'} text. Save the file as UTF-8, "
            "or name its encoding, as in --encoding=cp1252 or --encoding=utf-16."
        )


def format_suffix(name: str) -> str:
    """Returns the suffix that tells a file's format: `csv` for `Books.CSV.gz`."""
    path = Path(name.lower())
    if path.suffix in _COMPRESSED_SUFFIXES:
        path = path.with_suffix("")
    return path.suffix.removeprefix(".")


class _Borrowed(io.RawIOBase):
    """Gives `head`, then the rest of a stream, which it leaves open for its owner."""

    def __init__(self, stream: Any, head: bytes = b"") -> None:
        self._head = io.BytesIO(head)
        self._read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    head = stream.read(_MAGIC_BYTES)
    if stream.seekable():
        stream.seek(-len(head), os.SEEK_CUR)
        return head, stream
    return head, io.BufferedReader(_Borrowed(stream, head))


def _seekable(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    if stream.seekable():
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy
