import numpy as np
import pytest

from keras_capsmlc.models.baseline_layers import PackTokens


def test_tokens_keep_their_order_and_the_padding_goes():
    packed = PackTokens()(np.array([[0, 9, 0, 3, 5, 0], [0, 0, 0, 0, 0, 4]]))
    assert packed.numpy().tolist() == [[9, 3, 5], [4, 0, 0]]


@pytest.mark.parametrize("shape", [(2, 3), (2, 0), (0, 3)])
def test_one_column_stays(shape):
    assert PackTokens()(np.zeros(shape, "int32")).shape == (shape[0], 1)
