import csv
import io
import json

import numpy as np
import pytest

from keras_capsmlc.data import OUTPUT_FORMATS, Record, write_predictions
from keras_capsmlc.errors import InputError


def written(format, *rows):
    stream = io.StringIO()
    write_predictions(iter(rows), stream, format)
    return stream.getvalue()


def test_jsonl():
    rows = [(Record("x", id=0), ["a\u2028"], {"b": np.float32(0.1), "a\u2028": 0.9})]
    first, second = map(json.loads, written("jsonl", *rows, (Record(""), [], {})).splitlines())
    assert first["id"] == 0 and first["labels"] == ["a\u2028"]
    assert list(first["scores"].items()) == [("a\u2028", 0.9), ("b", 0.1)]
    assert second == {"labels": [], "scores": {}}


def test_csv():
    text = written("csv", (Record("x, y", id=-3), ["a", "b"], {"a": 0.9}))
    assert text == 'id,text,labels,scores\n-3,"x, y",a|b,a:0.9000\n'


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+A1", "@A1", "\t=1", " =1", "x;=1", "x\r=1"])
def test_csv_holds_no_formula(cell, separator):
    text = written("csv", (Record(cell, id=cell), [cell], {cell: 1.0}))
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_the_table_marks_choices_and_passes_no_control_codes():
    text = written(
        "table", (Record("a\x1b[2J\nb", id="\x07"), ["c\x9b", "p"], {"c\x9b": 1, "d": 0})
    )
    assert text == "[�] a�[2J b\n  * 1.000  c�\n    0.000  d\n  *        p\n"


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_each_row_is_written_before_the_next_is_asked_for(format):
    stream = io.StringIO()

    def rows():
        yield Record("x"), ["first"], {"first": 1.0}
        assert "first" in stream.getvalue()

    write_predictions(rows(), stream, format)


def test_an_unknown_format():
    with pytest.raises(InputError, match="--format='xml'"):
        written("xml")


def test_csv_passes_no_control_codes():
    text = written("csv", (Record("a\x1b[2J\n\tb", id="\x07"), ["c\x9b"], {"c\x9b": 1}))
    assert text.partition("\n")[2] == '�,"a�[2J\n\tb",c�,c�:1.0000\n'
