"""`.keras` files that an earlier release saved."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).with_name("keras_files")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_it_gives_the_scores_that_it_gave(name):
    model = keras.saving.load_model(FOLDER / f"{name}.keras")
    assert_allclose(model(np.array(EXPECTED["tokens"])), EXPECTED["scores"][name], atol=1e-4)
