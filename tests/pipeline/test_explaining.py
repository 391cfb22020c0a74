import json
import tracemalloc
from pathlib import Path

from keras_capsmlc import TextClassifier, review
from keras_capsmlc.data.columns.own_columns import CUT
from keras_capsmlc.reports import format_explanation
from tests.corpus import make_texts


def test_one_very_long_word_does_not_make_every_word_as_large():
    classifier = TextClassifier.load(
        Path(__file__).parents[1] / "saving/formats/1" / "fasttext-default"
    )
    classifier.predict(["a wizard"])  # Traces the graph.
    tracemalloc.start()
    try:
        explanation = classifier.explain(f"a wizard {'x' * 40_000} {'the ' * 1_000}")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # In an array of fixed-width strings, the words would take 160 MB for each deleted word.
    assert len(explanation.words) == 1_003 and peak < 20e6


def test_each_label_says_whether_it_was_chosen(classifier):
    explanation = classifier.explain("a dragon and a wizard", top_k=5)
    chosen = [evidence.label for evidence in explanation.labels if evidence.selected]
    assert chosen == classifier.predict([explanation.text])[0] and 0 < len(chosen) < 5


def test_explain_says_why_a_text_needs_review(capsmlc, model_folder, classifier, tmp_path):
    texts = [*make_texts(10, 7)[0], "qwerty zxcv"]
    reasons = classifier.rank(texts).review_reason.tolist()
    assert reasons[-1] and "needs review" not in format_explanation(
        classifier.explain(texts[reasons.index("")]), colour=False
    )
    assert review.explain(classifier, f"{texts[0]} {CUT}").review_reason == "cut"
    (document := tmp_path / "odd.txt").write_text(texts[-1])
    command = "explain", f"--model={model_folder}", f"--document={document}"
    found = json.loads(capsmlc(*command, "--json", f"--report={tmp_path / 'why.html'}")[1])
    assert (found["needs_review"], found["review_reason"]) == (True, reasons[-1])
    assert found["document"] == str(document)
    for shown in (capsmlc(*command)[1], (tmp_path / "why.html").read_text("utf-8")):
        assert "This text needs review: " in shown and "odd.txt" in shown
