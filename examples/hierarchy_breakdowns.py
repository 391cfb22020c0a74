"""Aly et al.'s analysis: F1 by level, by number of labels, and on unseen label combinations.

python examples/hierarchy_breakdowns.py --data=FOLDER_WITH_A_HIERARCHY
"""

import functools
from collections.abc import Callable

from absl import app, flags
from experiment import Experiment, Run, over_seeds

from keras_capsmlc import Hierarchy, evaluation

CHOSEN = flags.DEFINE_list("architectures", ["capsnet", "cnn", "lstm", "svm"], "Those to train.")
RECIPE = flags.DEFINE_enum("recipe", "paper", ["paper", "default"], "Their settings.")
MOST_LABELS = 8


def f1_of(breakdown: Callable, run: Run) -> dict[str, float | None]:
    groups = list(breakdown(run.ranking, run.truth).items())[:MOST_LABELS]
    return {f"{group} (n={scores.size})": scores.f1 for group, scores in groups}


def main(_: list[str]) -> None:
    experiment = Experiment()
    runs = {name: experiment.runs(architecture=name, recipe=RECIPE.value) for name in CHOSEN.value}
    hierarchy, seen = (
        experiment.hierarchy or Hierarchy(),
        experiment.closed_labels(experiment.train),
    )
    breakdowns: dict[str, Callable] = {
        "level": lambda ranking, truth: evaluation.by_level(ranking, truth, hierarchy),
        "number of labels": evaluation.by_label_count,
        "label combination": lambda ranking, truth: evaluation.by_combination(ranking, truth, seen),
    }
    for title, breakdown in breakdowns.items():
        measure = functools.partial(f1_of, breakdown)
        rows = {name: over_seeds(seeds, measure) for name, seeds in runs.items()}
        experiment.report(f"f1-by-{title.replace(' ', '-')}", f"Micro-F1 by {title}", rows)


if __name__ == "__main__":
    app.run(main)
