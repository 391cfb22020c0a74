import io
import sys

import docx
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from keras_capsmlc import InputError
from keras_capsmlc.data import Corpus, ReadOptions, documents, limits, read_document, read_records


def pdf(*pages):
    with rc_context({"pdf.use14corefonts": True}), PdfPages(stream := io.BytesIO()) as document:
        for text in pages:
            (figure := Figure()).text(0.1, 0.5, text)
            document.savefig(figure)
    return stream.getvalue()


def word(text):
    (document := docx.Document()).add_paragraph(text)
    document.add_table(1, 1).cell(0, 0).text = "a cell"
    document.save(stream := io.BytesIO())
    return stream.getvalue()


PAGE = "<meta charset=latin-1><title>Größe</title><script>x<y</script><p>o<b>wl</b>s &amp;\n tits"
FILES = {
    "a.pdf": (pdf("first page", "last page"), "first page\n\nlast page"),
    "b.docx": (word("Größe"), "Größe\na cell"),
    "c.html": (PAGE.encode("latin-1"), "Größe\nowls & tits"),
    "d.txt": (b"one\r\ntwo\n", "one\ntwo"),
}
TEXTS = [text for _, text in FILES.values()]
# The entries of an encrypted file, with a password that nobody knows.
LOCK = b"/Encrypt <</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/ID[(a)(a)]" % (b"o" * 32, b"u" * 32)
UNREADABLE = {
    "scan.pdf": (pdf(""), "no text"),
    "locked.pdf": (pdf("x").replace(b"trailer\n<<", b"trailer\n<<" + LOCK), "encrypted"),
    "torn.pdf": (b"%PDF-1.4 and no more", "damaged"),
    "torn.docx": (word("x")[:999], "damaged"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "Save it as .docx"),
}


@pytest.fixture
def shelf(write, tmp_path):
    for name, (content, _) in FILES.items():
        write(f"shelf/{name}", content)
    return tmp_path / "shelf"


def test_a_folder_gives_each_document_with_its_relative_path(shelf, tmp_path):
    records = list(read_records(tmp_path, labelled=False))
    assert [(r.id, r.text) for r in records] == [(f"shelf/{n}", FILES[n][1]) for n in FILES]


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_document_is_named_and_stops_no_other(shelf, write, name):
    write(f"shelf/{name}", UNREADABLE[name][0])
    table = write("a.csv", f"file,labels\nshelf/{name},x\nshelf/a.pdf,y\n")
    with pytest.warns(UserWarning, match=f"{name}: .*{UNREADABLE[name][1]}"):
        assert [record.text for record in read_records(shelf, labelled=False)] == [*TEXTS, ""]
    with pytest.warns(UserWarning, match=f"{name}|1 of 2 rows are left out"):
        assert [record.labels for record in read_records(table)] == [("y",)]


def test_a_table_may_name_its_documents(shelf, tmp_path):
    table = pd.DataFrame({"title": "T", "where": [f"shelf\\{n}" for n in FILES], "labels": "x"})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert [record.text for record in read_records(tmp_path / "a.xlsx")] == [
        f"T\n{t}" for t in TEXTS
    ]


def test_a_table_names_only_files_under_its_own_folder(shelf, write):
    outside = write("outside.txt", "not for this table")
    (shelf / "link.txt").symlink_to(outside)
    for cell in ("../outside.txt", outside, "link.txt"):
        with pytest.raises(InputError, match="line 3: .*not under the table's own folder"):
            list(read_records(write("shelf/a.csv", f"text,labels\nd.txt,x\n{cell},y\n")))


def test_names_of_documents_that_are_not_there_are_not_learned_unasked(write):
    table = write("a.csv", "text,labels\na.pdf,x\nb c.docx,y\n")
    with pytest.raises(InputError, match="--literal_texts"):
        list(read_records(table))
    assert next(read_records(table, ReadOptions(literal_texts=True))).text == "a.pdf"


def test_annifs_folder_and_folders_of_classes_take_any_document(shelf, write, tmp_path):
    assert [(r.text, r.labels) for r in Corpus(tmp_path).records("train")] == [
        (text, ("shelf",)) for text in TEXTS
    ]
    for name in FILES:
        write(f"shelf/{name[0]}.tsv", f"<urn:s:{name[0]}>\tA subject\n")
    found = [(record.text, record.labels) for record in Corpus(shelf).records("train")]
    assert found == [(text, (f"urn:s:{name[0]}",)) for name, (_, text) in FILES.items()]


@pytest.mark.parametrize(
    ("limit", "name"),
    [(documents._PAGES, "a.pdf"), (documents._BYTES, "a.pdf"), (limits.RECORD, "a.pdf")]
    + [(documents._MARKUP, "b.docx"), (documents._MARKUP, "c.html")],
)
def test_limits(shelf, monkeypatch, limit, name):
    monkeypatch.setattr(limit, "most", 1)
    with pytest.raises(InputError, match=f"{name}: over the limit of 1 "):
        read_document(shelf / name)


def test_a_missing_library_names_the_extra(shelf, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(InputError, match=r"keras-capsmlc\[documents\]"):
        list(read_records(shelf, labelled=False))
