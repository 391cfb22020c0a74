import io
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import docx
import pandas as pd
import pypdf
import pytest

from keras_capsmlc import InputError
from keras_capsmlc.data import Corpus, ReadOptions, limits, read_document, read_records
from keras_capsmlc.data.formats.pdf import UNREAD_PAGE
from tests.data.pdfs import LOGO, SCAN, pdf, typed


def locked(content, password):
    (writer := pypdf.PdfWriter(io.BytesIO(content))).encrypt(password, "own", algorithm="AES-128")
    writer.write(stream := io.BytesIO())
    return stream.getvalue()


def word(text, markup=""):
    (document := docx.Document()).add_paragraph(text)
    document.add_table(1, 1).cell(0, 0).text = "a cell"
    document.sections[0].header.paragraphs[0].text = "a header"
    document.add_comment(document.paragraphs[0].runs, "a comment")
    document.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{markup}".encode()))
    return changed.getvalue()


PAGE = "<meta charset=latin1><title>Größe</title><script>x<y</script><p>o<b>wl</b>s &amp;\n tits"
FILES = {
    "a.pdf": (pdf(typed("first page"), typed("last page")), "first page\n\flast page"),
    "b.docx": (word("Größe"), "Größe\na cell"),
    "c.html": (PAGE.encode("latin-1"), "Größe\nowls & tits"),
    "d.txt": (b"one\r\ntwo\n", "one\ntwo"),
}
TEXTS = [text for _, text in FILES.values()]
UNREADABLE = {
    "scan.pdf": (pdf(SCAN, ""), "no text"),
    "locked.pdf": (locked(pdf(typed("x")), "secret"), "encrypted"),
    "torn.pdf": (pdf(typed("x"))[:-200], "damaged"),
    "xfa.pdf": (pdf(typed("Please wait"), catalog="/NeedsRendering true"), "XFA"),
    "torn.docx": (word("x")[:999], "damaged"),
    "merged.docx": (word("x", '<w:altChunk r:id="rId1"/>'), "altChunk"),
    "old.doc": (b"\xd0\xcf\x11\xe0", "Save it as .docx"),
    "talk.pptx": (b"PK", "Save it as .docx or PDF"),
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
    [(limits.PAGES, "a.pdf"), (limits.DOCUMENT, "a.pdf"), (limits.RECORD, "a.pdf")]
    + [(limits.MARKUP, "b.docx"), (limits.MARKUP, "c.html")],
)
def test_limits(shelf, monkeypatch, limit, name):
    monkeypatch.setattr(limit, "most", 1)
    with pytest.raises(InputError, match=f"{name}: over the limit of 1 "):
        read_document(shelf / name)


def test_a_missing_library_names_the_extra(shelf, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(InputError, match=r"keras-capsmlc\[documents\]"):
        list(read_records(shelf, labelled=False))


@pytest.mark.parametrize(
    "page",
    [
        SCAN,
        SCAN + typed("Scanned by the library"),
        "9 9 m 20 20 l S " * 99,
        typed(r"\001\002 \003"),
    ],
    ids=["scan", "stamped", "strokes", "unmapped"],
)
def test_a_page_that_cannot_be_read_is_marked_and_named(write, page):
    with pytest.warns(UserWarning, match="a.pdf: needs review.* 1 of its 3 pages.*: '2'"):
        text = read_document(write("a.pdf", pdf(typed("one"), page, typed("three"))))
    assert [UNREAD_PAGE in each for each in text.split("\f")] == [False, True, False]


def test_blank_pages_logos_and_recognised_scans_are_read_and_keep_their_places(write):
    long = " ".join(["recognised"] * 30)
    text = read_document(write("a.pdf", pdf("", LOGO + typed("Owls"), SCAN + typed(long), "")))
    assert [page.strip() for page in text.split("\f")] == ["", "Owls", long, ""]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (
            pdf(typed("a hedge-", "hog of Baden-", "Baden, B-", "52")),
            "a hedgehog of Baden-Baden, B-52",
        ),
        (pdf(typed(r"G\250odel, caf\264 e, it\264s `a'")), "Gödel, café, it's `a'"),
        (pdf(typed("abc"), letters="<61> <FEDB> <62> <062A> <63> <0628>"), "بتك"),
        (locked(pdf(typed("open to all")), ""), "open to all"),
        (pdf(typed("no index")).split(b"startxref")[0], "no index"),
        (
            pdf(
                typed("Bird:"),
                notes="<</Subtype/Widget/Parent<</FT/Tx/V(owl)>>>> <</Subtype/Widget/FT/Btn/V/Off>>"
                "<</Subtype/Widget/FT/Ch/V[(barn)(wood)]>> <</Subtype/FreeText/Contents(seen)>>"
                "<</Subtype/Widget/FT/Tx>> <</Subtype/Text/Contents(a comment)>> null",
            ),
            "Bird:\nowl\nbarn\nwood\nseen",
        ),
    ],
    ids=["hyphens", "accents", "arabic", "no password", "no index", "form"],
)
def test_a_pdf_gives_the_words_that_a_reader_sees(write, content, text):
    assert read_document(write("a.pdf", content)) == text


def test_threads_may_read_pdfs_at_once(shelf):
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(read_document, [shelf / "a.pdf"] * 200)) == {TEXTS[0]}


RUN = "<w:r><w:t>{}</w:t></w:r>".format


@pytest.mark.parametrize(
    "markup",
    [
        f"<w:ins>{RUN('owl')}</w:ins><w:del><w:r><w:delText>eel</w:delText></w:r></w:del>",
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{RUN('Choose one.')}"
        f"</w:sdtContent></w:sdt><w:sdt><w:sdtContent>{RUN('owl')}</w:sdtContent></w:sdt>",
        f"<w:r><w:ruby><w:rt>{RUN('aul')}</w:rt><w:rubyBase>{RUN('owl')}</w:rubyBase></w:ruby></w:r>",
    ],
    ids=["tracked", "fields", "ruby"],
)
def test_a_word_file_gives_what_its_author_wrote(write, markup):
    assert read_document(write("a.docx", word("x", f"<w:p>{markup}</w:p>"))) == "owl\nx\na cell"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("<meta charset=koi8-r>Größe".encode("utf-16"), "Größe"),
        ("<meta charset=shift_jis>①髙".encode("cp932"), "①髙"),
        ("<!-- <meta charset=koi8-r> -->Größe", "Größe"),
        ("<div><nav>Home</div>owls", "owls"),
        ("<nav><main>owls", "owls"),
        ("<p hidden>a<p style='display: none'>b<p>owls<noscript>c</noscript>", "owls"),
        ("<table><tr><td>barn<br>owl<td>sea<br>eel</table>", "barn\nowl\nsea\neel"),
        ("<head><script src='a.js'/></head><body>owls", "owls"),
    ],
)
def test_a_web_page_gives_what_a_browser_shows(write, content, text):
    assert read_document(write("a.html", content)) == text


def test_an_encoding_is_only_for_a_page_that_states_none(write):
    assert read_document(write("a.html", "ő".encode("cp1250")), "cp1250") == "ő"
    assert read_document(write("a.html", "<meta charset=utf-8>ő"), "cp1250") == "ő"
