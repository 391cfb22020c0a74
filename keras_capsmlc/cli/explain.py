"""Usage: capsmlc explain --model=MODEL (TEXT | --document=FILE) [--like=PATH] [--json]

Shows the words that spoke for and against each chosen label, and its best passages.
"""

import dataclasses
import os
import sys

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier, remembered_columns
from keras_capsmlc.data import Corpus
from keras_capsmlc.data.documents import read_document, refuse_path
from keras_capsmlc.data.writing.predictions import json_line
from keras_capsmlc.errors import InputError
from keras_capsmlc.reports import format_explanation, write_explanation
from keras_capsmlc.review.explanations import explain_each


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_multi_string("document", None, "A PDF, Word, HTML or text file.", values)
    flags.DEFINE_integer("top_k", None, "Explain the N best labels instead.", 1, None, values)
    summary = "Also show the most similar records of this labelled corpus. Give it again for more."
    flags.DEFINE_multi_string("like", None, summary, values)
    flags.DEFINE_bool("json", False, "Print the words, passages and weights as JSON.", values)
    flags.DEFINE_string("report", None, "Also write this self-contained HTML page.", values)
    shared.define_operating_point(values)
    shared.define_reading(values)


def run(values: shared.Flags, *words: str) -> None:
    if bool(words) == bool(values.document):
        raise InputError('Give a text or --document: capsmlc explain --model=DIR "the text".')
    refuse_path(" ".join(words))
    if values.report and len(values.document or ()) > 1:
        raise InputError("--report explains one text, so give it only one --document.")
    texts = list(map(read_document, values.document)) if values.document else [" ".join(words)]
    like = None
    if values.like:
        columns = remembered_columns(values.model)
        like = Corpus(values.like, shared.read_options(values), columns, shared.say)
    coloured = sys.stdout.isatty() and not os.getenv("NO_COLOR")
    found = explain_each(load_classifier(values), texts, values.top_k, like, values.language)
    for document, each in zip(values.document or [""], found, strict=True):
        why = dataclasses.replace(each, model_name=values.model, document=document)
        print(json_line(why.to_json()) if values.json else format_explanation(why, coloured))
    if values.report:
        write_explanation(values.report, why)
        shared.say(f"Wrote {values.report}.")
