"""`.keras` files that an earlier release saved."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import HyperCaps

FOLDER = Path(__file__).with_name("keras_files")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_it_gives_the_scores_that_it_gave(name):
    model = keras.saving.load_model(FOLDER / f"{name}.keras")
    assert_allclose(model(np.array(EXPECTED["tokens"])), EXPECTED["scores"][name], atol=1e-4)


def test_a_frozen_layer_is_still_frozen_when_the_file_is_opened(tmp_path):
    model = HyperCaps(4, 30)
    model.get_layer("embedding").trainable = False
    model.save(tmp_path / "frozen.keras")
    opened = keras.saving.load_model(tmp_path / "frozen.keras")
    assert not opened.get_layer("embedding").trainable and opened.get_layer("routing").trainable
