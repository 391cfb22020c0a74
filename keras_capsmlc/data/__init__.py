"""Files and corpora in, texts and label sets out. Nothing here imports Keras."""

from pathlib import Path

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.hierarchy_file import read_hierarchy
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.output import OUTPUT_FORMATS, write_predictions
from keras_capsmlc.data.reading import read_records
from keras_capsmlc.data.record import Record
from keras_capsmlc.data.statistics import corpus_statistics
from keras_capsmlc.data.summary import format_summary, summarise
from keras_capsmlc.data.vocabulary_file import read_labels

SAMPLE_PATH = Path(__file__).with_name("sample")

__all__ = [
    "OUTPUT_FORMATS",
    "SAMPLE_PATH",
    "Corpus",
    "ReadOptions",
    "Record",
    "corpus_statistics",
    "format_summary",
    "read_hierarchy",
    "read_labels",
    "read_records",
    "summarise",
    "write_predictions",
]
