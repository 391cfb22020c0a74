"""Writing a file so that a crash or a full disk leaves the old one whole."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from keras_capsmlc.errors import InputError

PARTIAL = ".partial"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a stream whose bytes become `path` in one step, once they are all on the disk."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_room(folder: Path) -> None:
    """Raises `InputError` unless a file can be written in `folder`, or where it will be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}.") from error
