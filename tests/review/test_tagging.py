import copy
import dataclasses
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from keras_capsmlc import InputError, Label, Labels
from keras_capsmlc.data import Corpus, ReadOptions
from keras_capsmlc.data.columns.own_columns import Review
from keras_capsmlc.review import tag_documents, tag_file

TEXTS = ["the dragon wizard story novel", "old compiler pointer", "the of and", ""]


def test_a_spreadsheet_comes_back_tagged_and_trains_once_corrected(
    capsmlc, named, named_folder, corpus_folder, tmp_path
):
    source, output = tmp_path / "in.csv", tmp_path / "out.xlsx"
    table = pd.DataFrame({"id": ["007", "008", "009", "010"], "Klappe": TEXTS})
    table.to_csv(source, index=False)
    flags = f"--model={named_folder}", f"--input={source}", f"--output={output}"
    status, out, err = capsmlc("predict", *flags, "--top_k=2")
    assert (status, out) == (0, "") and "text from 'Klappe'" in err and "Rows: 4" in err

    found = pd.read_excel(output, dtype={"id": str}, keep_default_na=False)
    assert found[["id", "Klappe"]].equals(table)
    *chosen, for_no_text = found["predicted_labels"]
    assert [cell.split("|") for cell in chosen] == named.predict(TEXTS[:3]) and not for_no_text
    best = np.sort(named.predict_proba(TEXTS[:3]))[:, ::-1][:, :2]
    assert found[["score_1", "score_2"]][:3].to_numpy(float) == pytest.approx(best, abs=1e-4)
    assert found["label_1"][3] == ""
    assert "and spells" in found["predicted_names"][0] and "label_3" not in found
    assert found["needs_review"].tolist() == ["no", "no", "yes", "yes"]
    [evidence] = (explanation := named.explain(TEXTS[1], 1)).labels
    assert found["words_1"][1].split(", ")[:2] == [w for w, _ in explanation.merged(evidence)[:2]]

    assert found["review_reason"].tolist() == ["", "", "unfamiliar", "no text"]

    book = openpyxl.load_workbook(output)
    book.active["C4"] = "Crime|Poetry"
    book.save(output)
    with pytest.warns(UserWarning, match="3 of 4 rows are left out.*--trust_unreviewed"):
        records = list(Corpus([corpus_folder / "test.jsonl", output]).records("train"))
    assert len(records) == 61 and records[60].labels == ("Crime", "Poetry")


READERS = {
    "csv": lambda path: pd.read_csv(path, dtype=object),
    "xlsx": lambda path: pd.read_excel(path, dtype=object),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False).astype(object),
    "parquet": lambda path: pd.read_parquet(path).astype(object),
}


def save(table, path):
    if path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        getattr(table, f"to_{path.suffix[1:].replace('xlsx', 'excel')}")(path, index=False)


@pytest.mark.parametrize("suffix", READERS)
def test_only_reviewed_rows_count_and_they_survive_tagging_again(capsmlc, named, tmp_path, suffix):
    texts, own = [f"old compiler pointer {n}" for n in range(5)], ["Mine", None, None, None, "Mine"]
    pd.DataFrame({"text": texts, "tags": own}).to_csv(tmp_path / "in.csv", index=False)
    once, twice = tmp_path / f"1.{suffix}", tmp_path / f"2.{suffix}"
    tag_file(named, tmp_path / "in.csv", once)
    table = READERS[suffix](once).assign(score_2024="ours", name_7="too", words_1x="three")
    poetry = ["Poetry"] if suffix in ("jsonl", "parquet") else "Poetry"
    table["predicted_labels"] = [
        poetry if n < 2 else x for n, x in enumerate(table.predicted_labels)
    ]
    table["reviewed"] = [None, None, "x", "not yet", None]
    save(table, once)

    tag_file(named, once, twice, top_k=2)

    found = READERS[suffix](twice)
    assert found[["score_2024", "name_7"]].to_numpy().tolist() == [["ours", "too"]] * 5
    assert found["reviewed"].fillna("").tolist() == ["yes", "yes", "x", "not yet", ""]
    guess = dict.fromkeys(named.predict(texts[2:3])[0], 1)
    for path in (once, twice):
        _, out, err = capsmlc("inspect", f"--data={path}", "--json")
        assert json.loads(out)["labels"] == {"Poetry": 2, "Mine": 1} | guess
        assert "1 of 5 rows are left out" in err
    _, out, _ = capsmlc("inspect", f"--data={twice}", "--json", "--trust_unreviewed")
    assert json.loads(out)["texts"] == 5


def test_our_guesses_are_no_labels_when_the_columns_are_moved(capsmlc, named_folder, tmp_path):
    pd.DataFrame({"text": ["old compiler pointer"] * 2}).to_csv(tmp_path / "in.csv", index=False)
    tag_file(named_folder, tmp_path / "in.csv", tagged := tmp_path / "tagged.csv")
    table = pd.read_csv(tagged).assign(reviewed="yes")
    table[table.columns[::-1]].to_csv(tagged, index=False)
    found = json.loads(capsmlc("inspect", f"--data={tagged}", "--json")[1])["labels"]
    assert found == dict.fromkeys(table.predicted_labels[0].split("|"), 2)


def test_a_correction_of_the_names_alone_is_refused_and_not_lost(capsmlc, named_folder, tmp_path):
    pd.DataFrame({"text": ["old compiler pointer"] * 2}).to_csv(tmp_path / "in.csv", index=False)
    tag_file(named_folder, tmp_path / "in.csv", tagged := tmp_path / "tagged.csv")
    pd.read_csv(tagged).assign(reviewed="yes", predicted_names="Poetry").to_csv(tagged, index=False)
    again = f"--model={named_folder}", f"--input={tagged}", f"--output={tmp_path / 'again.csv'}"
    for command in (("inspect", f"--data={tagged}"), ("predict", *again)):
        status, _, said = capsmlc(*command)
        assert status == 1 and "'predicted_names' was changed to 'Poetry'" in said


def test_json_lines_say_what_needs_review(capsmlc, named_folder):
    _, out, _ = capsmlc("predict", f"--model={named_folder}", "--format=jsonl", *TEXTS[1:])
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["needs_review"] for row in rows] == [False, True, True]
    assert rows[0]["doubt"] < 0.25 < rows[1]["doubt"] and rows[2]["review_reason"] == "no text"


def test_an_output_replaces_a_file_only_when_told_to(capsmlc, named_folder, tmp_path):
    (tmp_path / "in.csv").write_text("text\na\n")
    (old := tmp_path / "out.csv").write_text("label\nmine\n")
    files = f"--input={tmp_path}/in.csv", f"--output={old}"
    for command, *flags, cause in [
        ("predict", f"--model={named_folder}", *files, "--overwrite"),
        ("suggest", f"--model={named_folder}", *files, "--overwrite"),
        ("audit", files[1], "--overwrite"),
        ("audit", files[1], f"--labels={old}", "--overwrite", "never replaced"),
    ]:
        status, _, err = capsmlc(command, *flags)
        assert status == 1 and cause in err and old.read_text() == "label\nmine\n"
    assert capsmlc("predict", f"--model={named_folder}", *files, "--overwrite")[0] == 0
    assert "predicted_labels" in old.read_text()


def test_rows_keep_their_order_across_chunks(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.data.record._RECORDS", 2)
    texts = TEXTS[:3] * 3
    (tmp_path / "in.txt").write_text("\n".join(texts))
    done = tag_file(classifier, tmp_path / "in.txt", tmp_path / "out.jsonl", max_doubt=1)
    found = pd.read_json(tmp_path / "out.jsonl", lines=True)
    assert "doubtful" not in set(found["review_reason"])
    assert done == (9, (found["needs_review"] == "yes").sum()) and found["text"].tolist() == texts
    assert found["predicted_labels"].tolist() == classifier.predict(texts)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input={0}/in.csv --output={0}/in.csv", "never replaced"),
        ("--input={0}/in.csv --output={0}/out.xls", ".xlsx"),
        ("--input={0}/in.csv --output={0}/out.csv --format=jsonl", "suffix"),
        ("--input={0}/in.csv --max_doubt=0.5", "--output"),
    ],
)
def test_a_mistake_gets_one_message(capsmlc, named_folder, tmp_path, flags, message):
    (tmp_path / "in.csv").write_text("text\na\n")
    status, out, err = capsmlc(
        "predict", f"--model={named_folder}", *flags.format(tmp_path).split()
    )
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["text\na\n"]


def test_each_command_shows_the_names_in_the_language_asked_for(capsmlc, named, tmp_path):
    names = {"de": "Programmieren"}
    labels = named.model_.labels | Labels([Label("C++", "Programming", translations=names)])
    bilingual = copy.copy(named)
    bilingual.model_ = dataclasses.replace(named.model_, labels=labels)
    bilingual.save(tmp_path / "model")
    (data := tmp_path / "in.csv").write_text(f"text,labels\n{TEXTS[1]},Programming\n")
    given = f"--model={tmp_path / 'model'}", "--language=de"
    for command in ("predict", "explain"):
        assert names["de"] in capsmlc(command, *given, TEXTS[1])[1]
    capsmlc("predict", *given, f"--input={data}", f"--output={tmp_path / 'out.csv'}")
    capsmlc("evaluate", *given, f"--data={data}", f"--report={tmp_path / 'out.html'}")
    assert all(names["de"] in (tmp_path / x).read_text("utf-8") for x in ("out.csv", "out.html"))
    assert json.loads(capsmlc("evaluate", *given, f"--data={data}", "--json")[1])["P@1"] == 1


def test_a_language_that_the_vocabulary_lacks_is_refused(named, tmp_path):
    labels = Labels(Label(x, x, translations={"en": x, "de": x}) for x in named.classes_)
    bilingual = copy.copy(named)
    bilingual.model_ = dataclasses.replace(named.model_, labels=labels)
    paths = tmp_path / "in.csv", tmp_path / "out.csv"
    paths[0].write_text("text\na\n")
    with pytest.raises(InputError, match="'de', 'en'"):
        tag_file(bilingual, *paths, options=ReadOptions(language="fi"))


@pytest.mark.parametrize("name", ["[Other]", "<Unknown>", '"Jaws"'])
def test_a_name_that_looks_like_a_list_is_no_correction(name):
    cells = {"predicted_labels": "7", "predicted_names": name, "label_1": "7", "name_1": name}
    cells |= {"model_labels": "7", "reviewed": "x"}
    assert Review(list(cells)).is_done(cells, "row 2")


@pytest.mark.parametrize("suffix", READERS)
def test_notations_stand_beside_the_names(named, tmp_path, suffix):
    labels = named.model_.labels | Labels([Label("C++", "Programming", notation="005.10")])
    numbered = copy.copy(named)
    numbered.model_ = dataclasses.replace(named.model_, labels=labels)
    numbered.save(model := tmp_path / "model")
    (shelf := tmp_path / "shelf").mkdir()
    (shelf / "a.txt").write_text(TEXTS[1])
    tag_documents(model, shelf)
    lines = [line.split("\t")[:-1] for line in (shelf / "a.annif").read_text().splitlines()]
    assert [line for line in lines if len(line) != 2] == [["<C++>", "Programming", "005.10"]]

    once, twice = tmp_path / f"1.{suffix}", tmp_path / f"2.{suffix}"
    tag_file(numbered, shelf / "a.txt", once)
    tag_file(numbered, once, twice)
    table = READERS[suffix](twice)
    assert [*table] == [*READERS[suffix](once)] and "005.10" in table["predicted_notations"][0]
    assert "005.10" in table.filter(regex="notation_").to_numpy()
    save(table.assign(reviewed="yes"), once)
    assert "C++" in next(Corpus(once).records("train")).labels
    save(table.assign(reviewed="yes", predicted_notations="821"), once)
    with pytest.raises(InputError, match="'predicted_notations' was changed to '821'"):
        list(Corpus(once).records("train"))


def test_an_unclear_mark_stops_tagging_again(named, tmp_path):
    (tagged := tmp_path / "in.csv").write_text(
        "text,predicted_labels,reviewed,model_labels\nx,Crime,nope,Crime\n"
    )
    with pytest.raises(InputError, match="line 2: 'nope'"):
        tag_file(named, tagged, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
