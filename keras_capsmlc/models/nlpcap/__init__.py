"""NLP-Cap (Zhao et al. 2019), with the layers that only it uses."""

from keras_capsmlc.models.nlpcap.model import RECIPES, NLPCap

__all__ = ["NLPCap", "RECIPES"]
