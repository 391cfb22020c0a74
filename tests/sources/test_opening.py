import random

from keras_capsmlc import TextClassifier
from tests.corpus import FILLER, LARGE_CORPUS


def documents(count, seed):
    """Each has both words once. The one that it opens with is its label."""
    chance, texts, labels = random.Random(seed), [], []
    for _ in range(count):
        first, last = chance.sample(["dragon", "photon"], 2)
        body = chance.choices(FILLER, k=1_100)
        texts.append(" ".join([*body[:3], first, *body[3:-3], last, *body[-3:]]))
        labels.append([first[0]])
    return texts, labels


def test_a_documents_first_words_decide_and_explain():
    classifier = TextClassifier(options=LARGE_CORPUS).fit(*documents(40, 0), documents(50, 1))
    texts, labels = documents(10, 2)
    assert classifier.predict(texts) == labels
    explanation = classifier.explain(texts[0], top_k=1)
    weights = explanation.labels[0].weights
    assert weights.index(max(weights)) == 3
