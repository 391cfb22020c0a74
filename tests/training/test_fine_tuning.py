import dataclasses

import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score

from keras_capsmlc import InputError
from keras_capsmlc.encoders.pretrained import load_encoder
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.models.registry import find_recipe
from keras_capsmlc.sources.source import Fold, Setup
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training import fine_tuning
from keras_capsmlc.training.fine_tuning import fine_tuned
from keras_capsmlc.training.run import seeded
from tests.corpus import WORDS, make_texts
from tests.encoders.tiny import tiny_encoder

CODES = sorted(WORDS)
OPTIONS = {"tuned_layers": 1, "tuned_learning_rate": 0.01, "tuned_epochs": 2}


def split_of(count, seed):
    texts, label_lists = make_texts(count, seed)
    labels = np.float32([[code in labels for code in CODES] for labels in label_lists])
    return Split(Texts.read([texts]), scipy.sparse.csr_array(labels), CODES, None, np.arange(count))


@pytest.fixture(scope="module")
def fold():
    # The last batch has one text, and so leaves a replica empty.
    return Fold(
        split_of(321, 0), split_of(100, 1), Checkpoint(None, {}, False, True), Progress(False)
    )


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    labels, recipe = Labels(map(Label, CODES)), find_recipe("hypercaps", "default")
    encoder = load_encoder(tiny_encoder(tmp_path_factory.mktemp("encoder")), 40)
    return Setup(labels, labels, recipe, OPTIONS, encoder, 0, tf.distribute.get_strategy())


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    short = dataclasses.replace(fine_tuning._HEAD_ALONE, min_steps=0, epochs=1)
    monkeypatch.setattr(fine_tuning, "_HEAD_ALONE", short)


def means(encoder, texts):
    ids = encoder.ids(texts)
    return encoder.states(ids).sum(axis=1) / np.count_nonzero(ids, axis=1, keepdims=True)


def ridge_misses(encoder):
    """Returns what another classifier of the encoder's states loses in nDCG, on new texts."""
    (x, y), (new_x, new_y) = (
        (means(encoder, texts), [[code in labels for code in CODES] for labels in lists])
        for texts, lists in (make_texts(321, 0), make_texts(200, 2))
    )
    return 1 - ndcg_score(new_y, Ridge(0.01).fit(x, y).predict(new_x))


def test_tuning_improves_the_top_block_alone_and_resumes(
    fold, setup, two_replicas, tmp_path, capsys
):
    before = setup.encoder.get_weights()
    weighted = dataclasses.replace(fold.training, weights=np.linspace(0.5, 1.5, 321))
    fold = fold._replace(training=weighted, progress=Progress(True))
    setup = setup._replace(strategy=two_replicas)
    with seeded(0):
        tuned = fine_tuned(fold._replace(checkpoint=Checkpoint(tmp_path, {}, 0, True)), setup)
    assert "Fine-tuning: Epoch 2 of 2" in capsys.readouterr().err
    assert ridge_misses(tuned) < ridge_misses(setup.encoder) / 2
    assert all(map(np.array_equal, before, setup.encoder.get_weights()))
    ids = setup.encoder.ids(make_texts(5)[0])
    np.testing.assert_array_equal(tuned.lower_states(ids, 1), setup.encoder.lower_states(ids, 1))

    resumed = fine_tuned(fold._replace(checkpoint=Checkpoint(tmp_path, {}, True, True)), setup)
    assert "Epoch" not in capsys.readouterr().err
    assert all(map(np.array_equal, resumed.get_weights(), tuned.get_weights()))


def test_tuning_that_does_harm_leaves_the_encoder_frozen(fold, setup):
    # The first step wipes out what the block knew. Few texts and labels are drawn.
    options = {"tuned_learning_rate": 100.0, "tuned_epochs": 1, "tuned_texts": 200}
    options = OPTIONS | options | {"tuned_labels": 5, "mixed_precision": True}
    with seeded(0):
        assert fine_tuned(fold, setup._replace(options=options)) is setup.encoder


def test_a_loss_that_is_no_number_names_the_option(fold, setup, monkeypatch):
    monkeypatch.setattr(fine_tuning.Learner, "train", lambda *_: ((), FloatingPointError()))
    with pytest.raises(InputError, match="tuned_learning_rate"):
        fine_tuned(fold, setup)
