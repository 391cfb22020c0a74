"""Writing a file so that a crash, a full disk or a second writer leaves a whole one."""

import contextlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from keras_capsmlc.errors import InputError

PARTIAL = ".partial"


@contextlib.contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Writes a file atomically: it appears in one step, once all its bytes are on the disk.

    Until then they lie in a file with no name, of which a killed process leaves nothing.

    Args:
        path: The file. If it is a link, its target is written. If it exists, it keeps its mode.
        overwrite: Whether a file that is there by the end may be replaced.

    Returns:
        A context manager that gives the binary stream to write to.

    Raises:
        OSError: It cannot be written. `filename` is then `path`.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: not a regular file, so it is left as it is.")
    partial = target.with_name(f"{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL}")
    mode = 0o600 if target.exists() else 0o666
    try:
        with _nameless(target.parent, mode) as stream:
            yield stream
            _name(stream, partial, mode)
        if not overwrite:
            require_absent(path)
        with contextlib.suppress(OSError, AttributeError):  # Not every system or user may do so.
            shutil.copymode(target, partial)
            os.chown(partial, -1, target.stat().st_gid)
        partial.replace(target)
    except OSError as error:
        error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def whole_name(path: Path) -> str:
    """Returns a file's name or, for one that a killed `replacing` left, the name it was to get.

    >>> whole_name(Path("a.npz.0123abcd.partial")), whole_name(Path("a.npz"))
    ('a.npz', 'a.npz')
    """
    return re.sub(rf"(\.[0-9a-f]{{8}})?\{PARTIAL}$", "", path.name)


def require_absent(path: Path) -> None:
    """Raises `InputError` if writing `path` would replace a file."""
    if path.exists():
        raise InputError(
            f"{path}: already exists. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )


def require_room(folder: Path) -> None:
    """Raises `InputError` unless a file can be written in `folder`, or where it will be made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"0")
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}.") from error


def _nameless(folder: Path, mode: int) -> BinaryIO:
    try:  # Unlike one from `tempfile`, this can be given a name later.
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    except (AttributeError, OSError):
        return tempfile.TemporaryFile(dir=folder)


def _name(stream: BinaryIO, path: Path, mode: int) -> None:
    """Links a nameless file into its folder or, where the system cannot, copies it there."""
    stream.flush()
    os.fsync(descriptor := stream.fileno())
    try:  # Only with a `src_dir_fd` does Python follow the link in /proc.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
    except (NotImplementedError, OSError):
        stream.seek(0)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy:
            shutil.copyfileobj(stream, copy)
            copy.flush()
            os.fsync(copy.fileno())
