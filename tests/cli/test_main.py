import io
import os
import sys

from keras_capsmlc import __version__
from keras_capsmlc.cli.main import main


def test_a_reader_that_has_gone_is_no_error_though_the_output_was_buffered(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    # Closing the stream flushes it, as Python does at exit.
    with io.TextIOWrapper(io.BufferedWriter(io.FileIO(writer, "w"))) as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert main(["models"]) == 0
    assert capsys.readouterr().err == ""


def test_a_flag_given_twice_is_refused_unless_it_takes_several(capsmlc, corpus_folder):
    status, out, err = capsmlc("evaluate", "--model=a", "--model=b", f"--data={corpus_folder}")
    assert (status, out) == (1, "") and "--model takes one value" in err
    files = (f"--data={corpus_folder / name}.jsonl" for name in ("validation", "test"))
    assert '"texts": 120' in capsmlc("inspect", *files, "--json")[1]


def test_the_version(capsmlc):
    assert capsmlc("--version")[:2] == (0, f"capsmlc {__version__}\n")
