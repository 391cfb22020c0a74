"""Both papers' Table 1 for any corpora, and a figure of their label frequencies.

python examples/corpus_tables.py FOLDER [FOLDER ...]
"""

from pathlib import Path

import matplotlib.figure
import pandas as pd
from absl import app, flags

from keras_capsmlc.data import SAMPLE_PATH, Corpus, corpus_statistics, summarise

OUT = flags.DEFINE_string("out", "results", "The folder for the figure.")


def main(arguments: list[str]) -> None:
    corpora = {Path(path).name: Corpus(path) for path in arguments[1:] or [str(SAMPLE_PATH)]}
    found = {name: corpus_statistics(corpus) for name, corpus in corpora.items()}
    for paper, title in {"chen": "Chen et al. 2020", "aly": "Aly et al. 2019"}.items():
        table = pd.DataFrame({name: tables[paper] for name, tables in found.items()}, dtype=object)
        print(f"{title}\n{table.to_string(float_format='{:.2f}'.format)}\n")

    figure = matplotlib.figure.Figure(layout="tight")
    axes = figure.subplots()
    for name, corpus in corpora.items():
        counts = sorted(summarise(corpus)["labels"].values(), reverse=True)
        axes.loglog(range(1, len(counts) + 1), counts, label=name)
    axes.set(xlabel="Labels, from the commonest", ylabel="Training texts")
    axes.legend(frameon=False)
    Path(OUT.value).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(OUT.value, "label-frequencies.png"), dpi=110)


if __name__ == "__main__":
    app.run(main)
