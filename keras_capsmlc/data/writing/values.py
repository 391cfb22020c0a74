"""See `sheet`."""

from keras_capsmlc.data.writing.sheet import LabelList as LabelList
from keras_capsmlc.data.writing.sheet import as_text as as_text
