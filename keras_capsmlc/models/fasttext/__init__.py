"""fastText (Joulin et al. 2017), with the layers that only it uses."""

from keras_capsmlc.models.fasttext.model import RECIPES, FastText

__all__ = ["FastText", "RECIPES"]
