import dataclasses

import pytest

from keras_capsmlc import InputError
from keras_capsmlc.training.plan import Statistics, choose_parents, make_plan
from keras_capsmlc.training.settings import Settings

FEW = Statistics(texts=300, words=6_000, given=400, validation=None, labels=20, trained=20)
LARGE = Statistics(50_000, 9_000_000, 90_000, 4_000, labels=50, trained=50)
WHOLE = Statistics(2_000, 300_000, 5_000, 1_200, labels=40_000, trained=3_000)


def plan(corpus, epochs=None, architecture="hypercaps", **options):
    settings = Settings(architecture, "default", None, None, None, epochs, 0, options)
    return make_plan(corpus, settings.request())


@pytest.mark.parametrize(
    ("corpus", "sources", "folds"),
    [
        (FEW, "linear names near_in_words", 5),
        (LARGE, "linear word_capsules", 0),
        (WHOLE, "linear mentions word_capsules", 3),
        (dataclasses.replace(WHOLE, words=9_000_000), "linear opening mentions word_capsules", 3),
        (dataclasses.replace(WHOLE, trained=20_000), "linear mentions", 5),
        (
            dataclasses.replace(WHOLE, encoder="x"),
            "linear names mentions near_in_meaning word_capsules",
            3,
        ),
    ],
)
def test_each_kind_of_corpus_gets_its_sources_with_a_reason(corpus, sources, folds):
    found = plan(corpus)
    assert (" ".join(found.sources), found.folds) == (sources, folds)
    lines = [f"  {name}: {found.choices[name].reason}." for name in found.sources]
    assert found.describe(in_full=False).splitlines()[1:] == lines
    assert all(f"\n  {name}=" in found.describe(in_full=True) for name in found.choices)
    with pytest.raises(TypeError):
        found.options["routed"] = 20


def test_a_thin_vocabulary_gets_a_ridge_unless_an_option_needs_the_svms():
    assert plan(WHOLE).options["linear_ridge"] and not plan(LARGE).options["linear_ridge"]
    assert not plan(WHOLE, beam=4).options["linear_ridge"]


def test_the_opening_is_a_records_title_or_a_documents_first_paragraphs():
    many = dataclasses.replace(WHOLE, texts=9_000)
    titles, records, documents = (plan(dataclasses.replace(many, words=10**n)) for n in (5, 6, 8))
    assert records.options["opening_words"] == 16 and documents.options["opening_words"] == 150
    assert "opening" not in titles.sources


def test_many_long_texts_get_narrow_capsules():
    assert plan(LARGE).options["capsule_dim"] == plan(LARGE).options["embedding_dim"] == 64


def test_an_option_brings_in_the_source_that_reads_it_and_the_plan_says_so():
    assert "word_capsules=true: you set `epochs`" in plan(FEW, epochs=3).describe(True)
    assert "names" in plan(WHOLE, names=True).sources
    assert "word_capsules" not in plan(FEW, compact=True, max_vocabulary=100).sources
    assert plan(LARGE).options["characters"] == 0 < plan(LARGE, characters=2).options["characters"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capsules": False, "capsule_dim": 8}, "`capsule_dim`.*`word_capsules` takes no part"),
        ({"linear_ridge": True, "beam": 4}, "`linear_ridge=true`.*`beam` needs the SVMs"),
        ({"label_capsules": True}, "`label_capsules=true`.*needs an encoder"),
        ({"label_steps": 9}, "`label_steps`.*needs an encoder"),
        ({"near_in_words": True}, "at most 5,000 texts"),
        ({"tuned_epochs": 1}, "`tuned_epochs`.*without `fine_tune=true`"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        plan(LARGE, **options)


@pytest.mark.parametrize(
    ("asked", "is_thesaurus", "share", "value"),
    [
        (None, False, 0.0, "implied"),
        (None, True, 0.1, "related"),
        (None, True, 0.9, "implied"),
        ("implied", True, 0.0, "implied"),
    ],
)
def test_a_thesaurus_parents_are_related_unless_the_texts_carry_them(
    asked, is_thesaurus, share, value
):
    assert choose_parents(asked, is_thesaurus, share).value == value
