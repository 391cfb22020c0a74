"""Aly et al.'s Table 2, with their settings, on a corpus folder as its makers distribute it.

    python examples/aly_2019.py --data=WOS11967 --vectors=wiki.en.vec
    python examples/aly_2019.py --data=BGC --settings=bgc --text_columns=body --vectors=wiki.en.vec

The authors read a book's blurb without its title, which `--text_columns=body` does.
"""

import importlib

from absl import app, flags
from experiment import Experiment, Run, over_seeds

from keras_capsmlc.evaluation import figures, micro_scores

CHOSEN = flags.DEFINE_list("architectures", ["svm", "cnn", "lstm", "capsnet"], "Those to train.")
SETTINGS = flags.DEFINE_enum("settings", "wos", ["wos", "bgc"], "The paper's corpus to copy.")


def measure(run: Run) -> dict[str, float | None]:
    scores = micro_scores(run.ranking, run.truth)
    found = figures(run.ranking, run.truth)
    return {
        "Recall": scores.recall,
        "Precision": scores.precision,
        "F1": scores.f1,
        "Subset accuracy": found["subset accuracy"],
        "P@1": found["P@1"],
    }


def main(_: list[str]) -> None:
    experiment = Experiment()
    rows = {}
    for name in CHOSEN.value:
        module = importlib.import_module(f"keras_capsmlc.models.{name}")
        options = getattr(module, "BGC_OPTIONS", {}) if SETTINGS.value == "bgc" else {}
        runs = experiment.runs(architecture=name, recipe="paper", options=options)
        rows[name] = over_seeds(runs, measure)
    experiment.report("aly-table-2", "Aly et al.'s four models", rows)


if __name__ == "__main__":
    app.run(main)
