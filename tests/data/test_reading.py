import bz2
import dataclasses
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pyarrow
import pytest

from keras_capsmlc.data import ReadOptions, Record, limits, read_records
from keras_capsmlc.errors import InputError

EXPECTED = [("Größe, at last", ["a", "b"]), ("two more words", ["c"])]
FRAME = pd.DataFrame(EXPECTED, columns=["text", "labels"])
CSV = 'text,labels\n"Größe, at last",a|b\ntwo more words,c\n'
JSONL = FRAME.to_json(orient="records", lines=True)
FILES = {
    "plain.csv": CSV,
    "no_suffix": CSV,
    "mark.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "joined.csv": '\ufefftext,labels\n"Größe, at last",a|b\n\ufefftext,labels\ntwo more words,c',
    "excel.csv": 'Books;\n;\nTEXT;Tags \nGröße, at last;"a; b"\n;\ntwo more words;c\n;\n',
    "title_like_a_name.csv": "Description\n" + CSV,
    "hint.csv": "sep=;\ntext;label\nGröße, at last;a,b\ntwo more words;c\n",
    "spaces.csv": 'labels, text\na|b, "Größe, at last"  \n  \nc, two more words\n',
    "table.md": "| text | tags |\n|---|---|\n| Größe, at last | a;b |\n| two more words | c |\n",
    "pandas.csv": FRAME.to_csv(),
    "pipes.txt": "Blurb|Genres\nGröße, at last|a, b\ntwo more words|c\n",
    "other_text_name.tsv": "Klappentext\tlabels\nGröße, at last\ta,b\ntwo more words\tc\n",
    "indicators.csv": ',text,a,b,c\n0,"Größe, at last",1E+00,1.0,0\n1,two more words,0,,TRUE\n',
    "numbered.csv": 'text,Label 1,Label 2\n"Größe, at last",a,b\ntwo more words,c,\n',
    "lines.jsonl": "\ufeff" + JSONL + "\n \n",
    "lines.txt": JSONL,
    "records.json": FRAME.to_json(orient="records"),
    "indented.json": FRAME.to_json(orient="records", indent=2),
    "columns.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "index.json": FRAME.to_json(orient="index"),
    "table.json": FRAME.to_json(orient="table"),
    "lists.json": '{"text": ["Größe, at last", "two more words"], "labels": ["a|b", "c"]}',
    "fasttext.txt": "__label__a __label__b Größe, at last\ntwo more words __label__c\n",
    "libmultilabel.txt": "1\ta b\tGröße, at last\n2\tc\ttwo more words\n",
    "libmultilabel_quoted.txt": '1\t"a b"\t"Größe, at last"\t\n2\tc\ttwo more words\t\n',
    "libmultilabel_no_id.txt": "a b\tGröße, at last\nc\ttwo more words\n",
}


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("books.csv", data)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in sheet["C"]:
            cell.number_format = {7: "000", 1.1: "0.00"}.get(cell.value, "General")
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_records(read, name):
    assert read(name, FILES[name]) == EXPECTED
    assert read(name, FILES[name], labelled=False) == [(text, []) for text, _ in EXPECTED]


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, bz2.compress, lzma.compress, zipped]
    + [lambda data: pyarrow.compress(data, "zstd", asbytes=True), lambda _: FRAME.to_parquet()],
)
def test_packed_input_from_a_file_or_a_pipe(read, stdin, pack):
    content = pack(CSV.encode())
    assert read("books", content) == EXPECTED
    for labelled in (True, False):
        stdin(content)
        texts = [record.text for record in read_records("-", labelled=labelled)]
        assert texts == list(FRAME.text)


def test_a_workbook_reads_as_excel_shows_it(read):
    rows = [
        ["Books"],
        [],
        [None, "Text", "Label"],
        [None, "x", 7],
        [None, "y", 1.1],
        [None, 5, "EU"],
    ]
    content = workbook(Notes=[["Read me"]], Books=rows)
    assert read("a.xlsx", content) == [("x", ["007"]), ("y", ["1.10"]), ("5", ["EU"])]


def test_two_sheets_of_texts_need_a_choice(read):
    content = workbook(A=[["text", "label"], ["x", "a"]], B=[["text", "label"], ["y", "b"]])
    with pytest.raises(InputError, match="'A', 'B'.*--sheet"):
        read("a.xlsx", content)
    assert read("a.xlsx", content, sheet="B") == [("y", ["b"])]


def test_options_name_the_columns(read):
    content = "Kopf#Rumpf#Fach#text\nx#y#a/b#z\n"
    options = {"label_column": "fach", "separator": "#", "label_separator": "/"}
    assert read("a.csv", content, text_columns=("Kopf", "rumpf"), **options) == [
        ("x\ny", ["a", "b"])
    ]


@pytest.mark.parametrize("above", ["one,a\n", "one,a\ntwo,b\n", "one,a\n\n"])
def test_records_above_the_header_are_refused(read, above):
    with pytest.raises(InputError, match="line 1: .* like a record.*--skip_above_header"):
        read("a.csv", above + CSV)
    assert read("a.csv", above + CSV, skip_above_header=True) == EXPECTED


def test_a_title_joins_the_body(read):
    assert read("a.csv", "abstract,title,tags\ny,x,a\n") == [("x\ny", ["a"])]


def test_an_indicator_may_have_a_usual_column_name(read):
    content = "comment,question,target,spam\nx,1,0,0\ny,0,1,1\n"
    assert read("a.csv", content) == [("x", ["question"]), ("y", ["target", "spam"])]


def test_quotation_marks_in_tsv(read):
    content = 'text\tlabel\n"Yes", she said\ta\n"two\nlines"\tb\n'
    assert read("a.tsv", content) == [('"Yes", she said', ["a"]), ("two\nlines", ["b"])]
    assert read("a.tsv", 'text\tlabel\n"open\ta\n', quoting="none") == [('"open', ["a"])]


def test_records_with_no_text_are_kept_and_counted(read):
    with pytest.warns(UserWarning, match="line 3: 2 of 3 rows have an empty text"):
        found = read("a.csv", "id,text,labels\n1,x,a\n2,,b\nTotal,,\n")
    assert found == [("x", ["a"]), ("", ["b"]), ("", [])]
    assert read("a.txt", "first\n\n", labelled=False)[1] == ("", [])


@pytest.mark.parametrize("text", ["ΟΔΟΣ", "机器学习", "a\xa0b", "a\u2028b", "a\x00b", "?!", "NA"])
def test_texts_are_kept(read, text):
    assert read("a.csv", f"text,labels\n{text},x\n") == [(text, ["x"])]
    assert read("a.txt", f"first\n{text}\n", labelled=False)[1] == (text, [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(InputError, match=r"a.csv, line \d: .*--encoding"):
        read("a.csv", CSV.encode(encoding))
    assert read("a.csv", CSV.encode(encoding), encoding=encoding) == EXPECTED


def test_half_an_emoji_is_replaced(read):
    with pytest.warns(UserWarning, match="line 1"):
        assert read("a.jsonl", r'{"text": "x\ud83d", "labels": []}') == [("x\ufffd", [])]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no records"),
        ("a.jsonl", "\ufeff", "no records"),
        ("a.json", "[]", "no records"),
        ("a.csv", "text,labels\n", "no records"),
        ("a.csv", "text,notes\nx,z\n", "line 1: no label column.*'notes'.*--label_column"),
        ("a.csv", "text,Fach,checked\nx,z,1\n", "line 1: no label column"),
        ("a.csv", "some words,a\nmore words,b\n", "line 1: no text column.*--text_columns"),
        ("a.csv", "body,abstract,tags\nx,y,z\n", "line 1: 'body' and 'abstract'.*--text_columns"),
        ("a.csv", "text,genre,tags\nx,y,z\n", "line 1: 'genre' and 'tags'.*--label_column"),
        ("a.csv", "text,text,label\nx,y,z\n", "line 1: two columns"),
        ("a.csv", "text,labels\nx,a\nx,y,a\n", "line 3: 3 cells.*--separator"),
        ("a.csv", 'text,labels\n"x,a\ny,b\n', "line 2: a quotation mark.*--quoting"),
        ("a.csv", "text,a,b\nx,1,0\ny,0,1\nTotal,1,2\n", "line 4: .*'b'.*--indicator_columns"),
        ("a.tsv", "a long text here\ta\nand one more\tb\n", "line 1: no text column"),
        ("a.jsonl", JSONL + '{"text": \n', "line 3: not valid JSON"),
        ("a.jsonl", JSONL + '{"text": "x", "label": "a"}\n', "'labels' and 'label' could each"),
        ("a.jsonl", '{"text": "x"}\n' * 300, "line 1: no label column"),
        ("a.jsonl", JSONL + '{"labels": []}\n', "line 3: 'text' is missing"),
        ("a.jsonl", JSONL + "3\n", "line 3: expected an object"),
        ("a.json", '[\n{"text": "x"},\n{text}]', "line 3: not valid JSON"),
        ("a.json", "[" * 1_000_000, "nested too deeply"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9], "cut short"),
        ("a.xlsx", CSV, "not an uncompressed xlsx"),
        ("a.parquet", b"PAR1\x15\0\0\0\0\0\0\0", "cannot be read"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        ("a.txt", "<book>\n<body>x</body>\n", "line 1: this <book> has no"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_a_message(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path, message in [(tmp_path / "a.csv", "a.csv: no such file"), (tmp_path, "a folder")]:
        with pytest.raises(InputError, match=message):
            list(read_records(path))


@pytest.mark.parametrize("flag", ["separator", "encoding", "input_format", "quoting"])
def test_a_bad_option_names_its_flag(flag):
    with pytest.raises(InputError, match=f"--{flag}"):
        ReadOptions(**{flag: "nonsense"})


def test_every_option_can_become_a_flag():
    assert all(field.metadata["help"] for field in dataclasses.fields(ReadOptions))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "one, two\n\n   \n?!\n", ["one, two", "", "", "?!"]),
        ("a.txt", "text\ndescription\n", ["text", "description"]),
        ("a.txt", "Well, text, I said\nNo\n", ["Well, text, I said", "No"]),
        ("a.txt", "Message, sir\nYes, come in\n", ["Message, sir", "Yes, come in"]),
        ("a.txt", "so good\tI would go again\n" * 2, ["so good\tI would go again"] * 2),
        (
            "a.txt",
            "7\tOld mill\tIt turns when the river is high\n",
            ["7\tOld mill\tIt turns when the river is high"],
        ),
        ("a.txt", "Hi\nReview, tag\nit, too\n", ["Hi", "Review, tag", "it, too"]),
        ("a.txt", "Message\tfor you\nHi\tthere\n", ["Message\tfor you", "Hi\tthere"]),
        ("a.txt", "Title\tYear\nEmma\t1815\n", ["Emma"]),
        ("a.txt", "[solved] it works\n{x}\n", ["[solved] it works", "{x}"]),
        ("a.csv", 'text\none, two\n""\n"a ""b"""\n', ["one, two", "", 'a "b"']),
        ("a.csv", "id,text\n1,\n2,x\n", ["", "x"]),
        ("a.csv", "# Exported today\ntext\nx\n", ["x"]),
        ("a.jsonl", '{"body": "x"}\n{"title": "y", "body": "z"}', ["x", "y\nz"]),
        ("a.json", '["x", ""]', ["x", ""]),
        ("a.jsonl", '{"text": null}\n', [""]),
    ],
)
def test_prediction_gets_one_record_for_each_input(read, name, content, texts):
    assert [text for text, _ in read(name, content, labelled=False)] == texts


def test_ids_keep_their_type(write):
    lines = ['{"text": "x"}'] + [f'{{"id": {id}, "text": "x"}}' for id in ("0", '"007"', "1.5")]
    records = read_records(write("a.jsonl", "\n".join(lines)), labelled=False)
    assert [record.id for record in records] == [None, 0, "007", 1.5]
    assert list(read_records(write("a.csv", "ID,text,tag\n007,x,a"))) == [
        Record("x", ("a",), "007")
    ]


@pytest.mark.parametrize(
    ("header", "line"), [("", "some words\n"), ("id,text\n", "1,x\n"), ("", '{"text": "x"}\n')]
)
def test_prediction_streams(stdin, header, line):
    pipe = stdin(header + line * 200_000)
    next(read_records("-", labelled=False))
    assert pipe.tell() <= 2 * io.DEFAULT_BUFFER_SIZE


@pytest.mark.parametrize("content", ["text,tag\n" + "x" * 200, 'text,tag\n"' + "x\n" * 200])
def test_a_record_past_the_limit_is_refused(read, monkeypatch, content):
    monkeypatch.setattr(limits.RECORD, "most", 100)
    with pytest.raises(InputError, match="line 2: over the limit of 100"):
        read("a.csv", content)


def test_the_record_limit_spares_minified_json(read, monkeypatch):
    monkeypatch.setattr(limits.RECORD, "most", 30)
    assert read("a.json", FILES["records.json"]) == EXPECTED


def test_a_long_document_is_read(read):
    assert len(read("a.csv", f"text,tag\n{'word ' * 200_000},a\n")[0][0]) == 999_999


FOREIGN = {
    "MEDLINE": "\r\nPMID- 1\r\nTI  - Owls, at night.\r\n",
    "RIS": "Provider: a library\n\nTY  - JOUR\nTI  - Owls\nER  - \n",
    "BibTeX": "% Mine\n\n@book{lee2001,\n title={Owls}\n}\n",
    "EndNote": "%0 Book\n%T Owls\n",
    "Web of Science": "\ufeffFN An export\nVR 1.0\nPT J\nTI Owls\n",
    "MARC": "=LDR  00000nam  2200000 a 4500\n=245  10$aOwls\n",
    "ARFF": "% Birds\n@RELATION birds\n@attribute text string\n@data\n'Owls'\n",
    "LIBSVM": "1,4 2:0.5 7:1 9:0.25\n",
    "CoNLL": "# sent_id = 1\n1\tOwls\towl\n",
    "HTML": "<!DOCTYPE html>\n<p>Owls\n",
    "XML": "<all>\n <one id='1'>\n  <text>Owls</text>\n </one>\n</all>\n",
}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("kind", FOREIGN)
def test_a_format_that_is_not_read_is_refused_by_name(read, kind, labelled):
    with pytest.raises(InputError, match=f"a.txt: {kind}.* is not read.*--input_format"):
        read("a.txt", FOREIGN[kind], labelled)
    assert len(read("a.txt", FOREIGN[kind], False, input_format="lines")) == FOREIGN[kind].count(
        "\n"
    )


@pytest.mark.parametrize(
    "line", ["@ann {hi}, you", "<p>Owls</p>", "% of owls", "PMID-less", "7 12:30"]
)
def test_a_text_may_start_as_such_a_format_does(read, line):
    assert read("a.txt", f"{line}\nmore\n", False) == [(line, []), ("more", [])]
