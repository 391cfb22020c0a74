"""The source that trains one of the zoo's Keras models on token ids."""

from keras_capsmlc.sources.network.network_options import NetworkOptions
from keras_capsmlc.sources.network.network_source import NetworkSource

__all__ = ["NetworkOptions", "NetworkSource"]
