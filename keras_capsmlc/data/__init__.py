"""Files and corpora in, texts and label sets out. Nothing here imports Keras."""

from pathlib import Path

from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.documents import read_document
from keras_capsmlc.data.read_options import Reading, ReadOptions
from keras_capsmlc.data.reader import read_records
from keras_capsmlc.data.record import Record
from keras_capsmlc.data.summary import corpus_statistics, format_summary, summarise
from keras_capsmlc.data.vocabulary.hierarchy_file import hierarchy_warning, read_hierarchy
from keras_capsmlc.data.vocabulary.vocabulary_file import read_labels
from keras_capsmlc.data.writing.predictions import OUTPUT_FORMATS, write_predictions
from keras_capsmlc.data.writing.sheet import LabelList, Sheet, SheetRow
from keras_capsmlc.data.writing.sheet_writer import check_output, write_sheet

SAMPLE_PATH = Path(__file__).with_name("sample")

__all__ = [
    "OUTPUT_FORMATS",
    "SAMPLE_PATH",
    "Corpus",
    "LabelList",
    "ReadOptions",
    "Reading",
    "Record",
    "Sheet",
    "SheetRow",
    "check_output",
    "corpus_statistics",
    "format_summary",
    "hierarchy_warning",
    "read_document",
    "read_hierarchy",
    "read_labels",
    "read_records",
    "summarise",
    "write_predictions",
    "write_sheet",
]
