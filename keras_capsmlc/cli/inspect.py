"""Usage: capsmlc inspect --data=PATH [--json]

Describes labelled texts: counts, lengths, rare labels, duplicates, and breaks of the hierarchy.
"""

import json

from absl import flags

from keras_capsmlc.cli.flags import Flags, define_data, open_corpus
from keras_capsmlc.data import format_summary, read_hierarchy, summarise


def define_flags(values: Flags) -> None:
    flags.DEFINE_string("hierarchy", None, "A file of parents and their children.", values)
    flags.DEFINE_bool("json", False, "Print everything as JSON.", values)
    define_data(values)


def run(values: Flags) -> None:
    corpus = open_corpus(values)
    summary = summarise(
        corpus, read_hierarchy(values.hierarchy, corpus.options) if values.hierarchy else None
    )
    print(json.dumps(summary, ensure_ascii=False) if values.json else format_summary(summary))
