from keras_capsmlc.pipeline.explaining import has_evidence, word_evidence

__all__ = ["has_evidence", "word_evidence"]
