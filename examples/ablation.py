"""Chen et al.'s Figure 5: local (L) and global (G) capsules, Euclidean or hyperbolic (H).

    python examples/ablation.py --data=FOLDER

With --recipe=default it takes the product's model apart instead.
"""

from absl import app, flags
from experiment import Experiment, over_seeds

from keras_capsmlc.evaluation import figures

RECIPE = flags.DEFINE_enum("recipe", "paper", ["paper", "default"], "Which HyperCaps to ablate.")
CHOSEN = flags.DEFINE_list("variants", None, "Those to train. By default, all.")
VARIANTS: dict[str, dict[str, dict]] = {
    "paper": {
        "L": {"compressed": 256, "hyperbolic": False, "global_caps": False},
        "G": {"compressed": 256, "hyperbolic": False, "local_caps": False},
        "L+G": {"compressed": 256, "hyperbolic": False},
        "L+G+H": {"compressed": 256},
    },
    "default": {
        "Default": {},
        "No capsules": {"capsules": False},
        "Euclidean": {"hyperbolic": False},
        "No global capsules": {"global_caps": False},
        "Three rounds": {"routings": 3},
    },
}
COLUMNS = ("P@1", "P@3", "P@5", "nDCG@5", "micro-F1", "tail nDCG@5")


def main(_: list[str]) -> None:
    variants = VARIANTS[RECIPE.value]
    if not set(CHOSEN.value or ()) <= set(variants):
        raise app.UsageError(f"The variants are {', '.join(variants)}.")
    experiment = Experiment()
    rows = {}
    for name in CHOSEN.value or variants:
        runs = experiment.runs(recipe=RECIPE.value, options=variants[name])
        found = over_seeds(runs, lambda run: figures(run.ranking, run.truth))
        rows[name] = {column: found[column] for column in COLUMNS}
    experiment.report(f"ablation-{RECIPE.value}", "What each part of HyperCaps adds", rows)


if __name__ == "__main__":
    app.run(main)
