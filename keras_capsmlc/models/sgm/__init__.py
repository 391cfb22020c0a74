"""SGM (Yang et al. 2018), with the layers that only it uses."""

from keras_capsmlc.models.sgm.model import RECIPES, SGM

__all__ = ["RECIPES", "SGM"]
