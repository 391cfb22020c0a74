import tracemalloc
from pathlib import Path

from keras_capsmlc import TextClassifier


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
