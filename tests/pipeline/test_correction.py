import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from keras_capsmlc import Hierarchy, Label, Labels
from keras_capsmlc.pipeline.correction import HierarchyRule

CLASSES = list("abcdef")
graphs = st.sets(st.sampled_from(list(itertools.combinations("dfbeac", 2))), min_size=1)
chances = st.sampled_from([0.013, 0.17, 0.31, 0.62, 0.94])


@pytest.mark.parametrize("method", ["extension", "removal", "threshold"])
@settings(max_examples=60)
@given(graphs, st.dictionaries(st.sampled_from(CLASSES), chances, min_size=1))
def test_the_graphs_correction_is_the_hierarchys_at_every_threshold(method, edges, scores):
    hierarchy = Hierarchy(edges)
    labels = tf.constant([[CLASSES.index(name) for name in scores]] * 2)
    logits = np.float32([logit(list(scores.values()))] * 2)
    vocabulary = Labels(Label(code, parents=hierarchy.parents(code)) for code in CLASSES)
    labels, logits = HierarchyRule(vocabulary, method)(labels, logits)
    order = np.argsort(-logits[1].numpy(), kind="stable")
    names, found = np.array(CLASSES)[labels[1].numpy()[order]], expit(logits[1].numpy()[order])
    for threshold in (0.1, 0.25, 0.5):
        expected = hierarchy.correct(dict.fromkeys(CLASSES, 0.0) | scores, threshold, method)
        assert sorted(names[found >= threshold]) == sorted(expected)
    for place, name in enumerate(names[found > 0]):
        assert set(hierarchy.ancestors(name)) <= set(names[:place])
