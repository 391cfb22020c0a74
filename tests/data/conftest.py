import io
import sys
import warnings

import pytest

from keras_capsmlc.data import ReadOptions, read_records


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, and returns the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Writes a file and returns its `(text, labels)` pairs."""

    def read(name, content, labelled=True, **options):
        records = read_records(write(name, content), ReadOptions(**options), labelled)
        return [(record.text, list(record.labels)) for record in records]

    return read


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def stdin(monkeypatch):
    """Makes standard input a pipe that holds `content`, and returns the pipe."""

    def stdin(content):
        pipe = Pipe(content.encode() if isinstance(content, str) else content)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        return pipe

    return stdin


@pytest.fixture(autouse=True)
def quiet():
    """A clean file stays quiet, so a warning that a test does not expect fails it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=UserWarning)
        yield
