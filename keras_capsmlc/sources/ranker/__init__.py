"""The source that fits one of the zoo's rankers on tf-idf features."""

from keras_capsmlc.sources.ranker.source import RankerOptions, RankerSource

__all__ = ["RankerOptions", "RankerSource"]
