"""The page at `/`, used in Chromium as a person would use it."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from keras_capsmlc import Hierarchy, Label, Labels, TextClassifier
from keras_capsmlc.text.words import MAX_CHARACTERS
from tests.corpus import make_texts
from tests.problems import assert_usable
from tests.serving.running import call, chosen, eventually, running

MARKUP = "\"'><img src=x onerror=\"document.title='ran'\"><u>&amp;"
LONG = "Compilers" * 12
RENAMED = {"Crime": MARKUP, "C++": LONG}
EDGES = [("Fiction", "Fantasy"), ("Fiction", MARKUP), ("Science", "Physics"), ("Science", MARKUP)]
NAME = "<u>books & 'more'"
TEXT = "A novel: the dragon and the wizard study quantum theory, with evidence of a photon."


@pytest.fixture(scope="module")
def tagger():
    texts, label_lists = make_texts(200)
    renamed = [[RENAMED.get(label, label) for label in labels] for labels in label_lists]
    named = Labels([Label("Physics", "<u>Matter</u>", notation="530")])
    classifier = TextClassifier("svm", hierarchy=Hierarchy(EDGES), labels=named, verbose=False)
    return classifier.fit(texts, renamed, validation=(texts, renamed))


@pytest.fixture(scope="module")
def url(tagger, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    tagger.save(folder)
    with running(folder, name=NAME) as url:
        yield url


@pytest.fixture
def page(browser, url):
    """The open page. It must ask nothing of another address, and raise no error."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    page, asked, errors = context.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    yield page
    context.close()
    assert not errors and all(each.startswith(f"{url}/") for each in asked)


def label(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Label it").click()
    expect(page.locator("#passage")).to_have_text(text)


def test_labels_stand_in_their_hierarchy_and_a_click_shows_the_words(page, tagger):
    label(page, TEXT)
    shown = {"Physics": "<u>Matter</u>"}
    blue = page.locator("#tree .model .chip").all_inner_texts()
    assert sorted(blue) == sorted(shown.get(each, each) for each in tagger.predict([TEXT])[0])
    parent_of = dict(
        page.locator("#tree li").evaluate_all(
            """items => items.map(item => [item, item.parentNode.closest("li")]
                .map(each => each?.querySelector(".chip").textContent ?? null))"""
        )
    )
    other = ({"Fiction", "Science"} - {parent_of.pop(MARKUP)}).pop()
    assert parent_of == {
        **dict.fromkeys(["Fiction", "Science", LONG]),
        **{"Fantasy": "Fiction", "<u>Matter</u>": "Science"},
    }
    assert sorted(page.locator("#tree small").all_inner_texts()) == [
        "530",
        "Physics",
        f"also under {other}",
    ]

    explanation = tagger.explain(TEXT, top_k=6)
    for evidence in explanation.labels:  # The sixth is beyond the `explain` signature.
        page.locator("#tree .chip").get_by_text(shown.get(evidence.label, evidence.label)).click()
        words = explanation.strongest(evidence)
        cells = [cell for w, x in words for cell in (w, f"{x:+.2f}".replace("-", "−"))]
        expect(page.locator("#words td")).to_have_text(cells)
        expect(page.locator("#heading")).to_contain_text(evidence.label)
        if evidence.label == "Fantasy":
            assert {"dragon", "wizard"} <= set(page.locator("#passage .for").all_inner_texts())


def test_markup_stays_text_and_nothing_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    label(page, f"{MARKUP} </script></textarea> murder {'alibi' * 60}")
    page.locator("#tree .chip").get_by_text(MARKUP).click()
    expect(page.locator("#heading")).to_contain_text(MARKUP)
    expect(page.locator("#passage")).to_be_in_viewport()
    assert page.title() == f"Try {NAME}" and page.locator("h1").inner_text() == NAME
    assert page.locator("img, u").count() == 0
    assert_usable(page)


def test_a_very_long_text_is_said_to_be_cut_and_its_line_still_runs(page):
    # Set directly, and hidden, since laying out so much text is slow.
    page.add_style_tag(content="#text, #curl, #passage { display: none }")
    page.route("**/page/words*", lambda route: None)
    fill = "(field, text) => { field.value = text; field.dispatchEvent(new Event('input')); }"
    page.locator("#text").evaluate(fill, "dragon".ljust(MAX_CHARACTERS) + "wizard")
    page.get_by_role("button", name="Label it").click()
    expect(page.locator("#notice")).to_contain_text("a part of it was not read")
    line = page.locator("#curl").text_content()
    ran = subprocess.run(["sh"], input=line.encode(), capture_output=True, check=True)
    assert "Fantasy" in chosen(json.loads(ran.stdout)["predictions"])[0]


def test_the_copied_line_runs_in_a_shell(page, tagger):
    text = 'It\'s a "dragon"; $(echo wizard) `echo story`\nGröße \\ 🐉!'
    page.get_by_label("Text", exact=True).fill(text)
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")

    def shell(script):
        return subprocess.run(["sh"], input=script.encode(), capture_output=True, check=True).stdout

    assert json.loads(shell(f'curl() {{ printf %s "$2"; }}\n{line}')) == {"instances": [text]}
    assert chosen(json.loads(shell(line))["predictions"]) == tagger.predict([text])


def test_a_changed_text_leaves_nothing_of_the_old_one(page):
    label(page, TEXT)
    page.get_by_label("Text", exact=True).fill("another")
    expect(page.locator("#result")).to_be_hidden()
    assert "dragon" not in page.locator("main").text_content()


def test_a_lost_server_is_said_in_view_and_only_new_labels_replace_the_old(page):
    page.set_viewport_size({"width": 390, "height": 400})
    label(page, TEXT)
    labels = page.locator("#tree").inner_text()
    page.context.set_offline(True)
    page.locator("#tree button").last.click()
    expect(page.locator("#remark")).to_contain_text("The server did not answer", timeout=10_000)
    expect(page.locator("#remark")).to_be_in_viewport(ratio=0.9)
    assert page.locator("#tree").inner_text() == labels
    page.get_by_role("button", name="Label it").click()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#result")).to_be_hidden()


def test_a_long_text_scrolls_to_the_words_that_chose_the_label(page):
    label(page, f"{'zzz ' * 900}dragon wizard {'zzz ' * 900}".strip())
    page.locator("#tree .chip").get_by_text("Fantasy").click()
    expect(page.locator("#heading")).to_contain_text("Fantasy")
    word, box = page.locator("#passage .for", has_text="dragon"), page.locator("#passage")
    assert 0 <= word.bounding_box()["y"] - box.bounding_box()["y"] < box.bounding_box()["height"]


def test_after_back_the_page_agrees_with_the_text_in_its_field(page, url):
    label(page, TEXT)
    page.goto(f"{url}/health")
    page.go_back()
    expect(page.get_by_label("Text", exact=True)).to_have_value(TEXT)
    expect(page.locator("#curl")).to_contain_text(TEXT, timeout=10_000)
    expect(page.locator("#passage")).to_have_text(TEXT)


def test_one_text_can_be_tried_on_each_of_several_models(browser, quick_model, tagger, tmp_path):
    tagger.save(tmp_path / "other")
    with running([quick_model, tmp_path / "other"]) as url, browser.new_page() as page:
        page.set_viewport_size({"width": 360, "height": 640})
        page.goto(url)
        label(page, TEXT)
        assert page.locator("h1").inner_text() == "books" and "Matter" not in page.content()
        page.get_by_label("Model").select_option("other")
        expect(page.locator("#tree")).to_contain_text("<u>Matter</u>")
        expect(page.locator("#curl")).to_contain_text("/v1/models/other:predict")
        expect(page.locator("#passage")).to_have_text(TEXT)
        assert_usable(page)


def test_a_request_that_hangs_can_be_cancelled_and_is_given_up(page):
    page.clock.install()
    page.route("**/page/labels*", lambda route: None)
    page.get_by_label("Text", exact=True).press("Control+Enter")
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Cancelled.")
    expect(page.get_by_role("button", name="Label it")).to_be_focused()
    page.keyboard.press("Enter")
    page.clock.fast_forward("00:31")
    expect(page.get_by_role("alert")).to_contain_text("did not answer within 30 seconds")


def test_one_versions_labels_never_get_anothers_words(browser, quick_model, tmp_path):
    first = TextClassifier.load(quick_model).export(tmp_path)
    with running(tmp_path, name="books") as url, browser.new_page() as page:
        page.goto(url)
        label(page, TEXT)
        shutil.copytree(first, tmp_path / "staged").rename(tmp_path / "2")
        eventually(lambda: call(f"{url}/health")[1]["version"] == 2)
        page.locator("#tree button").last.click()
        expect(page.locator("#notice")).to_contain_text("moved to version 2")
        expect(page.locator("#summary")).to_contain_text("Version 2")
        expect(page.locator("#passage")).to_have_text(TEXT)


def test_a_model_with_no_explain_signature_still_shows_its_words(quick_model):
    explanation = TextClassifier.load(quick_model).explain(TEXT, top_k=1)
    (evidence,) = explanation.labels
    with running(quick_model, name="plain") as url:
        body = {"instances": [TEXT], "signature_name": "explain"}
        assert call(f"{url}/v1/models/plain:predict", body)[0] == 400
        best = call(f"{url}/page/labels", body)[1]["labels"][0]
        words = call(f"{url}/page/words?label={best['label'].replace('+', '%2B')}", body)[1][
            "words"
        ]
        assert call(f"{url}/page/words?label=unknown", body)[0] == 404
    assert words and dict(words) == pytest.approx(dict(explanation.strongest(evidence)), abs=1e-4)
