import itertools
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Ranking, Report, Truth, figures, write_report
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.reports.charts import Axis
from tests.problems import assert_usable, column


@pytest.fixture
def report(problem):
    p = problem(labels=300)
    return Report(
        model_name="model",
        data_name="data",
        texts=[f"text {i}" for i in range(len(p.lists))],
        ranking=p.ranking,
        truth=p.truth,
        hierarchy=Hierarchy([(p.classes[i // 10], p.classes[i]) for i in range(1, 300)]),
        baseline=Ranking.from_dense(p.scores[::-1]),
        history=[{"epoch": e, "loss": 1 / e, "nDCG@5": 1 - 0.5 / e} for e in (1, 2, 3)],
        label_vectors=np.random.default_rng(0).normal(size=(300, 8)),
        train_size=2000,
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


def written(path, report):
    write_report(path, report)
    body = re.search("<main>(.*)</main>", path.read_text("utf-8"), re.S)[1]
    assert not re.search(r"\b(nan|inf)\b|>None<", body)
    return body


def test_every_section_is_drawn_and_nothing_is_fetched(path, report, problem):
    body = written(path, report)
    assert re.findall('href="#(.*?)"', body) == re.findall('<section id="(.*?)"', body)
    assert body.count("<svg") == 5 and body.count('<path class="hue') == 299
    for words in ("PSP@5", "Hierarchical F1", "against tail", "Chosen instead", "Likelier"):
        assert words in body
    p = problem(labels=300)
    f1 = [100 * metrics.f1_score(p.true, c, average="micro") for c in (p.chosen, p.chosen[::-1])]
    assert f"<td>{f1[0]:.1f}</td><td>{f1[1]:.1f}</td>" in body
    assert not re.search(r'https?:|src=|url\(|@import|href="[^#]', path.read_text("utf-8"))


def test_validation_figures_stand_in_for_a_missing_baseline(path, report):
    measured = figures(report.ranking, report.truth)
    validation = {"model": measured | {"P@1": 0.5}, "baseline": measured | {"P@1": 0.625}}
    body = written(path, replace(report, baseline=None, validation=validation))
    assert "Validation: baseline" in body
    assert '<td>50.0</td><td>62.5</td><td><span class="worse">−12.5' in body
    assert "Validation:" not in written(path, replace(report, validation=validation))


@pytest.mark.filterwarnings("error", "ignore:The model lacks")
@pytest.mark.parametrize("lists", [[], [[]], [["a"]], [["new"]], [["a", "b", "c"], []]])
@pytest.mark.parametrize("score", [0.0, 1.0, -2.0])
@pytest.mark.parametrize("hierarchy", [None, [], [("a", "b"), ("absent", "b")]])
def test_degenerate_data_still_gives_a_page(path, lists, score, hierarchy):
    report = Report(
        "model",
        "data",
        [""] * len(lists),
        Ranking.from_dense(np.full((len(lists), 3), score)),
        Truth.of(lists, ["a", "b", "c"], [1, 0, 0]),
        None if hierarchy is None else Hierarchy(hierarchy),
        validation={"model": {"P@1": None}, "baseline": None},
        history=[{"epoch": 1, "loss": 0.0, "nDCG@5": None}, {"epoch": 2, "loss": float("nan")}],
        label_vectors=np.zeros((3, 1)),
    )
    assert written(path, report).count("<section") == 11


def test_many_labels_need_no_dense_table_and_can_be_searched(path, opened):
    texts, labels = 10_000, 40_000
    rng = np.random.default_rng(0)
    ranked = (rng.integers(labels, size=(texts, 1)) + np.arange(20)) % labels
    scores = -np.sort(-(rng.random((texts, 20)) ** 8))
    classes = [f"label {i}" for i in range(labels)]
    lists = [[classes[i] for i in row] for row in ranked[:, [0, 5]]]
    lists[0] = classes[:3079]
    tracemalloc.start()
    try:
        truth = Truth.of(lists, classes, rng.integers(100, size=labels))
        ranking = Ranking(ranked, scores, scores > 0.5)
        vectors = rng.normal(size=(labels, 4))
        write_report(path, Report("m", "d", ["x"] * texts, ranking, truth, label_vectors=vectors))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < texts * labels / 2
    assert path.stat().st_size < 3e6
    page = opened(path)
    assert page.locator("*").count() < 5_000
    page.get_by_label("Find a label").fill("label 39999")
    assert column(page, "Label") == ["label 39999"]


@pytest.mark.parametrize("values", [[0], [1], [0.5, 0.5], [0.8712, 0.8719], [1e-7, 3e-7], [2, 970]])
def test_an_axis_covers_its_values_with_a_few_distinct_ticks(values):
    axis = Axis.around("y", values)
    assert axis.ticks[0] - 1e-12 <= min(values) and max(values) <= axis.ticks[-1] + 1e-12
    assert 2 <= len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) <= 8


def test_a_page_replaces_only_a_page(tmp_path, report):
    data = tmp_path / "data.html"
    data.write_text("text,labels")
    for target, cause in [
        (data, "not a page that capsmlc wrote"),
        (tmp_path, "folder"),
        (data / "r.html", "Cannot"),
    ]:
        with pytest.raises(InputError, match=cause):
            write_report(target, report)
    assert data.read_text() == "text,labels" and list(tmp_path.iterdir()) == [data]
    for _ in range(2):
        write_report(tmp_path / "ours.html", report)


def test_parts_must_agree(report):
    with pytest.raises(ValueError, match="one row for each text"):
        replace(report, texts=["one"])
    with pytest.raises(ValueError, match="label_vectors"):
        replace(report, label_vectors=np.zeros((2, 2)))


def test_the_table_sorts_filters_and_pages_by_keyboard(path, report, opened):
    write_report(path, report)
    page = opened(path)

    def press(name):
        page.get_by_role("button", name=re.compile(f"^{name}( .)?$")).press("Enter")

    assert len(column(page, "Label")) == 15
    press("Training texts")
    assert column(page, "Training texts")[:3] == ["1,000", "500", "333"]
    for name in ("Show more", "Show more", "Label"):
        press(name)
    assert column(page, "Label") == [f"label {i}" for i in range(300)]
    assert page.locator(".more").is_hidden()
    for reverse in (True, False):
        press("Precision")
        found = column(page, "Precision")
        numbers = [value for value in found if value != "–"]
        assert found[: len(numbers)] == sorted(numbers, key=float, reverse=reverse)
    page.get_by_label("Find a label").fill("LABEL 29")
    assert sorted(column(page, "Label")) == ["label 29", *(f"label {i}" for i in range(290, 300))]


def test_after_back_the_table_agrees_with_its_filter(path, report, opened):
    write_report(path, report)
    page = opened(path)
    page.get_by_label("Find a label").fill("label 299")
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Find a label")).to_have_value("label 299")
    expect(page.locator(".listing td.name bdi")).to_have_text(["label 299"], timeout=10_000)


def test_it_is_usable_on_a_phone_and_the_map_gives_names(path, report, opened):
    names = {label: label.replace("label", "subject") for label in report.truth.names}
    history = [{"epoch": e, "loss": 1.25e-3 + 2e-6 * e, "nDCG@5": 0.87 + e / 5e3} for e in (1, 12)]
    write_report(path, replace(report, label_names=names, history=history, single_label=True))
    page = opened(path)
    assert_usable(page)
    written = page.locator(".disk text, .disk figcaption bdi").all_text_contents()
    assert len(written) > 20 and set(written) <= set(names.values())
    for chart in page.locator(".chart svg").all():
        boxes = chart.locator("text").evaluate_all("all => all.map(t => t.getBoundingClientRect())")
        for a, b in itertools.combinations(boxes, 2):
            beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_markup_stays_text_in_a_browser(path, opened, hostile):
    # One text in each five has its neighbour's label, so the names reach every section.
    true = np.repeat(np.arange(4), 5)
    scores = np.eye(4)[(true + (np.arange(20) % 5 == 0)) % 4]
    report = Report(
        hostile[2],
        hostile[1],
        [" ".join(hostile) + "\ud800"] * 20,
        Ranking.from_dense(scores),
        Truth.of([[hostile[i]] for i in true], hostile, [5] * 4),
        Hierarchy([(hostile[2], hostile[3])]),
        label_vectors=np.eye(4),
    )
    write_report(path, report)
    page = opened(path, policy=False)

    def texts(query):
        return set(page.locator(query).all_text_contents())

    assert not texts("img, u, main script") and page.title() == f"{hostile[2]} on {hostile[1]}"
    for query in (".listing bdi", "#confusions .chip", ".suspects .chip"):
        assert texts(query) == set(hostile)
    quoted = {each.rpartition("text ")[0] for each in texts(".suspects p")}
    assert quoted == {" ".join(hostile) + "\ufffd"}
    assert texts(".dots title") == {f"{name}: 5 training texts" for name in hostile}


def test_labels_with_no_few_and_many_training_texts_are_scored_apart(path, report, problem):
    p = problem(labels=300)
    counts = np.repeat([0, 10, 11], [50, 100, 150])
    body = written(path, replace(report, truth=Truth.of(p.lists, p.classes, counts)))
    rows = re.findall("<tr>(.*?)</tr>", re.search('id="few-texts".*?</section>', body)[0])[1:]
    for row, count in zip(rows, (0, 10, 11), strict=True):
        true, chosen = p.true[:, counts == count], p.chosen[:, counts == count]
        cells = re.findall("<td>(.*?)</td>", row)
        assert cells[0] == str(true.shape[1])
        assert cells[4] == f"{100 * metrics.f1_score(true, chosen, average='micro'):.1f}"


def test_training_texts_get_a_caution_and_a_pointer_to_audit(path, report):
    seen, unseen = (written(path, replace(report, trained_share=share)) for share in (1.0, None))
    assert "was trained on these texts" in seen and "capsmlc audit" in seen
    assert "Likelier" not in seen and "caution" not in unseen and "Likelier" in unseen


@pytest.mark.filterwarnings("ignore:The model lacks")
def test_a_planted_mistake_is_listed_and_a_label_that_the_model_lacks_is_not_blamed(path):
    lists = [["a"], ["b"]] * 20
    lists[6], lists[9] = ["b"], ["new"]
    ranking = Ranking.from_dense(np.tile([[0.97, 0.02], [0.02, 0.97]], (20, 1)))
    body = written(path, Report("m", "d", ["x"] * 40, ranking, Truth.of(lists, "ab", [9, 9])))
    (item,) = re.findall("<li>.*?</li>", body)
    assert re.sub("<.*?>", " ", item).split() == ["x", "text", "7", "Given", "b", "Likelier", "a"]
