"""Finds the labels whose names a text mentions."""

from keras_capsmlc.sources.mentions.mentions_source import Mentions

__all__ = ["Mentions"]
