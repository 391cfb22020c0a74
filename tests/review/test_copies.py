import random

import numpy as np
import pytest

from keras_capsmlc.review.copies import first_copies
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.near_copies import copy_groups


def random_words(chance, count):
    return [f"w{chance.randrange(3000)}" for _ in range(count)]


def test_copies_are_found_by_the_rule_that_training_uses():
    chance, texts = random.Random(0), []
    for _ in range(150):
        words = random_words(chance, 60)
        texts.append(" ".join(words))
        for place in chance.sample(range(60), chance.randrange(12)):
            words[place] = random_words(chance, 1)[0]
        texts.append(" ".join(words))
    chance.shuffle(texts)
    groups = copy_groups(Texts.read([texts]), quotes=False).tolist()
    assert 30 < len(texts) - len(set(groups)) < 120
    assert first_copies(texts).tolist() == list(map(groups.index, groups))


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
    assert first_copies([one, other]).tolist() == [0, 0 if are_copies else 1]


def test_texts_without_words_are_in_no_group():
    assert first_copies(["", " \u200b\n", "?!", "a\ud800"]).tolist() == [-1, -1, -1, 3]
    assert first_copies([""]).tolist() == [-1]
    assert first_copies([]).tolist() == []


def test_many_copies_are_found_and_a_shared_footer_makes_none():
    footer = " ".join(random_words(random.Random(1), 30))
    firsts = first_copies(f"{footer} number{n % 1000}" for n in range(2000))
    assert np.all(firsts == np.arange(2000) % 1000)


def test_a_text_that_says_more_than_another_is_no_copy_of_it():
    asked = "I want to cancel my card"
    texts = [asked, "I do not want to cancel my card", f"{asked} and get the annual fee back"]
    assert first_copies(texts).tolist() == [0, 1, 2]
