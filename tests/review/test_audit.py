import csv
import json

import pytest

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import Corpus, Sheet, write_sheet
from keras_capsmlc.data.columns.own_columns import AUDITED
from keras_capsmlc.data.writing.sheet import CorpusSheet, as_text
from keras_capsmlc.review.auditing import audit
from tests.corpus import HIERARCHY, make_texts

QUICK = "--options=folds=3"


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def records_of(*paths):
    found = Corpus(paths).records("train")
    return sorted((record.text, sorted(record.labels), str(record.id)) for record in found)


def test_planted_mistakes_come_first_and_the_suggested_corrections_undo_them(capsmlc, tmp_path):
    texts, truth = make_texts(150)
    given, planted = [list(labels) for labels in truth], set()
    for row in range(0, 150, 19):
        given[row] = next(each for each in truth[row:] + truth if not {*each} & {*truth[row]})
        planted.add(f"{row:03}")
    rows = [
        {"id": f"{n:03}", "text": text, "tags": "|".join(labels), "note": "=1+1"}
        for n, (text, labels) in enumerate(zip(texts, given, strict=True))
    ]
    (folder := tmp_path / "corpus").mkdir()
    write_csv(folder / "train.csv", rows)
    write_csv(folder / "validation.csv", [rows[1] | {"id": "v", "text": "a dragon novel"}])
    write_csv(folder / "test.csv", [rows[5] | {"id": "t", "text": texts[5].upper()}])
    (folder / "hierarchy.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in HIERARCHY.edges))

    status, out, _ = capsmlc("audit", f"--data={folder}", f"--output={tmp_path}/a.csv", QUICK)

    written = read_csv(tmp_path / "a.csv")
    assert status == 0
    assert list(written[0]) == [*rows[0], *AUDITED]
    assert sorted(row["id"] for row in written) == [row["id"] for row in rows]
    doubts = [float(row["doubt"]) for row in written]
    assert doubts == sorted(doubts, reverse=True) and 0 <= doubts[-1] < doubts[0] <= 1
    assert {row["id"] for row in written[: len(planted)]} == planted
    missed = 0
    for row in written[: len(planted)]:
        tags, add, remove = ({*row[n].split("|")} for n in ("tags", "to_add", "to_remove"))
        assert (tags - remove) | add <= {*truth[int(row["id"])]}
        missed += len({*truth[int(row["id"])]} - tags - add)
        assert missed <= 1
        assert row["found_at"].endswith(f"train.csv, line {int(row['id']) + 2}")
    assert [(r["id"], r["copy_of"]) for r in written if r["copy_of"]] == [("005", "t (test split)")]
    assert "1  copy is held out" in out
    assert records_of(tmp_path / "a.csv") == records_of(folder / "train.csv")


def test_rows_that_nobody_has_labelled_are_passed_over_without_shifting_the_others(tmp_path):
    texts, labels = make_texts(90)
    labels[:20] = [[]] * 20
    texts[40], labels[40] = "dragon wizard novel hero", ["C++"]
    texts[50], labels[50] = texts[40], ["Fiction", "Fantasy"]
    lines = [json.dumps({"text": t, "labels": each}) for t, each in zip(texts, labels, strict=True)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    settings = TextClassifier(options={"blank_is_unlabelled": True, "folds": 2}, verbose=False)

    found = audit(tmp_path / "a.jsonl", classifier=settings)

    assert (found[0].place, found[0].copy) == (40, 50)
    assert [(each.place, each.doubt) for each in found[-20:]] == [(n, 0) for n in range(20)]
    assert not hasattr(settings, "model_")


def rewritten(paths, output):
    """Writes a corpus as `audit` would, with a correction in every row."""
    sheet = CorpusSheet(Corpus(paths))
    cells = dict.fromkeys(AUDITED, "Crime") | {"doubt": "0.5"}
    write_sheet(output, sheet, ((row, cells) for row in sheet), dict.fromkeys(AUDITED, str))
    return output


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_files_with_their_own_columns_and_separators_come_out_as_one_that_trains(tmp_path, suffix):
    old = [
        {"id": "1", "title": "Dune", "abstract": "Sand", "tags": "Fiction > Fantasy; Crime"},
        {"id": "2", "title": "Emma", "abstract": "Tea", "tags": "Crime; Mind, Body"},
    ]
    new = [{"text": "Atoms", "year": "1999", "predicted_labels": "Physics|C++", "label_1": "X"}]
    new[0] |= {"score_1": "0.5", "reviewed": "yes"}
    paths = write_csv(tmp_path / "old.csv", old), write_csv(tmp_path / "new.csv", new)
    output = rewritten(paths, tmp_path / f"both.{suffix}")
    assert records_of(output) == records_of(*paths)
    assert Corpus(output).hierarchy().edges == (("Fiction", "Fantasy"),)
    assert [as_text(row.cells.get("year")) for row in Sheet(output)] == ["", "", "1999"]


@pytest.mark.parametrize(
    "labels",
    [
        {"predicted_labels": "Crime|C++", "reviewed": "", "model_labels": "Crime"},
        {"Crime": "1", "Physics": "0"},
        {"tags": "Physics", "problem": "the user's own"},
    ],
)
def test_an_audits_columns_are_never_read_as_labels_and_give_way_to_the_next(tmp_path, labels):
    path = write_csv(tmp_path / "a.csv", [{"text": f"text {n}", **labels} for n in range(3)])
    once = rewritten(path, tmp_path / "once.csv")
    assert records_of(once) == records_of(path)
    assert read_csv(rewritten(once, tmp_path / "twice.csv")) == read_csv(once)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("beside", [0, 1])
def test_guesses_stay_guesses_and_corrections_stay(tmp_path, beside):
    columns = "text", "tags", "predicted_labels", "reviewed", "model_labels"
    rows = [("a", "", "X", "", "X"), ("b", "Own", "Y", "", "X"), ("c", "", "", "x", "")]
    paths = [write_csv(tmp_path / "a.csv", [dict(zip(columns, r, strict=True)) for r in rows])]
    paths += [write_csv(tmp_path / "b.csv", [{"text": "d", "labels": "Z"}])] * beside
    output = rewritten(paths, tmp_path / "out.csv")
    expected = [("b", ["Y"], "None"), ("c", [], "None"), *[("d", ["Z"], "None")] * beside]
    assert records_of(output) == expected and read_csv(output)[0]["predicted_labels"] == "X"


def test_rows_that_are_left_out_for_any_reason_stay_so(tmp_path):
    (shelf := tmp_path / "shelf").mkdir()
    for name, content in {"a.txt": "owl", "a.key": "Birds", "b.txt": "cod"}.items():
        (shelf / name).write_text(content)
    (tmp_path / "t.csv").write_text("text,predicted_labels,reviewed,model_labels\nfox,Mine,,Mine\n")
    with pytest.warns(UserWarning, match="left out"):
        sheet = CorpusSheet(Corpus([shelf, tmp_path / "t.csv"]))
        write_sheet(tmp_path / "out.csv", sheet, ((row, {}) for row in sheet), {})
        assert records_of(tmp_path / "out.csv") == [("owl", ["Birds"], "a")]
    assert read_csv(tmp_path / "out.csv")[2]["predicted_labels"] == "Mine"


def test_guesses_alone_give_no_figures(capsmlc, named_folder, tmp_path):
    row = {"text": "a story", "predicted_labels": "Fiction", "model_labels": "Fiction"}
    path = write_csv(tmp_path / "a.csv", [row])
    status, out, err = capsmlc("evaluate", f"--model={named_folder}", f"--data={path}")
    assert (status, out) == (1, "") and "--trust_unreviewed" in err and "nothing to score" in err


def test_refusals(capsmlc, corpus_folder, tmp_path):
    few = write_csv(tmp_path / "few.csv", [{"text": "a story", "labels": "Fiction"}] * 30)
    for data, output, cause in [
        (corpus_folder, corpus_folder / "train.jsonl", "never replaced"),
        (few, few, "never replaced"),
        (few, tmp_path / "a.txt", ".xlsx"),
        (few, tmp_path / "a.csv", "at least 10 different"),
    ]:
        status, _, messages = capsmlc("audit", f"--data={data}", f"--output={output}")
        assert status == 1 and cause in messages
    assert not (tmp_path / "a.csv").exists()
