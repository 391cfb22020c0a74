"""What texts chosen by `suggest` teach, beside as many random ones.

    python benchmarks/suggest.py --data=FOLDER,FOLDER --plot=suggest.png

Both start from the same random texts of the train split, and add a step's worth at a time from
the rest. Each model is trained anew with default settings, and scored on the test split.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib.figure
import numpy as np
from absl import app, flags

from keras_capsmlc import Hierarchy, TextClassifier
from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.review.suggesting import suggest_texts

DATA = flags.DEFINE_list("data", [str(SAMPLE_PATH)], "Folders with train and test splits.")
SEEDS = flags.DEFINE_integer("seeds", 3, "How many random starts.")
STEP = flags.DEFINE_integer("step", 150, "The texts at the start, and those added in a round.")
POOL = flags.DEFINE_integer("pool", 4_000, "The most training texts to choose among.")
SCORED = flags.DEFINE_integer("scored", 1_500, "The most test texts to score on.")
PLOT = flags.DEFINE_string("plot", None, "An image file to write.")

MODELS = {"random": 4, "suggest": 3}
COLOURS = {"random": "#6b6b6b", "suggest": "#0b62c4"}
FIGURES = ("macro-F1", "micro-F1")
# For each way of choosing, `[seeds, models, figures]` in percent.
Curves = dict[str, np.ndarray]


def drawn(corpus: Corpus, split: str, most: int, seed: int) -> list[Record]:
    records = list(corpus.records(split))
    return [records[row] for row in np.random.default_rng(seed).permutation(len(records))[:most]]


def columns(records: Sequence[Record]) -> tuple[list[str], list[list[str]]]:
    return [record.text for record in records], [list(record.labels) for record in records]


def models(way: str, pool: Sequence[Record], first: TextClassifier) -> Iterator[TextClassifier]:
    labelled, rest, model = list(pool[: STEP.value]), list(pool[STEP.value :]), first
    for _ in range(MODELS[way] - 1):
        places = list(range(STEP.value))
        if way == "suggest":
            places = suggest_texts(model, columns(rest)[0], STEP.value, columns(labelled)[0])
        labelled += [rest[place] for place in places]
        rest = [rest[place] for place in np.setdiff1d(range(len(rest)), places)]
        model = trained(labelled, first.hierarchy)
        yield model


def trained(records: Sequence[Record], hierarchy: Hierarchy | None) -> TextClassifier:
    return TextClassifier(hierarchy=hierarchy, verbose=False).fit(*columns(records))


def measure(corpus: Corpus) -> Curves:
    test = columns(drawn(corpus, "test", SCORED.value, 0))

    def scored(model: TextClassifier) -> list[float]:
        figures = model.evaluate(*test)
        return [100 * (figures[name] or 0) for name in FIGURES]

    curves: dict[str, list] = {way: [] for way in MODELS}
    for seed in range(SEEDS.value):
        pool = drawn(corpus, "train", POOL.value, seed)
        first = trained(pool[: STEP.value], corpus.hierarchy())
        start = scored(first)
        for way in MODELS:
            curves[way].append([start, *map(scored, models(way, pool, first))])
    return {way: np.array(found) for way, found in curves.items()}


def plot(results: dict[str, Curves], path: str) -> None:
    figure = matplotlib.figure.Figure((4.4 * len(results), 3.4), dpi=110, layout="tight")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (name, curves) in zip(panels, results.items(), strict=True):
        for way, found in curves.items():
            sizes, macro = STEP.value * np.arange(1, MODELS[way] + 1), found[..., 0]
            axes.plot(sizes, macro.mean(axis=0), "o-", color=COLOURS[way], label=way)
            spread = macro.min(axis=0), macro.max(axis=0)
            axes.fill_between(sizes, *spread, color=COLOURS[way], alpha=0.15, linewidth=0)
        axes.axhline(curves["random"][:, -1, 0].mean(), color=COLOURS["random"], linestyle=":")
        axes.set_xticks(STEP.value * np.arange(1, max(MODELS.values()) + 1))
        axes.set(title=name, xlabel="Labelled texts", ylabel="Test macro-F1, %")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right", reverse=True)
    figure.savefig(path)


def main(_: list[str]) -> None:
    print("| Corpus | Texts | Macro-F1, by seed | Macro-F1 | Micro-F1 |\n|---|---|---|---:|---:|")
    results = {}
    for folder in DATA.value:
        name = Path(folder).name
        results[name] = measure(Corpus(folder))
        for way, found in results[name].items():
            for step in range(way == "suggest", MODELS[way]):
                by_seed = ", ".join(f"{each:.1f}" for each in found[:, step, 0])
                means = " | ".join(f"{each:.1f}" for each in found[:, step].mean(axis=0))
                texts = f"{STEP.value * (step + 1)}, {way}"
                print(f"| {name} | {texts} | {by_seed} | {means} |", flush=True)
    if PLOT.value:
        plot(results, PLOT.value)


if __name__ == "__main__":
    app.run(main)
