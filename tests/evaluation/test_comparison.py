import json
import re

import numpy as np
import pytest
from sklearn import metrics

from keras_capsmlc.evaluation import (
    Answers,
    Comparison,
    Ranking,
    Truth,
    format_comparison,
    write_comparison,
)
from tests.problems import assert_usable, column


def compared(p, old, new, texts=None, **settings):
    sides = (Answers(name, Ranking.from_dense(s), p.truth) for name, s in (("A", old), ("B", new)))
    count = len(p.lists)
    return Comparison(*sides, texts or ["a text"] * count, range(count), "data", **settings)


def noisy(scores, size, seed):
    return (scores + np.random.default_rng(seed).normal(0, size, scores.shape)).clip(0, 1)


@pytest.mark.parametrize(
    ("sizes", "verdict"), [((0.1, 0.1), "level"), ((0.1, 0.4), "worse"), ((0.4, 0.1), "better")]
)
def test_the_verdict_tells_luck_from_a_real_change(problem, sizes, verdict):
    p = problem()
    comparison = compared(p, noisy(p.scores, sizes[0], 1), noisy(p.scores, sizes[1], 2))
    assert comparison.verdict == verdict
    assert format_comparison(comparison).startswith(f"The new model is {verdict}")


def test_a_lost_label_is_named_with_the_texts_that_it_changed(problem):
    p = problem()
    lost = p.scores * (np.arange(12) != 3)
    found = json.loads(json.dumps(compared(p, p.scores, lost).to_json()))
    first = found["worse_labels"][0]
    assert (first["label"], first["new"], first["clear"]) == ("label 3", 0, True)
    assert first["old"] == pytest.approx(metrics.f1_score(p.true[:, 3], p.chosen[:, 3]))
    assert first["broken"] == (p.true[:, 3] & p.chosen[:, 3]).sum()
    assert {text["id"] for text in found["changed_texts"]} == set(np.flatnonzero(p.chosen[:, 3]))
    assert "label 3" in found["changed_texts"][0]["true"]


def test_models_may_number_their_labels_differently(problem):
    p = problem()
    truth = Truth.of(p.lists, p.classes[::-1], p.counts[::-1])
    mirrored = Answers("B", Ranking.from_dense(p.scores[:, ::-1]), truth)
    same = Comparison(Answers("A", p.ranking, p.truth), mirrored, [""] * 300, [None] * 300, "")
    assert not (same.changed_texts or same.worse_labels or same.truths_differ)
    assert np.array(list(same.intervals.values())) == pytest.approx(0, abs=1e-9)


def test_users_text_stays_text(problem, hostile, tmp_path):
    p = problem(texts=40)
    texts = [f"{hostile[n % 4]}\x1b[2J" for n in range(40)]
    names = dict.fromkeys(p.classes, "<u>name\x1b")
    comparison = compared(p, p.scores, p.scores[::-1], texts, label_names=names)
    write_comparison(tmp_path / "page.html", comparison)
    page, printed = (tmp_path / "page.html").read_text(), format_comparison(comparison)
    assert "(&lt;u&gt;name" in page and "<u>" not in page and page.count("<script>") == 1
    assert "(<u>name" in printed and "\x1b" not in printed + page


@pytest.mark.filterwarnings("ignore:The model lacks")
def test_the_page_has_every_fall_with_the_largest_real_ones_first(problem, opened, tmp_path):
    p = problem(labels=40)
    scores = noisy(p.scores, 0.3, 1)[:, 1:]
    new = Answers("B", Ranking.from_dense(scores), Truth.of(p.lists, p.classes[1:], p.counts[1:]))
    comparison = Comparison(Answers("A", p.ranking, p.truth), new, ["x"] * 300, range(300), "data")
    write_comparison(tmp_path / "page.html", comparison)
    page = opened(tmp_path / "page.html")
    assert re.search("new model lacks 1 label .*: label 0$", page.locator(".caution").inner_text())

    chosen = np.c_[np.zeros(300, bool), scores >= 0.5]
    before, after = (metrics.f1_score(p.true, each, average=None) for each in (p.chosen, chosen))
    falls = {name: 100 * x for name, x in zip(p.classes, before - after, strict=True) if x > 1e-9}
    listed = column(page, "Label")
    assert sorted(listed) == sorted(falls) and len(listed) > 25 and listed[0] == "label 0"
    real = page.locator(".listing td.name", has_text="significant").locator("bdi").all_inner_texts()
    assert 1 < len(real) < len(listed) and listed[: len(real)] == real
    for part in (real, listed[len(real) :]):
        assert (np.diff([falls[name] for name in part]) < 1e-9).all()
    page.get_by_role("button", name="Change").click()
    changes = [-float(cell.replace("−", "-")) for cell in column(page, "Change")]
    assert changes == pytest.approx(sorted(falls.values()), abs=0.051)
    assert_usable(page)


def test_a_renamed_label_is_right_in_each_models_own_spelling():
    old, new = (
        Answers(name, Ranking.from_dense([[1, 0]]), Truth.of([[name]], [name, "other"], [1, 1]))
        for name in ("wireless", "radio")
    )
    comparison = Comparison(old, new, ["x"], [None], "data")
    assert [text.gain for text in comparison.changed_texts] == [0] and not comparison.worse_labels
