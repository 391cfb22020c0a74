import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_capsmlc.support.look_up import marked, spans, take

STARTS = st.integers(-(2**31), 2**31 - 10) | st.integers(-9, 9)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@given(st.lists(st.tuples(STARTS, st.integers(0, 5)), max_size=6))
def test_spans_are_pythons_ranges(dtype, ranges):
    starts, lengths = np.array(ranges, dtype).reshape(-1, 2).T
    owners, numbers = spans(tf.constant(starts), tf.constant(starts + lengths))
    wanted = [(at, start + n) for at, (start, length) in enumerate(ranges) for n in range(length)]
    assert list(zip(owners.numpy(), numbers.numpy(), strict=True)) == wanted
    assert numbers.dtype == dtype


@given(st.lists(st.integers(0, 6), max_size=12))
def test_take_and_marked_index_as_numpy_does(places):
    places, values = np.array(places, "int32"), np.arange(14.0).reshape(7, 2)
    np.testing.assert_array_equal(take(values, places), values[places])
    np.testing.assert_array_equal(marked(places, 7), np.isin(np.arange(7), places))
