import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from keras_capsmlc.support import sketch
from keras_capsmlc.support.sketch import share_in, sketch_of


@pytest.mark.parametrize("trained", [500, 10_000])
def test_the_share_is_that_of_the_distinct_texts(trained):
    sketches = [sketch_of(f"text {number}" for number in range(trained))]
    known, new = [f"text {n}" for n in range(500)], [f"new {n}" for n in range(4_500)]
    assert share_in(sketches, known * 20 + new) == pytest.approx(0.1, abs=0.05)
    assert share_in(sketches, new) == 0 and share_in(sketches, known) > 0.8


def test_one_text_cannot_be_told_from_the_sums():
    sums = sketch_of(f"text {number}" for number in range(400))["sums"]
    hashes = [sketch._hash(f"text {number}") for number in range(800)]
    agreement = [sketch._sums([each], len(sums)) @ sums for each in hashes]
    assert roc_auc_score(np.arange(800) < 400, agreement) < 0.8
    assert share_in([sketch_of(["one", "two"])], ["one"]) is None
