"""Usage: capsmlc inspect --data=PATH [--json]

Describes labelled texts: how they were read, counts, lengths, rare labels, duplicates, and breaks
of the hierarchy.
"""

import warnings
from typing import Any

from absl import flags

from keras_capsmlc.cli.flags import Flags, define_data, open_corpus
from keras_capsmlc.data import format_summary, read_hierarchy, read_labels, summarise
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.writing.predictions import json_line


def define_flags(values: Flags) -> None:
    flags.DEFINE_string("hierarchy", None, "A file of parents and their children.", values)
    flags.DEFINE_string("labels", None, "A vocabulary: the labels' names and parents.", values)
    flags.DEFINE_bool("json", False, "Print everything as JSON.", values)
    define_data(values)


def run(values: Flags) -> None:
    # The warnings are gathered, so that the summary does not say that all is well below them.
    try:
        with warnings.catch_warnings(record=True) as caught:
            summary = _summary(values)
    finally:
        said = list(dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning))
        for message in said:
            warn(message)
    summary["warnings"] = said
    print(json_line(summary) if values.json else format_summary(summary))


def _summary(values: Flags) -> dict[str, Any]:
    corpus = open_corpus(values)
    options, known = corpus.options, corpus.known_labels
    summary = summarise(
        corpus,
        read_hierarchy(values.hierarchy, options, known()) if values.hierarchy else None,
        read_labels(values.labels, None, options, known()) if values.labels else None,
    )
    if doubt := (summary["hierarchy"] or {}).get("warning"):
        warn(doubt)
    return summary
