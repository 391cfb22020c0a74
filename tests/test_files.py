import errno
import io
import os
import stat
import sys
import tempfile
from unittest.mock import Mock

import pytest

from keras_capsmlc import InputError
from keras_capsmlc.data import Sheet, write_sheet
from keras_capsmlc.files import replacing


@pytest.fixture(params=["linked", "copied"], autouse=True)
def system(request, monkeypatch):
    if request.param == "copied":
        monkeypatch.setattr(os, "link", Mock(side_effect=OSError))


def test_two_writers_of_one_file_leave_one_whole_result(tmp_path):
    with replacing(tmp_path / "a") as first:
        first.write(b"the first")
        first.flush()
        with replacing(tmp_path / "a") as second:
            second.write(b"second")
        first.write(b" one")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the first one"]


def test_a_file_that_appears_meanwhile_is_not_replaced_unasked(tmp_path):
    with pytest.raises(InputError, match="--overwrite"), replacing(tmp_path / "a", False):
        (tmp_path / "a").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes.")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "a").write_text("old")
    path.chmod(mode)
    with replacing(path) as stream:
        stream.write(b"new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError) as caught, replacing(tmp_path / "a"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "a") and not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="There, a file has a name until it is closed.")
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_no_file_with_a_name_holds_texts_while_they_are_written(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a secret\n" * 300)))
    sheet, seen = Sheet("-"), []

    def rows():
        yield from ((row, {}) for row in sheet)
        seen.append(list(tmp_path.iterdir()))

    write_sheet(tmp_path / f"out.{suffix}", sheet, rows(), {})
    assert seen == [[]] and len(Sheet(tmp_path / f"out.{suffix}")) == 300
