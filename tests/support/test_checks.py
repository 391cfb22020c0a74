import math

import numpy as np
import pytest

from keras_capsmlc.errors import InputError
from keras_capsmlc.support.checks import require_counts, require_non_negative


@pytest.mark.parametrize("value", [0, -1, 2.5, "3", None])
def test_a_bad_count_is_named(value):
    with pytest.raises(InputError, match=f"Received: beams={value!r}$"):
        require_counts(units=np.int64(1), beams=value)


@pytest.mark.parametrize("value", [-0.1, math.nan, math.inf, "3"])
def test_a_bad_weight_is_named(value):
    with pytest.raises(InputError, match=f"Received: ridge={value!r}$"):
        require_non_negative(sparsity=0, ridge=value)
