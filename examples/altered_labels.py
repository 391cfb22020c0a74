"""Aly et al.'s Table 4: train with labels taken away, and test on the whole ones.

    python examples/altered_labels.py --data=FOLDER_WITH_A_HIERARCHY

The models are not told the hierarchy, since closure would put the missing parents back.
"""

import dataclasses
import random

from absl import app, flags
from experiment import Experiment, over_seeds

from keras_capsmlc import Hierarchy
from keras_capsmlc.data import Record
from keras_capsmlc.evaluation import figures

CHOSEN = flags.DEFINE_list("architectures", ["capsnet", "cnn", "lstm"], "Those to train.")
RECIPE = flags.DEFINE_enum("recipe", "paper", ["paper", "default"], "Their settings.")


def alter(records: list[Record], hierarchy: Hierarchy, either: bool) -> list[Record]:
    """Takes the children from half of the texts and, if `either`, the roots from the others."""
    altered, coin = [], random.Random(0)
    for record in records:
        labels = hierarchy.close(record.labels)
        roots = [label for label in labels if not hierarchy.parents(label)]
        children = [label for label in labels if label not in roots]
        kept = roots if coin.random() < 0.5 else children if either and children else labels
        altered.append(dataclasses.replace(record, labels=tuple(kept)))
    return altered


def main(_: list[str]) -> None:
    experiment = Experiment()
    if experiment.hierarchy is None:
        raise app.UsageError("This experiment needs a corpus with a hierarchy.")
    rows: dict[str, dict] = {name: {} for name in CHOSEN.value}
    for title, either in {"Half the children": False, "Parent or child": True}.items():
        train = alter(experiment.train, experiment.hierarchy, either)
        for name in CHOSEN.value:
            runs = experiment.runs(train, architecture=name, recipe=RECIPE.value, hierarchy=None)
            found = over_seeds(runs, lambda run: figures(run.ranking, run.truth))
            rows[name] |= {
                f"{title}: F1": found["micro-F1"],
                f"{title}: exact": found["subset accuracy"],
            }
    experiment.report("altered-labels", "Trained on altered labels", rows)


if __name__ == "__main__":
    app.run(main)
