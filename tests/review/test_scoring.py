import copy
import dataclasses
import html
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from keras_capsmlc import Hierarchy, TextClassifier, review
from keras_capsmlc.reports import format_comparison, format_report, report_json
from tests.corpus import HIERARCHY, WORDS, one_label_each


def with_training(classifier, **changes):
    model, changed = classifier.model_, copy.copy(classifier)
    changed.model_ = dataclasses.replace(model, training=model.training | changes)
    return changed


def test_evaluate_uses_the_models_columns_and_shows_names_safely(capsmlc, named_folder, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("Klappe,Fach,Preis\ndragon wizard story,Fantasy,3\n")
    model, page = f"--model={named_folder}", tmp_path / "page.html"
    data = [f"--data={tmp_path / name}.csv" for name in "ab"]
    status, out, err = capsmlc("evaluate", model, *data, f"--report={page}")
    assert status == 0 and "95% interval" in out
    assert err.count("text from 'Klappe'; labels from 'Fach'; ignored 'Preis'") == 2
    shown = [page.read_text(), capsmlc("predict", model, "dragon wizard story")[1]]
    assert "2 texts" in shown[0]
    assert all("Fantasy (Swords\ufffd and spells)" in each for each in shown)


def test_one_rule_holds_for_the_model_and_its_baseline(classifier, corpus_folder):
    rule = {"threshold": 0.6, "allow_empty": True, "exclude": ["Science"]}
    report = review.evaluate(classifier, corpus_folder, **rule)
    gone = [classifier.model_.classes.index(label) for label in ("Science", "Physics")]
    assert not report.truth.support[gone].any() and not classifier.model_.point.exclude
    for ranking in (report.ranking, report.baseline):
        assert (ranking.selected == (ranking.scores >= 0.6)).all()
        assert set(gone).isdisjoint(ranking.labels.flat)


@pytest.mark.parametrize("is_saved", [False, True])
def test_at_a_precision_the_baseline_gives_as_many_labels_as_the_model(
    classifier, corpus_folder, is_saved
):
    curves = {"precision_curve": [[0.9, 1, 1]], "baseline_precision_curve": [[1.0, 1, 1]]}
    model = with_training(classifier, **curves)
    if is_saved:
        report = review.evaluate(model.set_operating_point(precision=0.8), corpus_folder)
    else:
        report = review.evaluate(model, corpus_folder, precision=0.8)
    scores, selected = report.baseline.scores, report.baseline.selected
    assert 0 < selected.sum() == report.ranking.selected.sum() < report.truth.matrix.nnz
    assert scores[selected].min() >= scores[~selected].max()
    assert "as many labels as the model" in format_report(report)


@pytest.mark.filterwarnings("ignore:Only 40 texts")
@pytest.mark.parametrize("hierarchy", [None, HIERARCHY])
@pytest.mark.parametrize("rule", [{}, {"threshold": 0.99, "allow_empty": True}])
def test_a_single_label_models_thresholds_give_what_the_table_says(hierarchy, rule, tmp_path):
    codes = "Fantasy", "Crime", "Physics", "C++"
    texts, labels = one_label_each(*codes)
    model = TextClassifier("svm", hierarchy=hierarchy, single_label=True, verbose=False)
    model.fit(texts, labels, validation=(texts[::2], labels[::2]))
    # Each text has two labels' words, so that a second label often scores well.
    pairs = np.random.default_rng(0).integers(len(texts), size=(60, 2))
    mixed = [f"{texts[a]} {WORDS[labels[a]][0]} {texts[b]}" for a, b in pairs]
    path = tmp_path / "mixed.csv"
    pd.DataFrame({"text": mixed, "labels": [labels[a] for a, _ in pairs]}).to_csv(path, index=False)
    true = [set((hierarchy or Hierarchy()).close([labels[a]])) for a, _ in pairs]
    rows = report_json(review.evaluate(model, path, **rule))["thresholds"]
    assert rows[-1]["target"] == 0.5
    for row in rows:
        chosen = model.set_operating_point(row["threshold"], allow_empty=True).predict(mixed)
        right = sum(len(each.intersection(found)) for each, found in zip(true, chosen, strict=True))
        assert row["precision"] == right / sum(map(len, chosen)) >= row["target"]
        assert row["recall"] == right / sum(map(len, true))
        assert row["share_tagged"] == np.mean(list(map(bool, chosen)))


def test_the_page_states_what_moved_the_figures(capsmlc, model_folder, corpus_folder, tmp_path):
    flags = "--precision=0.85", "--exclude=Science,Crime", "--split=validation", "--id_column=id"
    page = tmp_path / "page.html"
    capsmlc(
        "evaluate", f"--model={model_folder}", f"--data={corpus_folder}", f"--report={page}", *flags
    )
    header = html.unescape(page.read_text().partition("<header>")[2].partition("</header>")[0])
    stated = "precision of 85%", "Science, Crime", ">validation<", "id_column='id'"
    assert all(str(words) in header for words in (*stated, model_folder, corpus_folder))


def test_compare_gives_evaluates_figures_and_knows_training_texts(
    capsmlc, named, named_folder, corpus_folder, tmp_path
):
    worse = with_training(named).set_operating_point(top_k=5)
    worse.save(tmp_path / "worse")
    flags = f"--data={corpus_folder}", "--split=train", "--json"
    page = f"--report={tmp_path / 'page.html'}"
    status, out, err = capsmlc("compare", *flags, named_folder, tmp_path / "worse", page)
    found = json.loads(out)
    assert status == 0 and found["verdict"] == "worse"
    assert "was trained on these texts" in err
    alone = json.loads(capsmlc("evaluate", *flags, f"--model={named_folder}")[1])
    assert found["old"] == {name: alone[name] for name in found["difference"]}
    low, high = found["difference"]["micro-F1"]
    assert low < found["new"]["micro-F1"] - found["old"]["micro-F1"] < high < 0
    assert "The new model is worse" in (tmp_path / "page.html").read_text()
    assert "two models" in capsmlc("compare", *flags, named_folder)[2]


@pytest.mark.filterwarnings("error:The")
@pytest.mark.parametrize("has_hierarchy", [True, False])
def test_compare_judges_both_models_on_the_same_labels(has_hierarchy, tmp_path):
    leaves = ["Fantasy", "Crime", "Physics", "C++"]
    texts, labels = one_label_each(*leaves, count=30)
    old, new = (
        TextClassifier("svm", hierarchy=each, verbose=False).fit(texts, labels, (texts, labels))
        for each in (None, HIERARCHY if has_hierarchy else None)
    )
    if not has_hierarchy:
        new.set_operating_point(exclude=[leaves.pop()], threshold=0.5, allow_empty=True)
    # A fifth of the texts have another label's words, so that neither model is perfect.
    given = [labels[(n + 30 * (n % 5 == 0)) % 120] for n in range(120)]
    tests = [f"{text} again" for text in texts]
    pd.DataFrame({"text": tests, "labels": given}).to_csv(tmp_path / "test.csv", index=False)
    comparison = review.compare(old, new, tmp_path / "test.csv")
    found = comparison.to_json()
    for side, model in (("old", old), ("new", new)):
        chosen = [[leaf in answer for leaf in leaves] for answer in model.predict(tests)]
        true = [[leaf == label for leaf in leaves] for label in given]
        assert found[side]["micro-F1"] == pytest.approx(f1_score(true, chosen, average="micro"))
    assert found["verdict"] == "level" and not found["changed_texts"]
    assert found["left_out"] == (["Fiction", "Science"] if has_hierarchy else ["C++"])
    assert ", ".join(found["left_out"]) in format_comparison(comparison)
