import json

import openpyxl
import pandas as pd
import pytest

from keras_capsmlc.data import Corpus, ReadOptions, read_records
from keras_capsmlc.data.in_memory import as_texts
from keras_capsmlc.errors import InputError

PROSE = "The heron waits in the shallows until a fish comes by"


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def sheet(tmp_path):
    def sheet(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "a.xlsx")
        return [list(record.labels) for record in read_records(tmp_path / "a.xlsx")]

    return sheet


@pytest.mark.parametrize("labelled", [True, False])
def test_the_columns_are_told_once_before_the_first_record(write, labelled):
    path = write("a.csv", "ID,Title,Body,Year,Tags\n1,x,y,1999,a|b\n2,z,w,2001,a\n")
    told = []
    records = read_records(path, labelled=labelled, on_read=told.append)
    next(records)
    labels, ignored = (["Tags"], ["Year"]) if labelled else ([], ["Year", "Tags"])
    expected = {"text": ["Title", "Body"], "labels": labels, "id": "ID", "ignored": ignored}
    assert [reading.columns for reading in told] == [expected]
    list(records)
    assert len(told) == 1
    assert all(repr(name) in str(told[0]) for name in ("ID", "Title", "Body", "Year", "Tags"))


def test_a_file_with_no_columns_tells_its_layout(write):
    told = []
    corpus = Corpus(write("a.txt", "__label__a x\n"), on_read=told.append)
    assert corpus.columns is None
    assert "fastText" in str(*told)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Nr,Kopf,Fach,text,labels\n7,x,a|b,y,c\n", {"label_column": "Fach"}),
        ("Nr,Kopf,Fach,Art,labels\n7,x,a,b,c\n", {"label_column": "Fach,Art"}),
        ("Nr,Kopf,Fach,Art,labels\n7,x,a,b,c\n", {"label_column": "Fach > Art"}),
        ("Nr,Kopf,a,b,checked\n7,x,1,1,1\n", {"indicator_columns": ("a", "b")}),
    ],
)
def test_remembered_columns_do_what_the_flags_did(write, content, options):
    flags = ReadOptions(text_columns="Kopf", id_column="Nr", **options)
    first = Corpus(write("a.csv", content), flags)
    columns = json.loads(json.dumps(first.columns))
    later = Corpus(write("b.txt", "March\n" + content.replace("Kopf", "KOPF")), columns=columns)
    (record,) = later.records("train")
    assert (record.text, record.labels, record.id) == ("x", ("a", "b"), "7")
    assert later.hierarchy() == first.hierarchy()


def test_flags_come_before_remembered_columns_and_usual_names_after(write):
    def text(content, **options):
        columns = {"text": ["Kopf", "Rumpf"], "labels": ["Fach"], "id": None, "ignored": []}
        (record,) = read_records(write("a.csv", content), ReadOptions(**options), False, columns)
        return record.text

    assert text("Rumpf,Kopf,text\ny,x,z\n") == "x\ny"
    assert text("Rumpf,Kopf,text\ny,x,z\n", text_columns="text") == "z"
    assert text("id,text\n1,z\n") == "z"
    with pytest.raises(InputError, match="no 'Kopf', which the model .*--text_columns='Rumpf'"):
        text("Rumpf,Jahr\ny,1\n")
    assert text("Rumpf,Jahr\ny,1\n", text_columns="Rumpf") == "y"


@pytest.mark.parametrize(
    "header",
    ["name,overview,genres", "Title,Product Description,doc_label", "Summary,Description,Labels"],
)
def test_other_names_for_the_text(read, header):
    ((text, labels),) = read("a.csv", f"{header}\nHeron,{PROSE},a\n")
    assert text.endswith(PROSE) and labels == ["a"]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("name", "cell"),
    [("Notiz", PROSE), ("title", "Grey heron"), ("备注", "苍鹭站在浅水里一直等到有鱼游过来")],
)
def test_ignored_prose_is_named(read, labelled, name, cell):
    content = f"text,{name},labels\nx,{cell},a\n"
    with pytest.warns(UserWarning, match=f"'{name}' is not read.*--text_columns='text,{name}'"):
        read("a.csv", content, labelled)
    assert read("a.csv", content, labelled, text_columns="text")[0][0] == "x"


def test_ordinary_extra_columns_are_quiet(read):
    rows = [
        f"{n},x,{'ab'[n % 2]},Ann Lee,2024-05-{n:02} 10:00,{'st'[n % 3 > 0]}" for n in range(20)
    ]
    assert len(read("a.csv", "\n".join(["id,text,label,author,date,source", *rows]))) == 20


@pytest.mark.parametrize(
    "header", ["Level 1,Level 2", "category,sub_category", "Main genre,Genre", "l1,l2", "cat1,cat2"]
)
def test_level_columns_make_a_hierarchy(write, header):
    corpus = Corpus(write("a.csv", f'text,{header}\nx,birds,"owls, large"\ny,birds,\nz,fish,eels'))
    labels = [record.labels for record in corpus.records("train")]
    assert labels == [("birds", "owls, large"), ("birds",), ("fish", "eels")]
    assert corpus.hierarchy().edges == (("birds", "owls, large"), ("fish", "eels"))


def test_numbered_categories_that_share_labels_are_no_levels(write):
    assert Corpus(write("a.csv", "text,cat1,cat2\nx,a,b\ny,b,c\nz,c,\n")).hierarchy() is None


@pytest.mark.parametrize("name", ["tags", "subcategory"])
def test_a_second_column_of_labels_is_named(read, name):
    content = f"text,labels,{name}\n" + "x,birds,owl\nx,birds,tit\nx,fish,eel\n" * 3
    with pytest.warns(UserWarning, match=f"'{name}' may hold labels too.*--label_column"):
        read("a.csv", content)
    assert read("a.csv", content, label_column=f"labels,{name}")[0][1] == ["birds", "owl"]


def test_a_column_with_other_marks_is_refused(read):
    content = "text,a,b,c\nx,1,0,ja\ny,0,1,nein\n"
    with pytest.raises(InputError, match="'c' may hold labels.*--indicator_columns"):
        read("a.csv", content)
    assert read("a.csv", content, indicator_columns=("a", "b")) == [("x", ["a"]), ("y", ["b"])]


def test_a_rival_of_labels_that_are_only_guessed_is_refused(read):
    with pytest.raises(InputError, match="'keywords' may hold labels.*--label_column"):
        read("a.csv", "text,genre,keywords\nx,a,b\n")


def test_a_title_is_not_read_in_place_of_its_text(read):
    content = f"title,Notiz,labels\nHeron,{PROSE},a\n"
    with pytest.raises(InputError, match="'Notiz' is not read.*--text_columns='title,Notiz'"):
        read("a.csv", content)
    assert read("a.csv", content, text_columns="title") == [("Heron", ["a"])]
    with pytest.raises(InputError, match="Not read: 'Notiz'"):
        as_texts(pd.DataFrame({"title": ["Heron"], "Notiz": [PROSE]}))


def test_a_vector_beside_indicators_asks_for_them(read):
    content = jsonl({"text": "x", "a": 0, "b": 1, "label": [0, 1]})
    with pytest.raises(InputError, match="vector.*--indicator_columns"):
        read("a.jsonl", content)
    assert read("a.jsonl", content, indicator_columns=("a", "b")) == [("x", ["b"])]


def test_labels_that_run_past_the_header_are_read(sheet):
    assert sheet(["text", "tags"], ["x", "a", "b", "c"], ["y", "b"]) == [["a", "b", "c"], ["b"]]


def test_other_cells_past_the_header_are_refused(sheet):
    with pytest.raises(InputError, match=r"'\(column D\)' have no header.*--label_column"):
        sheet(["text", "tags"], ["x", "a", None, "check"], ["y", "b"])
    with pytest.raises(InputError, match=r"row 302: the cells in '\(column C\)'"):
        sheet(["text", "tags"], *[["x", "a"]] * 300, ["y", "b", "late"])


def test_a_second_header_is_passed_over_or_refused(read):
    assert read("a.csv", "text,tag\nx,a\nText,Tag\ny,b\n") == [("x", ["a"]), ("y", ["b"])]
    for second in ("body,topic", "tag,text"):
        with pytest.raises(InputError, match="line 3: a second header"):
            read("a.csv", f"text,tag\nx,a\n{second}\ny,b\n")


def test_rows_between_stray_quotation_marks(read):
    content = 'text\ttag\n"Look\ta\nat this\tb\n12"\tc\n'
    with pytest.raises(InputError, match="lines 2 to 4.*--quoting=none"):
        read("a.tsv", content)
    with pytest.raises(InputError, match="lines 2 to 4.*--quoting=none"):
        read("a.csv", content.replace("\t", ","))
    assert len(read("a.tsv", content, quoting="none")) == 3
    assert len(read("a.tsv", content, quoting="standard")) == 1
    assert read("a.csv", 'text,tag\n"Dear Jo, hi\nbye",a\n') == [("Dear Jo, hi\nbye", ["a"])]


def test_an_earlier_quoted_line_break_does_not_excuse_stray_quotation_marks(read):
    with pytest.raises(InputError, match="lines 4 to 5"):
        read("a.csv", 'text,tag\n"Title\nabstract",a\n"Nails,b\nof 9",c\n')


@pytest.mark.parametrize("blank", [1, 250])
@pytest.mark.parametrize(("key", "options"), [("tags", {}), ("Fach", {"label_column": "Fach"})])
def test_records_may_omit_the_label_key(read, blank, key, options):
    content = jsonl(*[{"text": "x"}] * blank, {"text": "y", key: ["a"]}, {"text": "z"})
    assert read("a.jsonl", content, **options) == [("x", [])] * blank + [("y", ["a"]), ("z", [])]


@pytest.mark.parametrize("examples", [["good day", "hi"], ["早上好朋友们", "你好"]])
def test_a_text_that_is_a_list_of_phrases_needs_a_flag(read, examples):
    records = [{"tag": "a", "patterns": examples}, {"tag": "b", "patterns": ["bye"]}]
    content = json.dumps({"intents": records})
    for options in ({}, {"text_columns": "patterns"}):
        with pytest.raises(InputError, match="text_lists=join.*each --text_columns='patterns'"):
            read("a.json", content, **options)
    each = read("a.json", content, text_lists="each", text_columns="patterns")
    assert each == [(examples[0], ["a"]), (examples[1], ["a"]), ("bye", ["b"])]
    assert read("a.json", content, text_lists="join")[0] == (" ".join(examples), ["a"])


def test_each_item_of_a_nested_list_is_a_text(read):
    content = jsonl({"tag": "a", "said": [{"text": "good day"}, {"text": "hi"}]})
    found = read("a.jsonl", content * 2, text_lists="each", text_columns="said.text")
    assert found == [("good day", ["a"]), ("hi", ["a"])] * 2


def test_a_list_of_words_is_one_text(read):
    content = jsonl({"text": ["to", "New York", "by", "boat"], "label": "a"})
    assert read("a.jsonl", content) == [("to New York by boat", ["a"])]


def test_a_late_key_for_the_labels_is_refused(read):
    content = jsonl(*[{"text": "x", "labels": ["a"]}] * 250, {"text": "y", "tags": ["b"]})
    with pytest.raises(InputError, match="line 251: 'tags' may hold labels"):
        read("a.jsonl", content)


REVIEWED = pd.DataFrame(
    {
        "Klappentext": ["x", "y", "z"],
        "predicted_labels": ["a|b", "b", ""],
        "predicted_names": PROSE,
        "label_1": "c",
        "score_1": 1,
        "reviewed": ["x", "AB", True],
        "needs_review": ["yes", "no", "no"],
    }
)


TITLED = REVIEWED.rename(columns=lambda name: name.replace("_", " ").title())


@pytest.mark.parametrize(
    "table", [REVIEWED, REVIEWED.assign(tags=""), REVIEWED.assign(stock=1), TITLED]
)
def test_reviewed_predictions_train_as_they_are(read, table):
    options = {"text_columns": "Klappentext"} if "stock" in table else {}
    records = read("a.csv", table.to_csv(index=False), **options)
    assert records == [("x", ["a", "b"]), ("y", ["b"]), ("z", [])]


@pytest.mark.parametrize("table", [REVIEWED.drop(columns="reviewed"), REVIEWED.assign(reviewed="")])
def test_with_no_model_labels_a_correction_is_not_dropped(read, table):
    content = table.to_csv(index=False)
    with pytest.raises(InputError, match="line 2: with no column 'model_labels'.*--trust_unrev"):
        read("a.csv", content)
    assert read("a.csv", content, trust_unreviewed=True)[1] == ("y", ["b"])


def marked(marks):
    cells = {"text": marks, "predicted_labels": "a", "reviewed": marks, "model_labels": "a"}
    return pd.DataFrame(cells).to_csv(index=False)


def test_only_a_yes_or_initials_approve(read):
    taken = ["Yes", "x", "TRUE", "ok", "✓", "👍", "AB", "J.R.R.", "ÅÖ", "AB|CD"]
    others = ["wrong", "TBD", "NO", "DEL", "needs review", "ok?", "no!", "0", "AB|no"]
    with pytest.warns(UserWarning, match="9 of 19 rows are left out"):
        assert [text for text, _ in read("a.csv", marked(taken + others))] == taken


def test_every_unclear_mark_is_refused_with_its_row(read):
    unclear = ["nope", "delete", "DELETE", "👎", "Noah", "ab", "no changes", "2026-03-01"]
    with pytest.raises(InputError, match="neither yes nor no: 8") as refusal:
        read("a.csv", marked(["yes", *unclear]))
    for line, mark in enumerate(unclear, 3):
        assert f"line {line}: {mark!r}" in str(refusal.value)


def test_an_approved_guess_that_differs_from_the_tables_own_labels_is_refused(read):
    table = REVIEWED.assign(labels=["", "d", ""], model_labels=REVIEWED.predicted_labels)
    with pytest.raises(InputError, match="line 3: .*--label_column"):
        read("a.csv", content := table.to_csv(index=False))
    both = read("a.csv", content, label_column="labels,predicted_labels")
    assert [labels for _, labels in both] == [["a", "b"], ["d"], []]
    assert read("a.csv", content, label_column="predicted_labels")[1] == ("y", ["b"])
