import random
from itertools import combinations, pairwise

import numpy as np
import pytest

from keras_capsmlc.review import copies
from keras_capsmlc.review.copies import copy_groups


def random_words(chance, count):
    return [f"w{chance.randrange(3000)}" for _ in range(count)]


def test_groups_are_those_of_comparing_every_pair():
    chance, texts = random.Random(0), []
    for _ in range(150):
        words = random_words(chance, 60)
        texts.append(" ".join(words))
        for place in chance.sample(range(60), chance.randrange(12)):
            words[place] = random_words(chance, 1)[0]
        texts.append(" ".join(words))
    chance.shuffle(texts)
    grams = [{*text.split(), *pairwise(text.split())} for text in texts]
    expected = list(range(len(texts)))
    for a, b in combinations(range(len(texts)), 2):
        if len(grams[a] & grams[b]) / len(grams[a] | grams[b]) >= 0.8:
            expected[b] = a
    assert 30 < len(texts) - len(set(expected)) < 120
    assert copy_groups(texts).tolist() == expected


@pytest.mark.parametrize(
    ("one", "other", "are_copies"),
    [
        ("It’s “Größe”.", "it's  GRO\u0308SSE", True),
        ("机器学习是人工智能的一个分支领域之一", "机器学习是人工智能的一个分支领域之一啊。", True),
        ("Learn C++", "Learn C#", False),
        ("Fine 😀", "Fine 😡", False),
        ("dog bites man", "man bites dog", False),
        ("कि", "की", False),
    ],
)
def test_what_counts_as_a_copy(one, other, are_copies):
    assert copy_groups([one, other]).tolist() == [0, 0 if are_copies else 1]


def test_texts_without_words_are_in_no_group():
    assert copy_groups(["", " \u200b\n", "?!", "a\ud800"]).tolist() == [-1, -1, -1, 3]
    assert copy_groups([""]).tolist() == [-1]
    assert copy_groups([]).tolist() == []


def test_many_copies_of_one_text_are_not_compared_pair_by_pair(monkeypatch):
    compared, overlaps = [], copies._overlaps
    monkeypatch.setattr(copies, "_overlaps", lambda g, p: compared.append(len(p)) or overlaps(g, p))
    shared = " ".join(random_words(random.Random(1), 30))
    groups = copy_groups(f"{shared} number{n % 1000}" for n in range(2000))
    assert np.all(groups == 0)
    assert compared[0] < 10 * 2000
