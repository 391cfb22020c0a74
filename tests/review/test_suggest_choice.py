"""The choice of texts, given probabilities whose meaning is plain."""

import numpy as np

from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.review import suggesting
from keras_capsmlc.review.suggesting import choose
from tests.pipeline.test_choosing import answer


def chosen(texts, scores, counts, count):
    counts, scores = np.array(counts), np.array(scores)
    rankings = (
        answer(scores[start : start + 7], OperatingPoint(0.5)) for start in range(0, len(texts), 7)
    )
    return choose(texts, rankings, counts, count)


def alike(count, topic="book"):
    return [f"{topic} about {topic}s {topic}{n}" for n in range(count)]


def test_a_doubtful_text_comes_before_sure_ones():
    scores = [[0.99, 0.01]] * 5 + [[0.5, 0.5]] + [[0.01, 0.99]] * 5
    assert chosen(alike(11), scores, [50, 50], 1) == [5]


def test_a_text_that_may_have_a_rare_label_comes_first():
    scores = [[0.5, 0.4, 0.0]] * 9 + [[0.5, 0.0, 0.4]]
    assert chosen(alike(10), scores, [50, 50, 2], 1) == [9]
    assert chosen(alike(10), scores, [50, 2, 50], 1) != [9]


def test_a_batch_spreads_over_rare_labels():
    scores = [[0.1, 0.6, 0.0]] * 10 + [[0.1, 0.0, 0.6]] * 10
    assert sum(place >= 10 for place in chosen(alike(20), scores, [50, 1, 2], 8)) in (3, 4)


def test_a_batch_spreads_over_topics():
    texts = alike(10, "ship") + alike(10, "horse") + alike(10, "moon")
    assert {place // 10 for place in chosen(texts, [[0.5, 0.5]] * 30, [9, 9], 3)} == {0, 1, 2}


def test_a_text_like_no_other_comes_last():
    assert chosen(["qwzx vbnm", *alike(10)], [[0.5, 0.5]] * 11, [9, 9], 99)[-1] == 0


def test_a_label_with_no_texts_gets_its_best_text_however_sure_the_model_is_of_it():
    scores = [[0.5, 0.5, 0.001, 0.001]] * 20
    scores[16] = [0.999, 0.0, 0.02, 0.001]
    first, *others = chosen(alike(20), scores, [5, 5, 0, 0], 4)
    assert first == 16
    assert len(set(others) - {16}) == 3


def test_a_shortlist_reaches_past_a_crowd_of_the_most_doubtful(monkeypatch):
    monkeypatch.setattr(suggesting, "_LEAST_SHORTLIST", 20)
    texts = alike(100, "ship") + alike(100, "horse")
    scores = [[0.5, 0.5]] * 100 + [[0.6, 0.4]] * 100
    assert {place // 100 for place in chosen(texts, scores, [9, 9], 2)} == {0, 1}
