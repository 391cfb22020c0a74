import csv
import datetime
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_capsmlc import InputError
from keras_capsmlc.data import LabelList, Sheet, read_records, write_sheet
from keras_capsmlc.data.formulas import guarded, unguarded

SUFFIXES = [".xlsx", ".csv", ".jsonl", ".parquet"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def tag(source, target, guesses=None):
    sheet = Sheet(source)
    guesses = guesses or [["a", "b"]] * len(sheet)
    cells = [{"predicted_labels": each, "score_1": 0.5} for each in guesses]
    added = {"predicted_labels": LabelList, "score_1": float}
    write_sheet(target, sheet, zip(sheet, cells, strict=True), added)
    return target


def written(path, content):
    path.write_text(content, encoding="utf-8")
    return path


def labels_of(path):
    return [list(record.labels) for record in read_records(path)]


def test_a_workbook_keeps_its_values_and_their_formats(tmp_path):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 2, 29)
    book.active.append(["code", "text", "day", "shelf", "share"])
    book.active.append([7, " =1+1 ", day, "007", 0.25, "in the margin"])
    book.active["A2"].number_format, book.active["E2"].number_format = "000", "0%"
    book.save(tmp_path / "in.xlsx")
    with pytest.warns(UserWarning, match="no header"):
        page = openpyxl.load_workbook(tag(tmp_path / "in.xlsx", tmp_path / "out.xlsx")).active
        row = json.loads(tag(tmp_path / "in.xlsx", tmp_path / "out.jsonl").read_text())
    assert [c.value for c in page[2]] == [
        7,
        " =1+1 ",
        day,
        "007",
        0.25,
        "in the margin",
        "a|b",
        0.5,
    ]
    assert (page["A2"].number_format, page["E2"].number_format) == ("000", "0%")
    assert (page.freeze_panes, page.auto_filter.ref) == ("A2", "A1:H2")
    assert (row["code"], row["day"], row["share"]) == ("007", "2024-02-29", 0.25)


def test_a_csv_file_keeps_its_cells_its_repeated_columns_and_its_semicolons(tmp_path):
    source = written(tmp_path / "in.csv", 'id;Part;text;Part\n007; x;"Größe\n- two";-3\n')
    content = tag(source, tmp_path / "out.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(content.decode("utf-8-sig").splitlines(True), delimiter=";")) == [
        ["id", "Part", "text", "Part", "predicted_labels", "score_1"],
        ["007", " x", "Größe\n- two", "-3", "a|b", "0,5"],
    ]


def test_json_keeps_its_numbers_and_a_late_key(tmp_path):
    lines = ['{"text": "x", "price": 1.10}'] * 300 + ['{"text": "y", "more": {"n": [1]}}']
    source = written(tmp_path / "in.jsonl", "\n".join(lines))
    found = tag(source, tmp_path / "out.jsonl").read_text().splitlines()
    assert all(new.startswith(old[:-1]) for old, new in zip(lines, found, strict=True))
    table = pd.read_parquet(tag(source, tmp_path / "out.parquet"))
    assert (table["price"][0], table["more"][300]) == (1.1, '{"n": [1]}')


def test_parquet_keeps_its_types(tmp_path):
    day, size = [datetime.date(2024, 1, 2)], pa.array([2.0], pa.float32())
    table = pa.table({"text": ["x"], "day": day, "size": size, "parts": [[{"n": 1}]]})
    pq.write_table(table, tmp_path / "in.parquet")
    found = pq.read_table(tag(tmp_path / "in.parquet", tmp_path / "out.parquet"))
    assert found.select(table.column_names).equals(pq.read_table(tmp_path / "in.parquet"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_odd_texts_and_labels_are_read_back(tmp_path, suffix):
    texts = ["=SUM(A1)", "#N/A", "a\x0bb _x0041_", "x;=cmd|y", "@you"]
    guesses = [["Mind, Body"], ["C#"], ["a|b"], ["-x"], []]
    source = written(tmp_path / "in.jsonl", "\n".join(json.dumps({"text": t}) for t in texts))
    target = tag(source, tmp_path / f"out{suffix}", guesses)
    assert [record.text for record in read_records(target)] == texts
    assert labels_of(target) == guesses
    if suffix == ".xlsx":
        assert {cell.data_type for cell in openpyxl.load_workbook(target).active["A"]} == {"s"}
    if suffix == ".csv":
        assert "\n'=SUM(A1)," in target.read_text() and "x;'=cmd" in target.read_text()


@given(st.text("'=-;( a1\n", max_size=8))
def test_the_guard_against_formulas_can_be_undone(cell):
    assert unguarded(guarded(cell)) == cell
    assert not guarded(cell).lstrip().startswith("=")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,tags\nx,b\ny,\n", [["b"], ["a", "b"]]),
        ("text,Fach\nx,b\ny,\n", [["b"], ["a", "b"]]),
        ("text,our topics\nx,c\ny,\n", [["c"], ["a", "b"]]),
        ("text,a,b\nx,0,1\ny,,\nz,0,0\n", [["b"], ["a", "b"], []]),
        ("__label__b x\n__label__c y\n", [["b"], ["c"]]),
    ],
)
def test_guesses_never_replace_a_files_own_labels(tmp_path, content, expected):
    target = tag(written(tmp_path / "in.txt", content), tmp_path / "out.xlsx")
    with pytest.warns(UserWarning, match="only where that is empty"):
        assert labels_of(target) == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tagging_again_keeps_the_corrections_and_the_users_own_columns(tmp_path, suffix):
    once = tag(written(tmp_path / "in.csv", "text,score_1\nx,mine\n"), tmp_path / f"1{suffix}")
    with pytest.warns(UserWarning, match="kept as 'previous_labels'"):
        twice = tag(once, tmp_path / f"2{suffix}", [["c"]])
    header = ["text", "score_1", "previous_labels", "predicted_labels", "predicted_score_1"]
    [row] = sheet = Sheet(twice)
    assert sheet.header == header
    assert row.cells["score_1"] == "mine" and row.cells["previous_labels"] in ("a|b", ["a", "b"])
    assert labels_of(twice) == [["c"]]


def test_a_refused_write_leaves_every_file_as_it_was(tmp_path):
    source = written(tmp_path / "in.csv", "text\n" + "x" * 40_000)
    (tmp_path / "link.csv").symlink_to(source)
    old = written(tmp_path / "old.xlsx", "old")
    causes = {"link.csv": "never replaced", "a.txt": "ends in", "old.xlsx": "row 2.*32,767"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            tag(source, tmp_path / name)
    assert old.read_text() == "old" and len(list(tmp_path.iterdir())) == 3
