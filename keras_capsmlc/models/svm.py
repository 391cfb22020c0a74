"""One linear SVM for each label, on tf-idf: the default model's linear layer, alone."""

from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe

RECIPES = {
    "default": Recipe.of_ranker(LabelTree, bigrams=0.6, characters=1.0),
    # Aly et al. use a bag of words and give no cost, so it is scikit-learn's.
    "paper": Recipe.of_ranker(LabelTree, cost=1.0, stop_words=False, correction="threshold"),
}
