import json
import warnings

import pytest

from keras_capsmlc.cli.main import main
from keras_capsmlc.data import Corpus, corpus_statistics, format_summary, summarise
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.labels import Label, Labels

NAMES = "label,name\nb,Birds\no,Owls\n"


@pytest.fixture
def corpus(write, tmp_path):
    write("train.csv", "text,labels\none two,a|b\nOne  two,a\nthree,a|b\nfour five six,\n")
    write("test.csv", "text,labels\nthree,b|new\x1b\n")
    write("hierarchy.tsv", "a\tb\na\tunused\n")
    return Corpus(tmp_path)


def test_summary(corpus):
    summary = json.loads(json.dumps(summarise(corpus)))
    assert (summary["texts"], summary["labels"]) == (4, {"a": 3, "b": 2})
    assert (summary["head"], summary["tail"]) == (["a"], ["b"])
    train = summary["splits"]["train"]
    assert train["words"] == {"min": 1, "median": 2, "mean": 2, "p95": 3, "max": 3}
    assert train["duplicates"] == train["duplicates_with_other_labels"] == 1
    assert train["unlabelled_texts"] == 1
    assert summary["splits"]["test"]["labels_not_in_train"] == ["new\x1b"]
    assert summary["overlaps"] == [{"splits": ["train", "test"], "texts": 1}]
    assert summary["hierarchy"]["breaks"] == [{"label": "b", "missing_parent": "a", "texts": 1}]
    assert summary["hierarchy"]["labels_not_in_train"] == ["unused"]


@pytest.mark.parametrize(
    "other", ["Fish", "fish.", "fi-sh", "\uff46\uff49\uff53\uff48", "\ufb01sh"]
)
def test_labels_spelled_almost_alike_are_pointed_out(write, other):
    summary = summarise(Corpus(write("a.csv", f"text,labels\na,fish|C+\nb,{other}|C++\n")))
    assert summary["similar_labels"] == [sorted(["fish", other])]
    assert "Labels spelled almost alike" in format_summary(summary)


@pytest.mark.parametrize(("is_thesaurus", "breaks"), [(False, 1), (True, 0)])
def test_a_text_need_not_have_a_thesaurus_broader_terms(write, is_thesaurus, breaks):
    labels = Labels(["b", Label("o", parents=["b"])], is_thesaurus)
    summary = summarise(Corpus(write("a.csv", "text,labels\nhoot,o\n")), labels=labels)
    assert summary["hierarchy"]["texts_with_breaks"] == breaks


def test_a_given_hierarchy_is_the_one_checked(corpus):
    breaks = summarise(corpus, Hierarchy([("b", "a")]))["hierarchy"]["breaks"]
    assert breaks == [{"label": "a", "missing_parent": "b", "texts": 1}]


def test_the_printed_summary(corpus):
    text = format_summary(summarise(corpus))
    assert "Texts in both train and test: 1" in text and "b without a" in text
    assert "\x1b" not in text


def test_a_file_with_no_labels(write):
    summary = summarise(Corpus(write("a.csv", "text,labels\nx,\n")))
    assert "No text has a label" in format_summary(summary)


def test_the_papers_statistics(corpus):
    tables = corpus_statistics(corpus)
    sizes = {"N_train": 4, "N_test": 1, "W_train": 2, "W_test": 1}
    assert tables["chen"] == sizes | {"L": 1.25, "I": 2.5, "#H": 1, "H": 3, "#T": 1, "T": 2}
    assert tables["aly"] == {
        "texts": 5,
        "mean_tokens": 1.8,
        "classes": 3,
        "classes_by_level": [2, 1],
        "mean_labels": 1.6,
        "co_occurrences": 4,
        "co_occurrence_entropy": pytest.approx(0.96096, abs=1e-4),
        "texts_per_class_std": pytest.approx(1.2472, abs=1e-4),
    }


def test_inspect_says_how_it_read_and_what_it_doubts(write, capsys):
    data = write("a.csv", "body,year,tags\nx,1,b|o\ny,2,b|t\nz,3,b|e\x9b\n")
    tree, names = write("h.csv", "o,b\nt,b\n"), write("labels.csv", NAMES)
    arguments = ["inspect", f"--data={data}", f"--hierarchy={tree}", f"--labels={names}"]
    with warnings.catch_warnings(action="always"):
        assert main([*arguments, "--json"]) == 0
        out, err = capsys.readouterr()
        assert main(arguments) == 0
    columns = {"text": ["body"], "labels": ["tags"], "id": None, "ignored": ["year"]}
    assert json.loads(out)["columns"] == columns and "\x9b" not in out
    assert "upside down" in err
    text = capsys.readouterr().out
    assert "text from 'body'; labels from 'tags'; ignored 'year'" in text
    assert "b  Birds" in text and "vocabulary lacks: 2" in text and "standard error: 1" in text
