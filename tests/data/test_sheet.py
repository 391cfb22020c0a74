import csv
import datetime
import io
import json
import re
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_capsmlc import InputError
from keras_capsmlc.data import LabelList, ReadOptions, Sheet, read_records, write_sheet
from keras_capsmlc.data.columns.own_columns import guarded, unguarded

SUFFIXES = [".xlsx", ".csv", ".jsonl", ".parquet"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


TRUSTING = ReadOptions(trust_unreviewed=True)


def tag(source, target, guesses=None, overwrite=False):
    sheet = Sheet(source)
    guesses = guesses or [["a", "b"]] * len(sheet)
    cells = [{"predicted_labels": each, "score_1": 0.5} for each in guesses]
    added = {"predicted_labels": LabelList, "score_1": float}
    write_sheet(target, sheet, zip(sheet, cells, strict=True), added, overwrite)
    return target


def written(path, content):
    path.write_text(content, encoding="utf-8")
    return path


def labels_of(path):
    return [list(record.labels) for record in read_records(path, TRUSTING)]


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
    assert page.auto_filter.ref == "A1:H2"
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
    assert [record.text for record in read_records(target, TRUSTING)] == texts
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
    sheet, target = Sheet(written(tmp_path / "in.txt", content)), tmp_path / "out.xlsx"
    cells = dict.fromkeys(["predicted_labels", "model_labels"], ["a", "b"])
    write_sheet(target, sheet, ((row, cells) for row in sheet), dict.fromkeys(cells, LabelList))
    assert labels_of(target) == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_own_columns_are_kept(tmp_path, suffix):
    content = "text,name_1,score_1,score_2024\nx,mine,1,too\n"
    [row] = Sheet(tag(written(tmp_path / "in.csv", content), tmp_path / f"2{suffix}", [["c"]]))
    assert [*row.cells.values()][:4] == ["x", "mine", "1", "too"]
    assert [*row.cells][4:] == ["predicted_labels", "predicted_score_1"]


def test_predictions_that_may_hold_corrections_are_not_replaced(tmp_path):
    with pytest.raises(InputError, match="no column 'model_labels'.*Rename"):
        tag(written(tmp_path / "in.csv", "text,predicted_labels\nx,a\n"), tmp_path / "out.csv")


def test_a_new_column_gives_way_to_the_users_own_of_the_same_name(tmp_path):
    [row] = Sheet(tag(written(tmp_path / "in.csv", "text,score_1\nx,mine\n"), tmp_path / "o.csv"))
    assert (row.cells["score_1"], row.cells["predicted_score_1"]) == ("mine", "0.5")


def test_a_refused_write_leaves_every_file_as_it_was(tmp_path):
    source = written(tmp_path / "in.csv", "text\nx")
    (tmp_path / "link.csv").symlink_to(source)
    old = written(tmp_path / "old.xlsx", "old")
    for name, cause in {"link.csv": "never replaced", "a.txt": "ends in"}.items():
        with pytest.raises(InputError, match=cause):
            tag(source, tmp_path / name, overwrite=True)
    with pytest.raises(InputError, match="--overwrite"):
        tag(source, old)
    assert old.read_text() == "old" and len(list(tmp_path.iterdir())) == 3
    assert labels_of(tag(source, old, overwrite=True)) == [["a", "b"]]


def test_a_text_too_long_for_a_cell_is_cut_and_never_learned_from(tmp_path):
    source = written(tmp_path / "in.csv", "text\n" + "😀 long " * 5000 + "\nshort")
    with pytest.warns(UserWarning, match="cells cut at 32,767 characters: 1"):
        target = tag(source, tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(target).active["A2"].value
    assert len(cell.encode("utf-16-le")) // 2 in (32_766, 32_767) and "cut to fit" in cell[-40:]
    with pytest.warns(UserWarning, match="row 2: 1 of 2 rows are left out.*cut"):
        assert [record.text for record in read_records(target, TRUSTING)] == ["short"]


def test_a_new_workbook_keeps_dates_numbers_and_truth_values(tmp_path):
    row = {"text": "x", "at": datetime.datetime(2024, 2, 29, 8, 30), "n": 7, "on": True}
    pd.DataFrame([row | {"big": 2**60}]).to_parquet(tmp_path / "in.parquet")
    page = openpyxl.load_workbook(tag(tmp_path / "in.parquet", tmp_path / "out.xlsx")).active
    assert [cell.value for cell in page[2]] == [*row.values(), str(2**60), "a|b", 0.5]
    assert (page.freeze_panes, page["F2"].number_format, page["A1"].font.b) == ("A2", "@", True)


def test_pandas_gets_its_index_and_its_types_back(tmp_path):
    table = pd.DataFrame({"text": ["x", "y"], "n": pd.array([2**60 + 1, None], "Int64")})
    table.set_index(pd.Index(["p", "q"], name="key")).to_parquet(source := tmp_path / "in.parquet")
    found = pd.read_parquet(tag(source, tmp_path / "out.parquet"))
    pd.testing.assert_frame_equal(found[["text", "n"]], pd.read_parquet(source))


@pytest.fixture
def decorated(tmp_path):
    """A workbook with a title, notes, links, fills, a hidden row, and a formula with its value."""
    book = openpyxl.Workbook()
    for row in (["Our stock"], [], ["text", "twice"], ["one", "=2*1"], ["two"], ["three"]):
        book.active.append(row)
    book.active["A4"].comment = openpyxl.comments.Comment("check", "me")
    book.active["A5"].hyperlink = "https://example.org/two"
    book.active["A6"].fill = openpyxl.styles.PatternFill("solid", "FFFF0000")
    book.active.row_dimensions[5].hidden = True
    book.create_sheet("Notes")["B2"] = "keep me"
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path := tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"(?<=</f>)<v ?(/>|></v>)", b"<v>2</v>", old.read(name)))
    return path


def assert_decorated(path, one, two, three):
    book = openpyxl.load_workbook(path)
    page = book.active
    assert (page["A1"].value, book["Notes"]["B2"].value) == ("Our stock", "keep me")
    assert [page.cell(row, 1).value for row in (one, two, three)] == ["one", "two", "three"]
    assert page.cell(one, 1).comment.text == "check"
    assert page.cell(two, 1).hyperlink.target == "https://example.org/two"
    assert [row for row in (4, 5, 6) if page.row_dimensions[row].hidden] == [two]
    assert page.cell(three, 1).fill.fgColor.rgb == "FFFF0000"
    assert openpyxl.load_workbook(path, data_only=True).active.cell(one, 2).value == 2
    return page


def test_a_workbook_comes_back_whole(decorated, tmp_path):
    page = assert_decorated(tag(decorated, tmp_path / "out.xlsx", [["a"], ["b"], ["c"]]), 4, 5, 6)
    assert [cell.value for cell in page["C"][2:]] == ["predicted_labels", "a", "b", "c"]
    assert page["B4"].value == "=2*1"


def test_a_workbooks_rows_take_their_notes_with_them_when_sorted(decorated, tmp_path):
    one, two, three = sheet = Sheet(decorated)
    rows = [(row, {"rank": rank}) for rank, row in enumerate([two, three, one])]
    write_sheet(tmp_path / "out.xlsx", sheet, rows, {"rank": int})
    page = assert_decorated(tmp_path / "out.xlsx", 6, 4, 5)
    assert [cell.value for cell in page["C"][2:]] == ["rank", 0, 1, 2]
    assert (page["B6"].value, page["B4"].value) == ("=2*1", None)


def test_formulas_go_with_their_rows_unless_they_read_other_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text", "length", "so far", 10])
    for row, text in enumerate(["a", "bb", "ccc"], 2):
        book.active.append([text, f'=LEN(A{row})*$D$1&"A2"&Notes!A2', f"=SUM(B$2:B{row})"])
    book.create_sheet("Notes")["A1"] = "=COUNTA(Sheet!A:A)"
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path := tmp_path / "in.xlsx", "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"(?<=</f>)<v ?(/>|></v>)", b"<v>7</v>", old.read(name))
            # Excel writes a filled-down formula only once.
            xml = xml.replace(b"<f>LEN(A2)", b'<f t="shared" ref="B2:B4" si="0">LEN(A2)')
            new.writestr(name, re.sub(rb"<f>LEN.*?</f>", b'<f t="shared" si="0"/>', xml))
    _, two, three = sheet = Sheet(path)
    write_sheet(tmp_path / "out.xlsx", sheet, [(three, {}), (two, {})], {"rank": int})
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [row[:3] for row in book.active.values][1:] == [
        ("ccc", '=LEN(A2)*$D$1&"A2"&Notes!A4', 7),
        ("bb", '=LEN(A3)*$D$1&"A2"&Notes!A3', 7),
    ]
    assert book["Notes"]["A1"].value == "=COUNTA(Sheet!A:A)"
