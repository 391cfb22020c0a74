import json

import pytest

from keras_capsmlc import InputError, Labels, TextClassifier
from keras_capsmlc.labels import Label
from keras_capsmlc.review.suggesting import suggest, suggest_texts
from tests.corpus import make_texts


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_rows_come_with_guesses_and_without_blanks_copies_or_labelled_texts(classifier, tmp_path):
    fresh, learned = make_texts(12, seed=7)[0], make_texts(300)[0][:3]
    texts = ["", " ", *fresh, *learned, *(f"{text}!" for text in fresh + learned)]
    rows = [{"id": n, "text": text, "shelf": "007"} for n, text in enumerate(texts)]
    path = write_lines(tmp_path / "in.jsonl", rows)
    done = write_lines(tmp_path / "done.jsonl", [{"text": fresh[0].title(), "labels": ["Crime"]}])

    with pytest.warns(UserWarning, match="Only 14 of the 32"):
        places = suggest(classifier, path, tmp_path / "next.jsonl", 20, labelled=done)

    suggested = read_lines(tmp_path / "next.jsonl")
    assert sorted(places) == list(range(3, 17))
    assert [{name: row[name] for name in rows[0]} for row in suggested] == [rows[n] for n in places]
    guesses = classifier.predict([texts[place] for place in places])
    assert [row["predicted_labels"] for row in suggested] == guesses
    assert {"needs_review", "doubt", "label_1", "score_1"} <= suggested[0].keys()
    with pytest.raises(InputError, match="never replaced"):
        suggest(classifier, path, done, 5, labelled=done)


def test_texts_with_no_telling_word_come_before_plain_ones(classifier):
    vague = ["a very long book about the old", "this first new good book", "with and for and from"]
    texts = make_texts(60, seed=8)[0] + vague
    assert {60, 61, 62} <= set(suggest_texts(classifier, texts, 8))


def test_a_label_with_no_texts_gets_a_text_that_names_it(model_folder):
    model = TextClassifier.load(model_folder).update(Labels([Label("cooking", "Soup recipes")]))
    texts = make_texts(40, seed=8)[0]
    texts[23] = "a dragon and a wizard in a novel story with soup recipes"
    assert suggest_texts(model, texts, 5)[0] == 23


def test_no_texts_and_a_bad_count(classifier):
    with pytest.raises(InputError, match="no text to suggest"):
        suggest_texts(classifier, ["", None], 1)
    with pytest.raises(InputError, match="count=0"):
        suggest_texts(classifier, ["a dragon"], 0)
