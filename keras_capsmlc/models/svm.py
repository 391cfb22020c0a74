"""One linear SVM for each label, on tf-idf: the default model's linear layer, alone."""

from keras_capsmlc.models.aly_recipe import ALY_PROTOCOL
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe

RECIPES = {
    "default": Recipe.of_ranker(LabelTree, bigrams=0.6, characters=1.0),
    # The bigrams and the cost are in Aly et al.'s code, and not in their paper.
    "paper": Recipe.of_ranker(LabelTree, **ALY_PROTOCOL, bigrams=1.0, cost=0.5),
}
