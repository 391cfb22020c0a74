"""Annif's routes, through its own client. The statuses and the keys follow its OpenAPI file."""

import json

import pytest
from annif_client import AnnifClient

from keras_capsmlc import Label, Labels, TextClassifier
from keras_capsmlc.serving.client import ask_rest
from tests.corpus import make_texts
from tests.serving.running import call, running, send

TEXT = "The dragon & the wizard: 100% a story of Größe"
NAMES = {"en": "Fantastic tales", "de": "Phantastik"}


@pytest.fixture(scope="module")
def tagger():
    labels = Labels(
        [Label("Fantasy", NAMES["en"], translations=sorted(NAMES.items()), notation="84.2")]
    )
    texts, label_lists = make_texts(240)
    many = [[*each, f"rare {n % 120}"] for n, each in enumerate(label_lists)]
    return TextClassifier("svm", labels=labels, verbose=False).fit(texts, many, (texts, many))


@pytest.fixture(scope="module")
def url(tagger, tmp_path_factory):
    folder = tmp_path_factory.mktemp("annif")
    tagger.save(folder)
    with running(folder, name="books") as url:
        yield f"{url}/v1/"


def test_the_model_is_a_project_with_a_vocabulary(url, tagger):
    client = AnnifClient(url)
    (project,) = client.projects
    assert project == client.get_project("books") and client.api_info.keys() == {"title", "version"}
    assert (project["project_id"], project["language"]) == ("books", "en")
    vocabulary = {"vocab_id": "books", "languages": ["en", "de"], "size": len(tagger.classes_)}
    assert (
        call(f"{url}vocabs")[1]["vocabs"] == [project["vocab"]] == [vocabulary | {"loaded": True}]
    )
    with pytest.raises(ValueError, match="Project 'films' not found"):
        client.suggest("films", TEXT)


@pytest.mark.parametrize(("limit", "threshold"), [(None, None), (0, 0), (110, 0), (50, 0.4)])
def test_suggestions_are_the_models_best_labels(url, tagger, limit, threshold):
    ranking = tagger.rank([TEXT])
    pairs = zip(tagger.classes_[ranking.labels[0]], ranking.scores[0], strict=True)
    kept = [pair for pair in pairs if pair[1] > (threshold or 0)][: 10 if limit is None else limit]
    results = AnnifClient(url).suggest("books", TEXT, limit, threshold)
    assert {each["uri"]: each["score"] for each in results} == pytest.approx(dict(kept), abs=1e-5)
    documents = [{"text": TEXT, "document_id": "a", "metadata": {"year": "1"}}, {"text": " "}]
    first, second = AnnifClient(url).suggest_batch("books", documents, limit, threshold)
    assert [each["uri"] for each in first["results"]] == [each["uri"] for each in results]
    assert first["document_id"] == "a" and second == {"results": [], "document_id": None}


@pytest.mark.parametrize(("asked", "name"), [("", NAMES["en"]), ("&language=de", NAMES["de"])])
def test_names_come_in_the_language_asked_for(url, asked, name):
    form = f"text=dragon+wizard&metadata_year=1&project=x{asked}".encode()
    results = call(f"{url}projects/books/suggest", form)[1]["results"]
    names = {each["uri"]: each["label"] for each in results}
    assert names.pop("Fantasy") == name and all(uri == label for uri, label in names.items())
    assert {x["uri"]: x["notation"] for x in results if x["notation"] is not None} == {
        "Fantasy": "84.2"
    }


@pytest.mark.parametrize(
    ("operation", "body", "status", "detail"),
    [
        ("suggest", b"limit=1", 400, "missing required field `text`"),
        ("suggest", b"text=a&limit=-1", 400, ">= 0 - at `$.limit`"),
        ("suggest", b"text=a&threshold=nan", 400, "$.threshold"),
        ("suggest", b"text=a&language=fi", 400, 'language "fi" not supported by vocabulary'),
        ("suggest", b"text=a&text=b", 400, "one `text`"),
        ("suggest", b"text=Gr%F6%DFe", 400, "UTF-8"),
        ("suggest?limit=1", b"text=a", 400, "limit"),
        ("suggest", None, 405, "GET"),
        ("suggest-batch", b"[]", 400, "Expected `object`"),
        ("suggest-batch", b'{"documents": [{"text": 1}]}', 400, "$.documents[0].text"),
        ("suggest-batch", json.dumps({"documents": [{"text": ""}] * 33}).encode(), 400, "<= 32"),
        ("suggest-batch?limit=x", b'{"documents": []}', 400, "$.limit"),
        ("learn", b"[]", 403, "Project 'books' is not configured to allow learning via API"),
    ],
)
def test_a_refusal_is_a_problem(url, operation, body, status, detail):
    found, headers, content = send(f"{url}projects/books/{operation}", body)
    problem = json.loads(content)
    assert found == problem["status"] == status and detail in problem["detail"]
    assert headers["Content-Type"] == "application/problem+json" and problem["title"]


@pytest.mark.parametrize("point", [{}, {"top_k": 2}])
def test_tensorflow_servings_route_gives_notations_too(url, point):
    (row,) = call(f"{url}models/books:predict", {"instances": [TEXT], **point})[1]["predictions"]
    assert row["notations"] == ["84.2" if x == "Fantasy" else "" for x in row["labels"]]
    assert any(row["notations"])


def test_head_is_answered_as_get_and_a_405_says_what_is_allowed(url):
    for path in ("projects", "projects/books", "models/books"):
        status, headers, content = send(url + path, method="HEAD")
        assert (status, content) == (200, b"")
        assert int(headers["Content-Length"]) == len(send(url + path)[2])
    wrong = [("DELETE", "v1/vocabs", "GET HEAD"), ("POST", "health", "GET HEAD")]
    for method, path, allowed in [*wrong, ("GET", "v1/projects/books/suggest", "POST")]:
        status, headers, _ = send(url.removesuffix("v1/") + path, method=method)
        assert (status, sorted(headers["Allow"].split(", "))) == (405, allowed.split())


def test_two_models_are_two_projects_each_in_its_texts_language(tagger, tmp_path):
    tagger.save(tmp_path / "books")
    pets = {"cat": ("kissa", "katter"), "dog": ("koira", "hundar"), "fox": ("", "rävar")}
    texts, labels = ["kissa nukkuu", "koira haukkuu"] * 10, ["cat", "dog"] * 10
    # Swedish has the most names, so it is the vocabulary's own default.
    vocabulary = Labels(
        Label(code, sv, translations={"sv": sv} | ({"fi": fi} if fi else {}))
        for code, (fi, sv) in pets.items()
    )
    finnish = TextClassifier("svm", labels=vocabulary, verbose=False)
    finnish.fit(texts, labels, (texts * 5, labels * 5)).save(tmp_path / "pets")
    with running([tmp_path / "books", tmp_path / "pets"]) as url:
        client = AnnifClient(f"{url}/v1/")
        found = [(each["project_id"], each["language"]) for each in client.projects]
        assert found == [("books", "en"), ("pets", "fi")]
        assert client.suggest("pets", "koira", 1)[0]["label"] == "koira"
        assert client.suggest("books", TEXT, 1)[0]["uri"] == tagger.predict([TEXT])[0][0]
        assert ask_rest(url, "pets", ["kissa", "koira"])[0]["names"][0] == "kissa"
        assert call(f"{url}/health")[1]["models"] == {"books": 1, "pets": 1}
        assert b'capsmlc_texts_total{model="pets"} 3.0' in send(f"{url}/metrics")[2]
