import json

import pandas as pd
import pytest

from keras_capsmlc.data import ReadOptions, read_records
from tests.data.pdfs import SCAN, pdf, typed

TEXTS = {"a.txt": "the dragon wizard story novel", "old/b.md": "old compiler pointer " * 2000}


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "shelf/old").mkdir(parents=True)
    for name, text in (TEXTS | {"torn.pdf": "%PDF"}).items():
        (tmp_path / "shelf" / name).write_text(text)
    return tmp_path / "shelf"


def test_documents_are_labelled_one_by_one_or_by_the_folder(capsmlc, named, named_folder, shelf):
    expected = [*named.predict(TEXTS.values()), []]
    each = [f"--document={shelf / name}" for name in [*TEXTS, "torn.pdf"]]
    for flags in (each, [f"--input={shelf}"]):
        status, out, err = capsmlc("predict", f"--model={named_folder}", "--format=jsonl", *flags)
        rows = [json.loads(line) for line in out.splitlines()]
        assert status == 0 and "torn.pdf" in err and [row["labels"] for row in rows] == expected
    assert [row["id"] for row in rows] == [*TEXTS, "torn.pdf"]


def test_a_path_is_not_labelled_as_a_text(capsmlc, named_folder, shelf):
    (listing := shelf / "list").write_text(f"{shelf}/a.txt\n")
    for given in (shelf / "a.txt", f"--input={listing}"):
        status, out, err = capsmlc("predict", f"--model={named_folder}", given)
        assert (status, out) == (1, "") and "--document" in err


def test_a_document_is_explained_as_its_text_is(capsmlc, named_folder, shelf):
    command = "explain", f"--model={named_folder}", "--json"
    own, plain = (capsmlc(*command, x)[1] for x in (f"--document={shelf}/a.txt", TEXTS["a.txt"]))
    assert json.loads(own) == json.loads(plain) | {"document": f"{shelf}/a.txt"}
    assert "--document" in capsmlc(*command, shelf / "a.txt")[2]


@pytest.mark.filterwarnings("ignore:.*(torn.pdf|left out)")
def test_a_folders_workbook_trains_on_the_whole_documents(capsmlc, named_folder, shelf, tmp_path):
    output = tmp_path / "tagged.xlsx"
    capsmlc("predict", f"--model={named_folder}", f"--input={shelf}", f"--output={output}")
    assert pd.read_excel(output)["text"][1] == "shelf/old/b.md"
    records = read_records(output, ReadOptions(trust_unreviewed=True))
    assert [record.text for record in records] == [text.strip() for text in TEXTS.values()]


def test_suggestions_are_written_beside_the_documents(capsmlc, named, named_folder, shelf):
    (shelf / "old/b.annif").write_text("mine")
    for name in ("twin.html", "twin.txt"):
        (shelf / name).write_text("dragon")
    command = "predict", f"--model={named_folder}", f"--input={shelf}", "--top_k=2"
    assert capsmlc(*command, "--beside=.annif")[0] == 0
    lines = [line.split("\t") for line in (shelf / "a.annif").read_text().splitlines()]
    [scores] = named.predict_proba([TEXTS["a.txt"]])
    best = scores.argsort()[::-1][:2]
    assert [line[0] for line in lines] == [f"<{named.classes_[label]}>" for label in best]
    assert [float(line[2]) for line in lines] == pytest.approx(scores[best], abs=1e-4)
    assert (shelf / "old/b.annif").read_text() == "mine" and not (shelf / "torn.annif").exists()
    assert {path.name for path in shelf.glob("twin*.annif")} == {"twin.annif", "twin.txt.annif"}
    assert capsmlc(*command, "--beside=.txt", "--overwrite")[0] == 1


def test_a_document_with_unread_pages_needs_review(capsmlc, named_folder, tmp_path):
    (shelf := tmp_path / "shelf").mkdir()
    for name, second in {"blank.pdf": "", "scan.pdf": SCAN}.items():
        (shelf / name).write_bytes(pdf(typed(TEXTS["a.txt"]), second))
    (table := tmp_path / "in.csv").write_text("text\nshelf/blank.pdf\nshelf/scan.pdf\n")
    command, output = ("predict", f"--model={named_folder}"), tmp_path / "out.jsonl"
    each = [f"--document={path}" for path in sorted(shelf.iterdir())]
    answers = [capsmlc(*command, "--format=jsonl", *each)[1]]
    for source in (shelf, table):
        answers += [capsmlc(*command, "--format=jsonl", f"--input={source}")[1]]
        capsmlc(*command, f"--input={source}", f"--output={output}", "--overwrite")
        answers += [output.read_text("utf-8")]
    for lines in answers:
        blank, scan = map(json.loads, lines.splitlines())
        assert (blank["review_reason"], scan["review_reason"]) == ("", "unread pages")
        assert blank["doubt"] == scan["doubt"] and scan["needs_review"] in (True, "yes")
    assert "scan.pdf: needs review" in capsmlc(*command, f"--input={shelf}", "--beside=.annif")[2]
