"""Chen et al.'s Table 2 and Figure 4 on any corpus: every architecture, on all and on tail labels.

    python examples/compare_architectures.py --data=FOLDER --seeds=1 --architectures=hypercaps,svm

Every text is cut to `--words` before any model reads it, so no model sees more than another.
Stop it at any time: run again, it trains only the models that it has not finished.
"""

import statistics

from absl import app, flags
from experiment import Experiment, Run, over_seeds, percentages

from keras_capsmlc.evaluation import figures, head_and_tail
from keras_capsmlc.models.registry import ARCHITECTURES

CHOSEN = flags.DEFINE_list("architectures", list(ARCHITECTURES), "NAME or NAME:paper, ...")
WORDS = flags.DEFINE_integer("words", 128, "The words kept of each text.", lower_bound=1)
COLUMNS = ("P@1", "P@3", "P@5", "nDCG@3", "nDCG@5", "micro-F1", "tail nDCG@5")


def main(_: list[str]) -> None:
    experiment = Experiment(WORDS.value)
    runs = {}
    for name in CHOSEN.value:
        architecture, _colon, recipe = name.partition(":")
        runs[name] = experiment.runs(architecture=architecture, recipe=recipe or "default")

    table = {}
    for name, seeds in runs.items():
        found = over_seeds(seeds, lambda run: figures(run.ranking, run.truth))
        table[name] = {
            **percentages({column: found[column] for column in COLUMNS}),
            "Training, CPU s": f"{statistics.mean(run.seconds for run in seeds):.0f}",
            "Size, MB": f"{statistics.mean(run.megabytes for run in seeds):.0f}",
        }
    experiment.write_table("table-2", f"All labels, from the first {WORDS.value:,} words", table)
    for part in ("head", "tail"):

        def measure(run: Run, part: str = part) -> dict[str, float | None]:
            return head_and_tail(run.ranking, run.truth)[part]

        rows = {name: over_seeds(seeds, measure) for name, seeds in runs.items()}
        experiment.report(f"figure-4-{part}", f"{part.capitalize()} labels", rows)


if __name__ == "__main__":
    app.run(main)
