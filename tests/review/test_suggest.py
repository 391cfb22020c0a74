import json

import pytest

from keras_capsmlc import InputError, Labels, TextClassifier
from keras_capsmlc.labels import Label
from keras_capsmlc.review.suggest import suggest_texts
from tests.corpus import make_texts


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_rows_come_as_predict_writes_them_without_blanks_copies_or_labelled_texts(
    capsmlc, model_folder, tmp_path
):
    fresh, learned = make_texts(12, seed=7)[0], make_texts(300)[0][:3]
    texts = ["", " ", *fresh, *learned, *(f"{text}!" for text in fresh + learned)]
    rows = [{"id": n, "text": text, "shelf": "007"} for n, text in enumerate(texts)]
    given = f"--model={model_folder}", f"--input={write_lines(tmp_path / 'in.jsonl', rows)}"
    done = write_lines(tmp_path / "done.jsonl", [{"text": fresh[0].title(), "labels": ["Crime"]}])

    status, _, messages = capsmlc(
        "suggest", *given, "--count=20", f"--data={done}", f"--output={tmp_path}/next.jsonl"
    )
    capsmlc("predict", *given, f"--output={tmp_path}/all.jsonl")

    suggested, tagged = read_lines(tmp_path / "next.jsonl"), read_lines(tmp_path / "all.jsonl")
    assert status == 0
    assert sorted(row["text"] for row in suggested) == sorted(fresh[1:])
    for row in suggested:
        assert list(row) == list(tagged[row["id"]])
        assert row == pytest.approx(tagged[row["id"]], abs=2e-4)


def test_texts_with_no_telling_word_come_before_plain_ones(classifier):
    vague = ["a very long book about the old", "this first new good book", "with and for and from"]
    texts = make_texts(60, seed=8)[0] + vague
    assert {60, 61, 62} <= set(suggest_texts(classifier, texts, 8))


def test_a_label_with_no_texts_gets_a_text_that_names_it(model_folder):
    model = TextClassifier.load(model_folder).update(Labels([Label("cooking", "Soup recipes")]))
    texts = make_texts(40, seed=8)[0]
    texts[23] = "a dragon and a wizard in a novel story with soup recipes"
    assert suggest_texts(model, texts, 5)[0] == 23


def test_too_few_texts_and_bad_counts(classifier):
    with pytest.warns(UserWarning, match="Only 1 of the 3"):
        assert suggest_texts(classifier, ["", "a dragon", "A dragon."], 2) == [1]
    with pytest.raises(InputError, match="no text to suggest"):
        suggest_texts(classifier, ["", None], 1)
    with pytest.raises(InputError, match="count=0"):
        suggest_texts(classifier, ["a dragon"], 0)
