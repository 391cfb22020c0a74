from keras_capsmlc import Label, Labels, TextClassifier
from keras_capsmlc.sources import regressions
from tests.corpus import one_label_each
from tests.sources.test_mentions import invented


def test_many_synonyms_do_not_swell_the_table_of_weights(monkeypatch):
    monkeypatch.setattr(regressions, "_MOST_WEIGHTS", 200)
    labels = Labels([Label("Crime", synonyms=invented(500)), "Physics"])
    texts, classes = one_label_each("Crime", "Physics", count=30)
    classifier = TextClassifier(labels=labels, options={"folds": 2}).fit(texts, classes)
    assert classifier.model_.pipeline.sources["near_in_words"].features.size <= 301
    assert classifier.score(texts, classes) == 1
