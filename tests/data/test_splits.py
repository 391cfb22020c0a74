"""A column that says which split each row is in."""

import json

import pytest

from keras_capsmlc.data import Corpus, ReadOptions
from keras_capsmlc.errors import InputError

SPLITS = {"train": ["w", "z"], "validation": ["x"], "test": ["y"]}


def table(name, cells=("Train", "dev", "TEST", "training")):
    rows = [f"{text},a,{cell}\n" for text, cell in zip("wxyz", cells, strict=False)]
    return f"text,labels,{name}\n" + "".join(rows)


def texts(corpus):
    return {split: [record.text for record in corpus.records(split)] for split in corpus.splits}


@pytest.mark.parametrize("name", ["Split", "ml_use"])
def test_a_column_called_split_gives_the_splits(write, name):
    corpus = Corpus(path := write("a.csv", table(name)))
    assert (texts(corpus), corpus.default_test_split) == (SPLITS, "test")
    assert f"splits from '{name}'" in str(corpus.readings[0])
    assert texts(Corpus(path, ReadOptions(split_columns="none"))) == {"train": [*"wxyz"]}


def test_the_last_of_many_rows_may_be_the_test(write, stdin):
    records = [{"text": "x", "label": "a", "meta": {"split": "train"}}] * 300
    records += [{"text": "y", "label": "b > c", "meta": {"split": "test"}}]
    stdin("\n".join(map(json.dumps, records)))
    assert texts(corpus := Corpus("-")) == {"train": ["x"] * 300, "test": ["y"]}
    assert corpus.hierarchy() is None


def test_a_column_with_another_name_needs_a_flag_which_a_model_remembers(write):
    with pytest.raises(InputError, match="--split_columns='part'.*--split_columns=none"):
        texts(Corpus(path := write("a.csv", table("part"))))
    for flag, expected in {"part": SPLITS, "none": {"train": [*"wxyz"]}}.items():
        corpus = Corpus(path, ReadOptions(split_columns=flag))
        assert texts(corpus) == texts(Corpus(path, columns=corpus.columns)) == expected


@pytest.mark.parametrize(
    ("names", "marks"),
    [("is_test", "0 1"), ("Train", "TRUE FALSE"), ("in_train,in_test", "1,0 0,1")],
)
def test_a_0_1_column_that_may_mark_a_split_is_no_label_unasked(write, names, marks):
    path = write("a.csv", "text,a,b,{}\nx,1,0,{}\ny,0,1,{}\n".format(names, *marks.split()))
    with pytest.raises(InputError, match=f"--split_columns='{names}'"):
        texts(Corpus(path))
    corpus = Corpus(path, ReadOptions(split_columns=names))
    assert (texts(corpus), corpus.columns["labels"]) == (
        {"train": ["x"], "test": ["y"]},
        ["a", "b"],
    )
    labels = Corpus(path, ReadOptions(split_columns="none")).columns["labels"]
    assert labels == ["a", "b", *names.split(",")]


def test_labels_may_be_called_train_and_test(write):
    corpus = Corpus(write("a.csv", "text,topic\nx,train\ny,test\n"))
    assert [record.labels for record in corpus.records("train")] == [("train",), ("test",)]


@pytest.mark.parametrize("cell", ["unused", "1", "2"])
def test_a_cell_that_names_no_split_is_refused(write, cell):
    with pytest.raises(InputError, match=f"line 3: .*'{cell}'.*--split_columns=none"):
        texts(Corpus(write("a.csv", table("split", ["train", cell]))))


def test_a_file_of_test_rows_is_scored_but_not_trained_on(write):
    corpus = Corpus(test := write("b.csv", table("split", ["test"])))
    assert corpus.default_test_split == "test"
    with pytest.raises(InputError, match="no train split.*--split_columns=none"):
        corpus.records("train")
    assert texts(Corpus([write("a.csv", "text,tag\nv,a"), test])) == {"train": ["v"], "test": ["w"]}


@pytest.mark.parametrize("first", ["train-1.csv", "part-1.csv"])
def test_a_test_row_among_a_folders_training_rows_is_refused(write, tmp_path, first):
    write(first, "text,labels\nv,a\n")
    write(first.replace("1", "2"), table("split", ["train", "test"]))
    with pytest.raises(InputError, match="2.csv, line 3: a test row"):
        texts(Corpus(tmp_path))
