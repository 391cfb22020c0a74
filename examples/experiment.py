"""What the experiment scripts share: their flags, and training runs that are kept on disk.

A script that is stopped and started again continues from the last epoch that it finished.
"""

import dataclasses
import hashlib
import json
import random
import shutil
import tempfile
import textwrap
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from absl import flags

import keras_capsmlc
from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import SAMPLE_PATH, Corpus, ReadOptions, Record
from keras_capsmlc.evaluation import Interval, Ranking, Truth, t_interval
from keras_capsmlc.files import replacing
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
TEXT = flags.DEFINE_list("text_columns", None, "The parts of a record to read, such as body.")
OUT = flags.DEFINE_string("out", "results", "The folder for runs, tables and figures.")
SEEDS = flags.DEFINE_integer("seeds", 3, "The runs of each model.", lower_bound=1)
SUBSET = flags.DEFINE_integer("subset", None, "Train on a sample of this many texts.")
EPOCHS = flags.DEFINE_integer("epochs", None, "Overrides each recipe's epochs.")
OPTIONS = flags.DEFINE_string("options", None, "Settings for every model: name=value,...")
VECTORS = flags.DEFINE_string("vectors", None, "A GloVe or fastText text file.")


@dataclasses.dataclass(frozen=True)
class Run:
    """A trained model's answers on the test texts, and what its training took.

    Attributes:
        seconds: Of CPU time, since training last resumed.
        epochs: A network's validation nDCG@5 after each.
    """

    ranking: Ranking
    truth: Truth
    seconds: float
    megabytes: float
    epochs: list[float | None]


class Experiment:
    """The corpus that the flags name. With no test split, a fifth of the texts is set aside.

    Args:
        words: If given, every text is cut to this many words, and every model reads them all.
    """

    def __init__(self, words: int | None = None) -> None:
        tune_process()
        corpus = Corpus(DATA.value, ReadOptions(text_columns=tuple(TEXT.value or ())))
        splits = {name: list(corpus.records(name)) for name in corpus.splits}
        if words:
            splits = {name: first_words(records, words) for name, records in splits.items()}
        self.options = {"max_length": words} if words else {}
        self.hierarchy, self.validation = corpus.hierarchy(), splits.get("validation")
        self.vocabulary = corpus.labels()
        self.train, self.test = splits["train"], splits.get("test", [])
        if SUBSET.value or not self.test:
            random.Random(0).shuffle(self.train)
        if not self.test:
            cut = len(self.train) // 5
            self.test, self.train = self.train[:cut], self.train[cut:]
        self.train = self.train[: SUBSET.value]
        self.folder = Path(OUT.value)
        self.folder.mkdir(parents=True, exist_ok=True)

    def classifier(self, seed: int = 0, **settings: Any) -> Any:
        """Returns an untrained classifier with these settings and the flags'."""
        options = settings.pop("options", {}) | self.options | parse_options(OPTIONS.value)
        neural = settings.get("architecture") not in ("svm", "sleec")
        shared = {"epochs": EPOCHS.value, "vectors": VECTORS.value if neural else None}
        settings = {"hierarchy": self.hierarchy, **shared, **settings}
        return keras_capsmlc.TextClassifier(
            seed=seed, options=dict(sorted(options.items())), **settings
        )

    def fit(self, classifier: Any, train: Sequence[Record] | None = None, **more: Any) -> Any:
        held = self.validation and columns(self.validation)
        return classifier.fit(*columns(train or self.train), validation=held, **more)

    def runs(self, train: Sequence[Record] | None = None, **settings: Any) -> list[Run]:
        """Returns a run for each seed, training those that the folder lacks."""
        return [self._run(self.classifier(seed, **settings), train) for seed in range(SEEDS.value)]

    def report(
        self, name: str, title: str, rows: Mapping[str, Mapping[str, Interval | None]]
    ) -> None:
        """Prints a table of percentages, and saves it with its bar chart."""
        self.write_table(name, title, {row: percentages(cells) for row, cells in rows.items()})
        groups = list(dict.fromkeys(group for cells in rows.values() for group in cells))
        figure = matplotlib.figure.Figure(
            (max(8, 0.3 * len(groups) * len(rows)), 4), layout="tight"
        )
        axes, width = figure.subplots(), 0.8 / len(rows)
        colours = matplotlib.colormaps["tab10" if len(rows) <= 10 else "tab20"]
        for place, (row, cells) in enumerate(rows.items()):
            found = [(at, cells[group]) for at, group in enumerate(groups) if cells.get(group)]
            bars = [(at, 100 * c.mean, 100 * (c.margin or 0)) for at, c in found if c is not None]
            at, means, margins = np.array(bars).reshape(-1, 3).T
            left = at - 0.4 + (place + 0.5) * width
            axes.bar(left, means, width, yerr=margins, label=row, color=colours(place))
        ticks = [textwrap.fill(group, 8, break_long_words=False) for group in groups]
        axes.set(xticks=range(len(groups)), xticklabels=ticks, ylabel="%", title=title)
        axes.set_ylim(bottom=0)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        figure.savefig(self.folder / f"{name}.png", dpi=110)

    def write_table(self, name: str, title: str, rows: Mapping[str, Mapping[str, str]]) -> None:
        """Prints a table in Markdown, and saves it."""
        header = list(dict.fromkeys(column for cells in rows.values() for column in cells))
        lines = [["", *header], ["---", *["---:"] * len(header)]]
        lines += [[row, *(cells.get(c, "–") for c in header)] for row, cells in rows.items()]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        print(f"{title}\n\n{table}")
        (self.folder / f"{name}.md").write_text(table, encoding="utf-8")

    def _run(self, classifier: Any, train: Sequence[Record] | None) -> Run:
        texts = (train or self.train, self.validation, self.test)
        made_from = (keras_capsmlc.__version__, classifier.get_params(), *texts)
        digest = hashlib.sha256(ascii(made_from).encode()).hexdigest()[:12]
        path = self.folder / f"{classifier.architecture}-{digest}.npz"
        if not path.exists():
            since = time.process_time()
            self.fit(classifier, train, checkpoints=path.with_suffix(""), resume=True)
            seconds = time.process_time() - since
            with tempfile.TemporaryDirectory() as saved:
                classifier.save(saved)
                size = sum(file.stat().st_size for file in Path(saved).iterdir())
            model = classifier.model_
            epochs = [epoch["nDCG@5"] for epoch in model.training["history"]]
            notes = [model.classes, model.training["label_counts"], seconds, size / 1e6, epochs]
            ranking = classifier.rank(columns(self.test)[0])
            with replacing(path) as stream:
                np.savez_compressed(stream, json.dumps(notes), *dataclasses.astuple(ranking))
            shutil.rmtree(path.with_suffix(""), ignore_errors=True)
        with np.load(path) as file:
            saved_notes, *arrays = file.values()
        classes, counts, *costs = json.loads(saved_notes.item())
        truth = Truth.of(self.closed_labels(self.test), classes, counts)
        return Run(Ranking(*arrays), truth, *costs)

    def closed_labels(self, records: Sequence[Record]) -> list[list[str]]:
        """Returns each record's labels with their ancestors."""
        close = self.hierarchy.close if self.hierarchy is not None else list
        return [close(record.labels) for record in records]


def first_words(records: Sequence[Record], count: int) -> list[Record]:
    """Cuts each text to its first words, as the models split and count them."""
    # This imports TensorFlow, which must come after `tune_process`.
    from keras_capsmlc.text.words import split_words, text_batches

    cut = list(records)
    for places, texts in text_batches(columns(records)[0]):
        for place, words in zip(places, split_words(texts).typed.numpy(), strict=True):
            cut[place] = dataclasses.replace(cut[place], text=b" ".join(words[:count]).decode())
    return cut


def columns(records: Sequence[Record]) -> tuple[list[str], list[tuple[str, ...]]]:
    return [record.text for record in records], [record.labels for record in records]


def over_seeds(
    runs: Sequence[Run], measure: Callable[[Run], Mapping[str, float | None]]
) -> dict[str, Interval | None]:
    """Returns the mean of each figure that `measure` gives, with its 95% interval."""
    measured = [measure(run) for run in runs]
    found = {name: [m[name] for m in measured if m.get(name) is not None] for name in measured[0]}
    return {name: t_interval(values) if values else None for name, values in found.items()}  # type: ignore[arg-type]


def percentages(cells: Mapping[str, Interval | None]) -> dict[str, str]:
    return {
        name: f"{100 * cell.mean:.1f}" + (f" ± {100 * cell.margin:.1f}" if cell.margin else "")
        for name, cell in cells.items()
        if cell is not None
    }
