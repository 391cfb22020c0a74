"""Usage: capsmlc inspect --data=PATH [--json]

Describes labelled texts: how they were read, counts, lengths, rare labels, duplicates, and breaks
of the hierarchy.
"""

import warnings

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.data import format_summary, summarise
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.writing.predictions import json_line


def define_flags(values: shared.Flags) -> None:
    shared.define_vocabulary(values)
    flags.DEFINE_bool("json", False, "Print everything as JSON.", values)
    shared.define_data(values)


def run(values: shared.Flags) -> None:
    # The warnings are gathered, so that the summary does not say that all is well below them.
    try:
        with warnings.catch_warnings(record=True) as caught:
            corpus = shared.open_corpus(values)
            summary = summarise(corpus, *shared.read_vocabulary(values, corpus))
            if doubt := (summary["hierarchy"] or {}).get("warning"):
                warn(doubt)
    finally:
        said = list(dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning))
        for message in said:
            warn(message)
    summary["warnings"] = said
    print(json_line(summary) if values.json else format_summary(summary))
