from keras_capsmlc.sources.network import WordCapsules

__all__ = ["WordCapsules"]
