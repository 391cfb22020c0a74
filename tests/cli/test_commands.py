import csv
import io
import json
import shutil

import pytest

from tests.corpus import HIERARCHY, make_texts


def test_an_excel_file_goes_through_every_command_with_no_format_flags(capsmlc, tmp_path):
    data, model = tmp_path / "books.csv", f"--model={tmp_path / 'model'}"
    with data.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Spring catalogue", "", ""], ["ID", "Text", "Labels"]])
        for number, (text, labels) in enumerate(zip(*make_texts(150), strict=True)):
            paths = [" > ".join([*HIERARCHY.parents(label), label]) for label in labels]
            writer.writerow([f"{number:03}", f"={text}", "|".join(paths)])

    summary = json.loads(capsmlc("inspect", f"--data={data}", "--json")[1])
    assert summary["texts"] == 150 and "Fantasy" in summary["labels"]
    status, out, _ = capsmlc("train", f"--data={data}", model, "--architecture=svm")
    assert status == 0 and "5 folds" in out and "tail nDCG@5" in out
    out = capsmlc("evaluate", f"--data={data}", model, "--json", f"--report={tmp_path / 'r.html'}")[
        1
    ]
    assert json.loads(out)["micro-F1"] > 0.9 and "Fantasy" in (tmp_path / "r.html").read_text()
    labels = json.loads(capsmlc("explain", model, "--json", "a good wizard")[1])["labels"]
    assert [(x["label"], x["words"][0]["word"]) for x in labels][-1] == ("Fantasy", "wizard")
    rows = list(
        csv.reader(io.StringIO(capsmlc("predict", model, f"--input={data}", "--format=csv")[1]))
    )
    assert len(rows) == 151 and rows[1][0] == "000"
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_train_never_reads_the_test_split(capsmlc, corpus_folder, tmp_path):
    data = shutil.copytree(corpus_folder, tmp_path / "data")
    (data / "test.jsonl").write_text("{broken")
    assert (
        capsmlc("train", f"--data={data}", f"--model={tmp_path / 'm'}", "--architecture=svm")[0]
        == 0
    )
    assert not (tmp_path / "m" / "checkpoint").exists()


def test_predict_writes_a_line_for_each_record_in_order(
    capsmlc, model_folder, corpus_folder, classifier
):
    path = corpus_folder / "test.jsonl"
    out = capsmlc(
        "predict", f"--model={model_folder}", f"--input={path}", "--format=jsonl", "--top_k=2"
    )[1]
    rows, records = (
        [json.loads(line) for line in text.splitlines()] for text in (out, path.read_text())
    )
    assert [row["id"] for row in rows] == list(range(60))
    assert [row["labels"] for row in rows] == classifier.predict([r["text"] for r in records])
    assert all(sorted(s := list(row["scores"].values()), reverse=True) == s[:2] for row in rows)


def test_the_table_scores_every_chosen_label_beyond_top_k(capsmlc, model_folder):
    command = ("predict", f"--model={model_folder}", "--choose=3", "dragon story")
    expected = json.loads(capsmlc(*command, "--format=jsonl", "--top_k=3")[1])["scores"]
    lines = [line.split(maxsplit=2) for line in capsmlc(*command, "--top_k=1")[1].splitlines()[1:]]
    assert len(lines) == 3
    assert {label: float(score) for _, score, label in lines} == pytest.approx(expected, abs=1e-3)


def test_evaluate_reports_beside_the_baseline_and_names_an_unseen_label_once(
    capsmlc, model_folder, tmp_path
):
    (tmp_path / "test.csv").write_text(
        "text,labels\ndragon story,Fantasy\nrose,Plants\nsoil,Plants\n"
    )
    flags = [
        f"--model={model_folder}",
        f"--data={tmp_path / 'test.csv'}",
        f"--report={tmp_path / 'r.html'}",
    ]
    status, out, err = capsmlc("evaluate", *flags)
    assert status == 0 and "tf-idf linear" in out and err.count("Plants") == 1
    assert "Poincaré" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fly", "No command 'fly'"),
        ("train", "--model"),
        ("train --model={new} --colour=red", "colour"),
        ("train --model={new} data.csv", "only flags"),
        ("train --model={new} --data={tmp}/missing.csv", "missing.csv"),
        ("train --model={new} --data={tmp}/broken.jsonl", "broken.jsonl, line 2"),
        ("train --model={new} --data={tmp}/columns.csv", "--label_column"),
        ("train --model={new} --options=fast", "name=value"),
        ("train --model={model}", "--overwrite"),
        ("train --model={tmp} --overwrite", "not a model"),
        ("train --model={tmp}/broken.jsonl/model", "cannot write there"),
        ("predict --model={tmp} text", "not a model"),
        ("predict --model={new} text", "no such folder"),
        ("predict --model={model} --threshold=2 text", "from 0 to 1"),
        ("predict --model={model} --input={tmp}/missing.txt", "missing.txt"),
        ("evaluate --model={model}", "--data"),
        ("explain --model={model}", "Give a text"),
        ("export --model={model} --out={tmp}/broken.jsonl", "cannot write there"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(
    command, message, capsmlc, model_folder, tmp_path
):
    (tmp_path / "broken.jsonl").write_text('{"text": "a", "labels": ["b"]}\n{"text": \n')
    (tmp_path / "columns.csv").write_text("text,author,year\na,b,c\n")
    before = {*tmp_path.iterdir(), *model_folder.iterdir()}
    places = {"tmp": tmp_path, "new": tmp_path / "new", "model": model_folder}
    status, out, err = capsmlc(*(part.format(**places) for part in command.split()))
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err
    assert before == {*tmp_path.iterdir(), *model_folder.iterdir()}


def test_help_and_reading_do_not_import_tensorflow(python):
    script = """
import sys
from keras_capsmlc.cli.main import COMMANDS, main
reading = ["inspect", "--data=keras_capsmlc/data/sample"]
for arguments in [["--help"], ["models"], reading, *([name, "--help"] for name in COMMANDS)]:
    assert main(arguments) == 0
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    out = python("-c", script)
    assert "--cpu_replicas" in out and "role::program" in out and "sleec" in out


@pytest.mark.parametrize("name", ["checkpoint/notes.txt", "weights-epoch3.npz"])
def test_a_folder_with_files_that_only_look_like_ours_is_refused(
    name, capsmlc, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine" / name).parent.mkdir(parents=True)
    (tmp_path / "mine" / name).write_text("mine")
    assert "not a model" in capsmlc("train", "--model=~/mine", "--overwrite")[2]
