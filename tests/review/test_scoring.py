import copy
import dataclasses
import html
import json
import re

import pytest

from keras_capsmlc import review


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
    curves = {"precision_curve": [[0.5, 1, 1]], "baseline_precision_curve": [[0.001, 1, 1]]}
    model = with_training(classifier, **curves)
    report = review.evaluate(model, corpus_folder, precision=0.9, exclude=["Science"])
    gone = [classifier.model_.classes.index(label) for label in ("Science", "Physics")]
    assert not report.truth.support[gone].any() and not model.model_.point.exclude
    for ranking, threshold in ((report.ranking, 0.5), (report.baseline, 0.001)):
        is_familiar = ranking.review_reason[:, None] != "unfamiliar"
        assert is_familiar.mean() > 0.5
        assert (ranking.selected == (ranking.scores >= threshold) & is_familiar).all()
        assert set(gone).isdisjoint(ranking.labels.flat)


def test_the_page_states_what_moved_the_figures(capsmlc, model_folder, corpus_folder, tmp_path):
    flags = "--precision=0.85", "--exclude=Science,Crime", "--split=validation", "--id_column=id"
    page = tmp_path / "page.html"
    capsmlc(
        "evaluate", f"--model={model_folder}", f"--data={corpus_folder}", f"--report={page}", *flags
    )
    header = html.unescape(page.read_text().partition("<header>")[2].partition("</header>")[0])
    stated = "precision of 85%", "Science, Crime", ">validation<", "id_column='id'"
    assert all(str(words) in header for words in (*stated, model_folder, corpus_folder))


def test_an_older_model_leaves_its_baseline_out_of_a_precision(classifier, corpus_folder):
    old = with_training(classifier, baseline_precision_curve=None)
    with pytest.warns(UserWarning, match="baseline is left out"):
        assert review.evaluate(old, corpus_folder, precision=0.9).baseline is None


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
    assert re.search(r"learned from about ([6-9]\d|100)%", err)  # The sketch is blurred.
    assert found["old"] == json.loads(capsmlc("evaluate", *flags, f"--model={named_folder}")[1])
    low, high = found["difference"]["micro-F1"]
    assert low < found["new"]["micro-F1"] - found["old"]["micro-F1"] < high < 0
    assert "The new model is worse" in (tmp_path / "page.html").read_text()
    assert "two models" in capsmlc("compare", *flags, named_folder)[2]
