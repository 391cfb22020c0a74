import keras
import numpy as np
import pytest
import scipy.sparse

from keras_capsmlc.initializers import LabelCooccurrence
from keras_capsmlc.layers.class_caps import ClassCaps

LABELS = np.array([[1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]])
START = LabelCooccurrence([[0, 1], [0, 2]])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_patterns_are_the_label_sets_by_frequency(form):
    assert LabelCooccurrence.from_labels(form(LABELS)).patterns == [[0, 1], [0, 2]]


def test_stored_zeros_and_unsorted_rows_do_not_make_patterns():
    labels = scipy.sparse.csr_array(([1, 1, 0, 1, 1], [1, 0, 2, 0, 1], [0, 3, 5]), shape=(2, 3))
    assert LabelCooccurrence.from_labels(labels).patterns == [[0, 1]]


def test_a_dense_kernel_starts_at_the_upper_bound():
    layer = keras.layers.Dense(4, kernel_initializer=START)
    layer = keras.layers.Dense.from_config(layer.get_config())
    layer.build((None, 20))
    kernel = layer.kernel.numpy()
    assert kernel[:2].tolist() == [[0.5, 0.5, 0, 0], [0.5, 0, 0.5, 0]]
    assert np.abs(kernel[2:]).max() <= 0.5
    assert kernel[2:].std() > 0.15


def test_a_dedicated_capsule_votes_for_its_pattern_alone():
    layer = ClassCaps(4, 3, kernel_initializer=START)
    layer = ClassCaps.from_config(layer.get_config())
    layer.build((None, 5, 2))
    weights = np.count_nonzero(layer.kernel.numpy(), axis=(1, 2)).T
    assert weights.tolist() == [[6, 6, 0, 0], [6, 0, 6, 0], [6] * 4, [6] * 4, [6] * 4]


def test_no_label_is_left_without_weights():
    assert START((4, 3, 2, 2)).numpy().any(axis=(1, 2, 3)).all()


def test_among_renumbers_the_labels():
    assert START.among([2, 3]).patterns == [[], [0]]


@pytest.mark.parametrize(("shape", "name"), [((4, 4, 4), "shape"), ((8, 2), "pattern")])
def test_refuses_a_kernel_that_does_not_fit(shape, name):
    with pytest.raises(ValueError, match=f"Received: {name}="):
        START(shape)
