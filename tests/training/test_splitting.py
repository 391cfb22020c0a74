import random

import numpy as np
import pytest

from keras_capsmlc import Labels
from keras_capsmlc.data import Record
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training import near_copies
from keras_capsmlc.training.folds import group_k_fold, set_aside
from keras_capsmlc.training.reading import Material, read


def tickets(count):
    """Each ticket, its follow-up, and the same in capitals."""
    chance = random.Random(0)
    firsts = [" ".join(f"w{chance.randrange(2_000)}" for _ in range(12)) for _ in range(count)]
    return firsts + [f"Re: {x}. Any news on this?" for x in firsts] + [x.upper() for x in firsts]


def labelled(texts, labels):
    return read(Material(map(Record, texts, labels)), Labels(), False, Progress(False)).training


@pytest.mark.parametrize("most", [8_000_000, 12_000])
def test_a_ticket_and_its_follow_up_are_copies_and_others_are_not(most, monkeypatch):
    monkeypatch.setattr(near_copies, "_MOST_GRAMS", most)
    alike = [f"Question about the {word}." for word in ("canoe", "dinghy", "yacht")]
    groups = near_copies.copy_groups(Texts.read([tickets(200) + alike]))
    first, follow_up, shouted = groups[:600].reshape(3, -1)
    assert (first == shouted).all() and np.mean(first == follow_up) > 0.9
    assert len({*first, *groups[600:]}) == 203


def test_a_long_footer_makes_no_copies():
    footer = " ".join(f"legal{n}" for n in range(350))
    texts = [text + f" {footer}" * (n % 200 < 150) for n, text in enumerate(tickets(200)[:400])]
    first, follow_up = near_copies.copy_groups(Texts.read([texts])).reshape(2, -1)
    assert len(set(first)) == 200 and np.mean(first == follow_up) > 0.9


def test_copies_stay_on_one_side_of_every_fold_and_of_the_validation_split():
    texts = labelled(tickets(400), [("ab"[n % 2],) for n in range(1_200)])
    for _, each in group_k_fold(texts.numbered(Labels(["a", "b"])), 5, 0, False):
        assert len(each.rows) == 3 * len(set(each.rows % 400))
    _, held = set_aside(texts, seed=0)
    strings = [held.texts.string(row) for row in range(len(held))]
    assert 60 < len(held) == 3 * sum(text.isupper() for text in strings) < 200


def test_the_validation_split_is_bounded_and_leaves_every_label_to_training():
    labels = [(f"rare{n}",) if n < 50 else () for n in range(60_000)]
    training, held = set_aside(labelled([f"text {n}" for n in range(60_000)], labels), seed=0)
    assert 4_990 <= len(held) <= 5_000 and len(training) + len(held) == 60_000
    assert held.is_blank.all()
