"""The source that fits one of the zoo's rankers on tf-idf features."""

from keras_capsmlc.sources.ranker.ranker_source import Linear, RankerSource

__all__ = ["Linear", "RankerSource"]
