"""Usage: capsmlc audit --data=PATH --output=FILE [flags]

Writes the training rows with suggested corrections, the most doubtful first. Each row is judged by
a model that did not learn from it. The other flags are those of `train`. Unless --options says
otherwise, it uses `folds=5` and, to save time, `word_capsules=false`.
"""

from collections import Counter

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.train import classifier_of, define_training
from keras_capsmlc.review.auditing import PROBLEMS, audit


def define_flags(values: shared.Flags) -> None:
    shared.define_output(values)
    define_training(values)
    shared.define_data(values, required=False)


def run(values: shared.Flags) -> None:
    corpus = shared.open_corpus(values, on_read=shared.say)
    found = audit(corpus, values.output, classifier_of(values, corpus), values.overwrite)
    counts = Counter(problem for finding in found for problem in finding.problems)
    print(f"{sum(bool(f.problems) for f in found):,} of {len(found):,} rows may have a problem:")
    for problem in PROBLEMS:
        print(f"{counts[problem]:>8,}  {problem}")
    shared.say(f"Wrote {values.output}, with the most doubtful rows first.")
