"""RegGNN (Xu et al. 2019), with the layers that only it uses."""

from keras_capsmlc.models.reggnn.model import RECIPES, RegGNN

__all__ = ["RECIPES", "RegGNN"]
