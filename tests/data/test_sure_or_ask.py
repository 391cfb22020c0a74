"""A file is read as it states, or refused with the flag that settles it."""

import datetime
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rdflib
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keras_capsmlc import InputError
from keras_capsmlc.data import Corpus, Sheet, limits, read_hierarchy, read_labels, write_sheet
from keras_capsmlc.data.in_memory import as_texts


def workbook(*rows, swap=(b"", b"")):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(*swap))
    return changed.getvalue()


def parquet(features=None, **columns):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    pq.write_table(pa.table(columns, metadata=metadata), stream := io.BytesIO())
    return stream.getvalue()


def lines(*records):
    return "\n".join(map(json.dumps, records))


HEADER = ["text", "labels"]
CLASSES = {"_type": "ClassLabel", "names": ["a", "b, c"]}
TASK = {"data": {"text": "x"}, "annotations": [{"result": [{"value": {"choices": [["a", "b"]]}}]}]}
STATED = {
    "tabs.tsv": ("x\t<urn:a>\t<news:b>\n", ["urn:a", "news:b"]),
    "metadata.jsonl": (lines({"metadata": {"title": "x"}, "subjects": [{"uri": "a"}]}), ["a"]),
    "wrapped.json": (lines({"all": {"examples": [{"text": "x", "intent": "a"}]}}), ["a"]),
    "choices.json": (lines([TASK]), ["a", "b"]),
    "escapes.xlsx": (workbook(HEADER, ["_x0078_", "_x0031_0|_xD83D__xDE00_"]), ["10", "😀"]),
    "class.parquet": (parquet({"label": CLASSES}, text=["x"], label=[1]), ["b, c"]),
    "none.parquet": (parquet({"label": CLASSES}, text=["x"], label=[-1]), []),
    "classes.parquet": (
        parquet({"labels": {"feature": CLASSES}}, text=["x"], labels=[[0, 1]]),
        ["a", "b, c"],
    ),
    "types.parquet": (parquet(text=[b"x"], label=pa.array([1.1], pa.float32())), ["1.1"]),
}


@pytest.mark.parametrize("name", STATED)
def test_what_a_file_states_is_read(read, name):
    assert read(name, STATED[name][0]) == [("x", STATED[name][1])]


@pytest.mark.parametrize(
    ("name", "content", "flag", "options"),
    [
        ("a.csv", "a|b,x\n", "--columns=labels,text", {"columns": "labels,text"}),
        ("a.xlsx", workbook(["x", "a|b"]), "--columns", {"columns": "text,labels"}),
        (
            "a.jsonl",
            lines({"item": {"words": "x"}, "notes": [{"shown": "a"}, {"shown": "b"}]}),
            "'item.words', 'notes.shown'",
            {"text_columns": "item.words", "label_column": "notes.shown"},
        ),
    ],
    ids=["csv", "xlsx", "nested"],
)
def test_a_refusal_names_what_settles_it(read, name, content, flag, options):
    with pytest.raises(InputError, match=flag):
        read(name, content)
    assert read(name, content, **options) == [("x", ["a", "b"])]


STRICT = b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
REFUSED = {
    "date.xlsx": (workbook(HEADER, ["x", datetime.date(2024, 5, 24)]), "row 2: 'labels' .* date"),
    "formula.xlsx": (workbook(HEADER, ["=A1", "a"]), "row 2: 'text' .* formula"),
    "strict.xlsx": (workbook(HEADER, swap=STRICT), "Strict"),
    "far.xlsx": (workbook(HEADER, ["x", "a"], swap=(b'r="2"', b'r="2000000000"')), "blank lines"),
    "a.yml": ("nlu:\n- intent: a\n", "YAML"),
    "value.json.gz": (gzip.compress(b'[{"text": "' + b"x" * 999_000), "times its own size"),
    "empty.jsonl": ('{"text": "", "labels": []}\n' * 200, "empty records"),
    "blank.csv": ("text,labels\n" + ",\n" * 200, "blank lines"),
    "same.parquet": (
        parquet(text=pa.array(["x" * 9999] * 999), label=["a"] * 999),
        "times its own size",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_right_is_refused(read, monkeypatch, name):
    for size in ("ALWAYS_UNPACKED", "ALWAYS_UNPACKED_PARQUET"):
        monkeypatch.setattr(limits, size, 100)
    for limit in (limits.BLANKS, limits.EMPTY_RECORDS):
        monkeypatch.setattr(limit, "most", 100)
    with pytest.raises(InputError, match=f"{name}.*{REFUSED[name][1]}"):
        read(name, REFUSED[name][0])


def test_a_vocabularys_code_that_became_a_date_is_refused(write):
    with pytest.raises(InputError, match="row 2: column A holds a date"):
        read_labels(
            write("a.xlsx", workbook(["code", "name"], [datetime.date(2024, 1, 2), "Owls"]))
        )


def test_a_date_that_python_cannot_hold_is_written_back(write, tmp_path):
    days = pa.array([-800_000, None], pa.date32())
    sheet = Sheet(write("a.parquet", parquet(text=["x", "y"], day=days)))
    write_sheet(tmp_path / "b.parquet", sheet, ((row, {}) for row in sheet), {})
    assert pq.read_table(tmp_path / "b.parquet")["day"].chunk(0).equals(days)


def test_an_empty_shard_is_passed_over(write, tmp_path):
    write("part-0.parquet", parquet(text=pa.array([], pa.string())))
    write("part-1.parquet", parquet(text=["x"], label=["a"]))
    assert [record.text for record in Corpus(tmp_path).records("train")] == ["x"]


def test_each_annotators_copy_of_the_texts_is_read_once(write, tmp_path):
    for name, labels in {"ann": [["a"], []], "bob": [[], ["b"]]}.items():
        records = ({"id": n, "text": f"x{n}", "label": each} for n, each in enumerate(labels))
        write(f"{name}.jsonl", lines(*records))
    with pytest.warns(UserWarning, match="2 of 4 rows are left out.*annotators"):
        assert [record.labels for record in Corpus(tmp_path).records("train")] == [("a",), ("b",)]


def test_a_text_gets_the_labels_that_most_annotators_gave_it(read):
    content = "text,rater_id,label\nx,1,a|c\nx,2,c|a\nx,3,b\nz,1,a\nz,1,a\n"
    expected = [("x", ["a", "c"]), ("z", ["a"]), ("z", ["a"])]
    with pytest.warns(UserWarning, match="2 of 5 rows are left out"):
        assert read("a.csv", content) == expected
    with pytest.raises(InputError, match="line 7: .*tied.*--skip_disputed"):
        read("a.csv", tied := content + "y,1,a\ny,2,c\n")
    with pytest.warns(UserWarning, match="4 of 7 rows are left out"):
        assert read("a.csv", tied, skip_disputed=True) == expected


def test_a_row_for_each_label_needs_a_flag(read):
    content = "id,text,label\n" + "".join(f"1,The heron waits in the shallows,{x}\n" for x in "ab")
    with pytest.raises(InputError, match="several rows.*--label_column='label'"):
        read("a.csv", content)
    assert len(read("a.csv", content, label_column="label")) == 2


@pytest.mark.parametrize("name", ["model_label", "label.suggestion", "label_source"])
def test_a_column_that_is_only_about_labels_is_not_taken_for_them(read, name):
    with pytest.raises(InputError, match="no label column"):
        read("a.csv", f"text,gold,{name}\nx,a,b\n")


def test_the_names_beside_numbered_labels_are_pointed_out(read):
    with pytest.warns(UserWarning, match="'label_text' may hold labels"):
        read("a.csv", "text,label,label_text\nx,7,owls\n")


def test_label_studios_open_tasks_are_left_out(read):
    with pytest.warns(UserWarning, match="1 of 2 rows are left out"):
        assert read("a.csv", "annotation_id,annotator,text,label\n1,1,x,a\n,,y,\n") == [
            ("x", ["a"])
        ]


def test_a_data_frames_other_columns_stay_out_of_the_text():
    frame = pd.DataFrame({"id": [7], "title": ["A"], "abstract": ["b"], "labels": ["secret"]})
    with pytest.warns(UserWarning, match="Not read: 'id', 'labels'"):
        assert as_texts(frame) == ["A b"]
    assert as_texts(pd.DataFrame({"q": ["A", None], "r": ["b", "c"]})) == ["A b", "c"]
    for wrong in (pd.DataFrame({"q": ["A"], "n": [1]}), {"text": ["A"]}):
        with pytest.raises(InputError, match="Expected"):
            as_texts(wrong)


WORD = st.text("abzÄß7é語", min_size=1, max_size=6)
TEXT = st.lists(WORD | st.sampled_from([*",;\"|'\t\n<", "=1", "NA"]), max_size=6).map(" ".join)
LABELS = st.lists(WORD | st.sampled_from(["007", "1.10", "C++", "a b"]), max_size=3, unique=True)


def table(rows):
    return pd.DataFrame([(text, "|".join(labels)) for text, labels in rows], columns=HEADER)


def plain(rows, line):
    return "".join(line(text, labels) + "\n" for text, labels in rows)


def book(text, labels):
    return f"<book><body>{text}</body>" + "".join(f"<d0>{x}</d0>" for x in labels) + "</book>"


WRITERS = {
    "a.csv": lambda rows: table(rows).to_csv(index=False),
    "semicolons.csv": lambda rows: table(rows).to_csv(sep=";", lineterminator="\r\n"),
    "a.tsv": lambda rows: table(rows).to_csv(sep="\t", index=False),
    "a.json": lambda rows: pd.DataFrame(rows, columns=HEADER).to_json(),
    "a.jsonl": lambda rows: plain(rows, lambda t, x: json.dumps({"text": t, "labels": x})),
    "a.parquet": lambda rows: pd.DataFrame(rows, columns=HEADER).to_parquet(),
    "a.xlsx": lambda rows: workbook(HEADER, *table(rows).to_numpy().tolist()),
    "fasttext.txt": lambda rows: plain(rows, lambda t, x: "".join(f"__label__{y} " for y in x) + t),
    "annif.tsv": lambda rows: plain(rows, lambda t, x: f"{t}\t" + " ".join(f"<{y}>" for y in x)),
    "libmultilabel.txt": lambda rows: plain(rows, lambda t, x: f"1\t{' '.join(x)}\t{t}"),
    "blurbs.txt": lambda rows: plain(rows, book),
    "a.csv.gz": lambda rows: gzip.compress(table(rows).to_csv().encode()),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(TEXT, LABELS), max_size=5))
def test_random_corpora_are_read_back(read, name, drawn):
    first = ("", ["p", "q"])
    rows = [(f"Text {n}, at length, {t} ends", x) for n, (t, x) in enumerate([first, *drawn])]
    if name.startswith(("fasttext", "annif", "lib", "blurbs")):  # A line has no room for these.
        prefix = "urn:" * name.startswith("annif")
        rows = [(" ".join(t.split()), [prefix + y.replace(" ", "_") for y in x]) for t, x in rows]
    assert read(name, WRITERS[name](rows), quoting="standard") == rows
    texts = [" ".join(text.split()) for text, _ in rows]
    assert [text for text, _ in read("lines.txt", "\n".join(texts), False)] == texts


def thesaurus(frame, syntax):
    graph = rdflib.Graph()
    for code, name, parent in frame.to_numpy():
        graph.add((concept := rdflib.URIRef(code), rdflib.RDF.type, rdflib.SKOS.Concept))
        graph.add((concept, rdflib.SKOS.prefLabel, rdflib.Literal(name)))
        if parent:
            graph.add((concept, rdflib.SKOS.broader, rdflib.URIRef(parent)))
    return graph.serialize(format=syntax)


VOCABULARIES = {
    "a.csv": lambda frame: frame.to_csv(index=False),
    "a.tsv": lambda frame: frame.to_csv(sep="\t"),
    "a.json": lambda frame: frame.to_json(orient="records"),
    "a.parquet": lambda frame: frame.to_parquet(),
    "a.xlsx": lambda frame: workbook([*frame], *frame.to_numpy().tolist()),
    "a.ttl": lambda frame: thesaurus(frame, "turtle"),
    "a.nt": lambda frame: thesaurus(frame, "nt"),
    "a.rdf": lambda frame: thesaurus(frame, "xml"),
    "a.jsonld": lambda frame: thesaurus(frame, "json-ld"),
}


@pytest.mark.parametrize("name", VOCABULARIES)
@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(TEXT, st.integers(0, 9)), min_size=1, max_size=6))
def test_random_vocabularies_are_read_back(write, name, drawn):
    rows = [("urn:c:0", "Top", "")]
    for n, (text, up) in enumerate(drawn, 1):
        rows.append((f"urn:c:{n}", " ".join(f"Name {text}".split()), f"urn:c:{up % n}"))
    path = write(name, VOCABULARIES[name](pd.DataFrame(rows, columns=["label", "name", "parent"])))
    assert [(x.code, x.name, "".join(x.parents)) for x in read_labels(path)] == rows
    assert {*read_hierarchy(path).edges} == {(parent, code) for code, _, parent in rows[1:]}
