"""Chen et al.'s EUR-LEX57K column of Table 2, ours beside theirs, and Figure 4's tail labels.

    python examples/eurlex57k.py --data=EURLEX57K --vectors=glove.840B.300d.txt --seeds=1
    python examples/eurlex57k.py --data=EURLEX57K --models=Default,Refitted

The folder is as its authors distribute it, with `train`, `dev` and `test`, or any corpus folder.
The paper's seven models start from `--vectors`, and our two from nothing pretrained. The six
baselines have the zoo's small recipes: for the paper's length, add `--options=max_length=500`.
Each network gets the few epochs of `BUDGET`, unless you give `--epochs`.
On a CPU it takes hours: stop it at any time, and it continues when you run it again.
"""

import statistics
from typing import Any

from absl import app, flags
from experiment import EPOCHS, Experiment, Run, over_seeds

from keras_capsmlc.evaluation import figures, head_and_tail

COLUMNS = ("P@1", "P@3", "P@5", "nDCG@3", "nDCG@5")
PUBLISHED = {
    "FastText": (86.18, 73.18, 60.15, 77.42, 73.21),
    "SLEEC": (89.43, 76.73, 63.59, 80.98, 76.96),
    "XML-CNN": (85.33, 74.40, 61.21, 78.59, 74.36),
    "SGM": (89.11, 78.03, 65.02, 82.30, 78.50),
    "RegGNN": (90.46, 79.29, 65.83, 83.45, 79.40),
    "NLP-Cap": (90.83, 80.72, 69.14, 84.13, 81.91),
    "HyperCaps": (91.42, 82.18, 70.53, 86.05, 83.28),
}
BUDGET = {"FastText": 3, "XML-CNN": 2, "SGM": 2, "RegGNN": 2, "NLP-Cap": 2, "HyperCaps": 4}
# The paper's models learned from the validation texts too, as "Refitted" does.
OURS: dict[str, dict[str, Any]] = {"Default": {}, "Refitted": {"refit": True}}
MODELS = flags.DEFINE_list("models", [*PUBLISHED, *OURS], "Those to train.")


def settings_of(name: str, experiment: Experiment) -> dict[str, Any]:
    if name in OURS:
        return {"labels": experiment.vocabulary, "vectors": None, "options": OURS[name]}
    settings = {
        "architecture": name.lower().replace("-", ""),
        "recipe": "paper" if name == "HyperCaps" else "default",
        "epochs": EPOCHS.value or BUDGET.get(name),
    }
    # From pretrained vectors, XML-CNN learns badly at its recipe's rate.
    return settings | ({"options": {"learning_rate": 0.001}} if name == "XML-CNN" else {})


def row_of(name: str, runs: list[Run]) -> dict[str, str]:
    measured, row = [figures(run.ranking, run.truth) for run in runs], {}
    for place, column in enumerate((*COLUMNS, "micro-F1")):
        values = [100 * (each[column] or 0) for each in measured]
        row[column] = f"{statistics.mean(values):.2f}"
        if len(values) > 1:
            row[column] += f" ({min(values):.2f} to {max(values):.2f})"
        if name in PUBLISHED and column in COLUMNS:
            row[column] += f" / {PUBLISHED[name][place]:.2f}"
    row["CPU minutes"] = f"{statistics.mean(run.seconds for run in runs) / 60:.1f}"
    if epochs := [each for each in runs[0].epochs if each is not None]:
        row["Best epoch"] = f"{epochs.index(max(epochs)) + 1} of {len(epochs)}"
    return row


def main(_: list[str]) -> None:
    if not set(MODELS.value) <= {*PUBLISHED, *OURS}:
        raise app.UsageError(f"The models are {', '.join([*PUBLISHED, *OURS])}.")
    experiment = Experiment()
    runs = {name: experiment.runs(**settings_of(name, experiment)) for name in MODELS.value}
    table = {name: row_of(name, seeds) for name, seeds in runs.items()}
    experiment.write_table("eurlex57k", "Ours / the paper's", table)
    tails = {
        name: over_seeds(seeds, lambda run: head_and_tail(run.ranking, run.truth)["tail"])
        for name, seeds in runs.items()
    }
    experiment.report("eurlex57k-tail", "Tail labels", tails)


if __name__ == "__main__":
    app.run(main)
