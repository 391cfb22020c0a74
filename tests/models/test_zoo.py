"""What every architecture promises, through `TextClassifier`."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import TextClassifier, models
from keras_capsmlc.evaluation import ndcg_at_k
from keras_capsmlc.models.registry import ARCHITECTURES, find_recipe
from keras_capsmlc.sources.kinds import find_source
from keras_capsmlc.support.options import declared_by
from keras_capsmlc.support.saveable import named_weights
from keras_capsmlc.training.settings import TrainerOptions
from tests.corpus import HIERARCHY, ODD_TEXTS, make_texts
from tests.serving.served import assert_serves_as_it_predicts
from tests.zoo import ZOO, train


def test_every_architecture_is_tried():
    assert {name.split("-")[0] for name in ZOO} == set(ARCHITECTURES)


def test_every_network_is_exported():
    recipes = [find_recipe(*name.split("-")) for name in ZOO]
    networks = {recipe.model for recipe in recipes if recipe.source == "network"}
    assert networks == {getattr(models, name) for name in models.__all__}


@pytest.mark.parametrize("name", [name for name in ZOO if name != "hypercaps-default"])
def test_each_option_names_one_setting(name):
    recipe = find_recipe(*name.split("-"))
    own, shared = recipe.model.option_types(), declared_by(find_source(recipe.source).Options)
    assert not own.keys() & shared.keys()
    assert recipe.options.keys() <= {*own, *shared, *declared_by(TrainerOptions)}


@pytest.mark.parametrize(
    "options",
    [
        {"max_candidates": 2},
        {"form": "paper", "max_candidates": 2},
        {"form": "paper", "hyperbolic": False},
    ],
)
def test_weights_are_saved_under_names_that_do_not_count_the_layers_made_so_far(options):
    sizes = {"embedding_dim": 2, "capsule_dim": 4, "compressed": 2}
    first, second = (named_weights(models.HyperCaps(3, 9, **sizes, **options)) for _ in range(2))
    assert first.keys() == second.keys()


# The default model has this and more from the `classifier` fixture.
@pytest.mark.parametrize("name", [name for name in ZOO if name != "hypercaps-default"])
def test_it_learns_and_is_saved_loaded_explained_and_served(name, tmp_path):
    trained, (texts, labels) = train(name), make_texts(40, 2)
    ranking = trained.rank(texts)
    # The commonest label alone would score 0.45.
    assert ndcg_at_k(ranking, trained.model_.truth(labels), 3) > 0.85
    chosen = ranking.chosen(trained.model_.classes)
    assert all(set(HIERARCHY.close(each)) == set(each) for each in chosen)
    assert_allclose(trained.rank(texts[:1]).scores, ranking.scores[:1], atol=1e-4)
    evidence = trained.explain("the long story of a wizard", top_k=6).to_json()["labels"]
    (fantasy,) = (label for label in evidence if label["label"] == "Fantasy")
    assert fantasy["words"][0]["word"] == "wizard"

    trained.save(tmp_path / "model")
    version = TextClassifier.load(tmp_path / "model").export(tmp_path / "served")
    assert_serves_as_it_predicts(trained, version, [*texts[:8], *ODD_TEXTS])


@pytest.mark.parametrize("architecture", ["capsnet", "xmlcnn", "fasttext"])
def test_a_replica_with_no_text_leaves_the_loss_finite(architecture, two_replicas):
    tokens = np.random.default_rng(0).integers(20, size=(33, 5))
    labels, model_class = np.eye(3)[tokens[:, 0] % 3], find_recipe(architecture, "default").model
    with two_replicas.scope():
        model = model_class(3, 20, embedding_dim=4)
        model.compile(keras.optimizers.SGD(), "binary_crossentropy")
    history = model.fit(tokens, labels, batch_size=32, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert np.isfinite(model.evaluate(tokens[:3], labels[:3], verbose=0))  # An odd first batch.
