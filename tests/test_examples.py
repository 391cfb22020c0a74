"""Runs each example as a script. They share this process, since TensorFlow is slow to import."""

import functools
import json
import re
import runpy
import textwrap
from collections import Counter
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from absl import flags
from absl.testing import flagsaver
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from keras_capsmlc import HyperCaps, TrainingStopped
from keras_capsmlc.data import Corpus
from keras_capsmlc.support.progress import Progress
from tests.corpus import HIERARCHY

EXAMPLES = Path(__file__).parent.parent / "examples"
TINY = "--options=embedding_dim=8,capsule_dim=4,max_length=4"


@pytest.fixture
def short_fits(monkeypatch):
    """Cuts each `fit` to one eager step, since tracing is slow, and lists what it was given."""
    fits, fit = [], keras.Model.fit

    @functools.wraps(fit)
    def short_fit(model, *arguments, **settings):
        fits.append((model, settings))
        model.run_eagerly = True
        return fit(model, *arguments, **settings | {"steps_per_epoch": 1})

    monkeypatch.setattr(keras.Model, "fit", short_fit)
    return fits


@pytest.fixture
def drawn(monkeypatch):
    """Each figure that an example saved, by its file's name."""
    figures, save = {}, Figure.savefig

    def keep(figure, path, **settings):
        figures[Path(path).name] = figure
        save(figure, path, **settings)

    monkeypatch.setattr(Figure, "savefig", keep)
    return figures


def bars(figure):
    """The heights of each named series of bars."""
    series = (each for each in figure.axes[0].containers if isinstance(each, BarContainer))
    return {each.get_label(): [bar.get_height() for bar in each] for each in series}


def cell(table, row, column):
    header, _, *rows = (line.strip("|").split("|") for line in table.read_text().splitlines())
    (cells,) = (cells for cells in rows if cells[0].strip() == row)
    return float(cells[[name.strip() for name in header].index(column)].split()[0])


def test_classify_texts(example):
    assert (
        "['C++']"
        in example("classify_texts.py", "--architecture=svm", "--text=a compiler pointer").out
    )


def test_keras_fit(example, short_fits, tmp_path):
    assert "val_precision_at_1" in example("keras_fit.py", "--epochs=1").out
    assert (tmp_path / "hypercaps.keras").stat().st_size


def test_word_couplings_draws_the_best_labels_against_the_words(example, short_fits, drawn):
    with mock.patch.object(
        HyperCaps, "couplings", autospec=True, side_effect=HyperCaps.couplings
    ) as spy:
        example("word_couplings.py", "--epochs=1", "--text=Dragon, wizard; pointer")
    model, token_ids = spy.call_args.args
    axes, best = drawn["word-couplings.png"].axes[0], np.argsort(-model(token_ids)[0])[:5]
    assert [word.get_text() for word in axes.get_xticklabels()[:3]] == [
        "dragon",
        "wizard",
        "pointer",
    ]
    expected = model.couplings(token_ids).numpy()[0, :3][:, best].T
    np.testing.assert_allclose(axes.images[0].get_array()[:, :3], expected)
    np.testing.assert_allclose(axes.images[0].get_array().sum(axis=1), 1, atol=1e-5)


def test_own_models_export_answers_raw_text_as_the_model_does(example, short_fits, corpus_folder):
    assert "P@1" in example("own_model.py", "--epochs=1", "--export=export").out
    model = short_fits[0][0]
    assert isinstance(model.distribute_strategy, tf.distribute.MirroredStrategy)

    texts = [record.text for record in Corpus(corpus_folder).records("validation")]
    served = tf.saved_model.load("export")
    answers, expected = served.signatures["serving_default"](text=texts), model.predict(texts)
    np.testing.assert_allclose(answers["scores"], -np.sort(-expected), atol=1e-5)
    best = np.array(model.label_names)[expected.argmax(1)]
    assert answers["labels"].numpy()[:, 0].astype(str).tolist() == list(best)


def test_the_guides_code_is_the_examples():
    guide = (EXAMPLES.parent / "docs/own-model.md").read_text("utf-8")
    source = (EXAMPLES / "own_model.py").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert blocks
    for block in blocks:
        assert block in source or textwrap.indent(block, "    ") in source


def test_the_comparison_continues_where_it_stopped(example, drawn, tmp_path):
    quick = ("--seeds=2", "--options=refit=false")
    example("compare_architectures.py", "--architectures=svm", *quick)
    err = example("compare_architectures.py", "--architectures=svm,svm:paper", *quick).err
    assert err.count("training texts") == 2
    assert cell(tmp_path / "results/table-2.md", "svm:paper", "P@1") > 90
    table = tmp_path / "results/figure-4-tail.md"
    assert bars(drawn["figure-4-tail.png"]) == {
        name: pytest.approx([cell(table, name, f"nDCG@{k}") for k in (1, 3, 5)], abs=0.06)
        for name in ("svm", "svm:paper")
    }


def test_an_experiment_cuts_every_split_where_the_models_count_words(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.tuning.tune_process", lambda: None)
    for split in ("train", "validation", "test"):
        (tmp_path / f"{split}.tsv").write_text("text\tlabels\nOne-two! four five\ta\nshort\tb\n")
    with flagsaver.flagsaver():
        shared = runpy.run_path(str(EXAMPLES / "experiment.py"))
        flags.FLAGS(["", f"--data={tmp_path}", f"--out={tmp_path / 'results'}"])
        experiment = shared["Experiment"](words=3)
        assert experiment.classifier(architecture="sgm").options == {"max_length": 3}
    for split in (experiment.train, experiment.validation, experiment.test):
        assert shared["columns"](split) == (["One two !", "short"], [("a",), ("b",)])


def test_alys_tables_and_figures(example, drawn, corpus_folder, tmp_path):
    for name in ("aly_2019.py", "hierarchy_breakdowns.py", "altered_labels.py"):
        example(name, "--architectures=svm", "--seeds=1", "--options=refit=false")
    whole = cell(tmp_path / "results/aly-table-2.md", "svm", "F1")
    assert whole > max(
        90, cell(tmp_path / "results/altered-labels.md", "svm", "Parent or child: F1")
    )
    for name in ("level", "number-of-labels", "label-combination"):
        row = (tmp_path / f"results/f1-by-{name}.md").read_text().splitlines()[-1]
        printed = list(map(float, re.findall(r"\d+\.\d+", row)))
        assert printed and bars(drawn[f"f1-by-{name}.png"]) == {
            "svm": pytest.approx(printed, abs=0.06)
        }
    example("coupling_map.py", "--recipe=default", "--epochs=1", TINY)
    panels = [axes for axes in drawn["couplings.png"].axes if axes.images]
    for axes, record in zip(panels, list(Corpus(corpus_folder).records("test"))[:2], strict=True):
        names = [name.get_text() for name in axes.get_yticklabels()]
        couplings = axes.images[0].get_array()
        assert couplings.shape == (len(names), len(axes.get_xticks())) and len(set(names)) == 5
        assert couplings.min() >= 0 and 0.5 < couplings.sum(axis=0).max() <= 1.001
        assert all(name.endswith(" (true)") == (name.split()[0] in record.labels) for name in names)


def test_chens_table_and_ablation(example, tmp_path):
    tiny = ["--seeds=1", "--epochs=1", "--subset=16", f"{TINY},routings=1,compressed=2,windows=[2]"]
    example("ablation.py", "--variants=L+G+H", *tiny)
    # These flags make the ablation's full model the paper's, so its run is found on disk.
    assert "Epoch" not in example("chen_2020.py", *tiny).err
    ablation, table = (
        tmp_path / f"results/{name}.md" for name in ("ablation-paper", "chen-table-2")
    )
    assert cell(ablation, "L+G+H", "P@3") == cell(table, "HyperCaps", "P@3")


def test_the_papers_column_from_the_authors_layout_resumes_within_a_model(
    example, corpus_folder, tmp_path
):
    for split, folder in (("train", "train"), ("validation", "dev"), ("test", "test")):
        (acts := tmp_path / "acts" / folder).mkdir(parents=True)
        for n, record in enumerate(Corpus(corpus_folder).records(split)):
            act = {"celex_id": f"{split}{n}", "title": record.text, "concepts": record.labels}
            rest = {"header": "", "recitals": "", "main_body": [], "attachments": ""}
            (acts / f"{n}.json").write_text(json.dumps(act | rest))
    run = ["eurlex57k.py", f"--data={tmp_path / 'acts'}", "--seeds=1", "--models=FastText"]

    def stop(progress, message):
        if message.startswith("Epoch 2"):
            raise KeyboardInterrupt

    with mock.patch.object(Progress, "say", stop), pytest.raises(TrainingStopped):
        example(*run, "--epochs=12", data=False)
    found = example(*run, "--epochs=12", data=False)
    assert "Resuming after epoch 2" in found.err and " / 86.18 " in found.out
    assert cell(tmp_path / "results/eurlex57k.md", "FastText", "P@1") > 80
    assert not any(path.is_dir() for path in (tmp_path / "results").iterdir())


def test_both_geometries_learn_and_a_second_run_trains_nothing(example, drawn):
    small = ["--dims=4", "--seeds=1", "--steps=40", "--learning_rates=0.1", "--parent_weights=0.1"]
    first = example("geometry.py", *small)
    scores = re.findall(r"^\| (?:Hyperbolic|Euclidean)[^|−]*\| ([\d.]+) \|", first.out, re.M)
    assert len(scores) == 8 and min(map(float, scores[:4])) > 90
    series = [each for axes in drawn["geometry.png"].axes for each in axes.containers]
    points = [point for each in series for point in each.lines[0].get_xydata()]
    assert [round(2**x) for x, _ in points] == [4] * 8
    assert [y for _, y in points] == pytest.approx(list(map(float, scores)), abs=0.06)
    again = example("geometry.py", *small)
    assert "CPU seconds" in first.err and "CPU seconds" not in again.err and again.out == first.out


def test_corpus_tables(example, drawn, corpus_folder):
    assert "300" in example("corpus_tables.py", corpus_folder, data=False).out
    records = Corpus(corpus_folder).records("train")
    counts = Counter(label for record in records for label in HIERARCHY.close(record.labels))
    (line,) = drawn["label-frequencies.png"].axes[0].lines
    assert line.get_xydata().tolist() == [
        [n, c] for n, (_, c) in enumerate(counts.most_common(), 1)
    ]
