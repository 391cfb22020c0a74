"""A small corpus whose right answers are known, because each label has words of its own."""

import random

from keras_capsmlc import Hierarchy, Label, Labels

WORDS = {
    "Fiction": ["novel", "story", "hero"],
    "Fantasy": ["dragon", "wizard", "Größe"],
    "Crime": ["murder", "detective", "alibi"],
    "Science": ["study", "theory", "evidence"],
    "Physics": ["quantum", "photon", "ΟΔΟΣ"],
    "C++": ["compiler", "template", "pointer"],
}
HIERARCHY = Hierarchy([("Fiction", "Fantasy"), ("Fiction", "Crime"), ("Science", "Physics")])
FILLER = [
    *("the", "a", "of", "and", "new", "book", "about", "with"),
    *("for", "from", "this", "very", "first", "long", "good", "old"),
]
ODD_TEXTS = [
    *("", "   ", "?!", "zzzz qqqq", "Größe", "ΟΔΟΣ", "机器学习", "a\u00a0b", "a\u2028b"),
    *("a\x00dragon", "Gro\u0308ße", "dragon " * 900),
]
SMALL = {"embedding_dim": 16, "capsule_dim": 16, "learning_rate": 0.02}
# The sources that a large corpus gets, whose graph is quicker to trace.
LARGE_CORPUS = {"names": False, "near_in_words": False}


def make_texts(count, seed=0):
    chance = random.Random(seed)
    texts, label_lists = [], []
    for _ in range(count):
        labels = sorted(HIERARCHY.close(chance.sample(list(WORDS), chance.choice([1, 1, 2]))))
        words = [word for label in labels for word in chance.choices(WORDS[label], k=2)]
        words += chance.choices(FILLER, k=chance.randint(2, 20))
        chance.shuffle(words)
        texts.append(" ".join(words))
        label_lists.append(labels)
    return texts, label_lists


def make_vocabulary(*codes):
    """The labels with their own words as synonyms, so that the words alone can find them."""
    return Labels(
        Label(code, f"On {code}", WORDS[code], parents=HIERARCHY.parents(code))
        for code in codes or WORDS
    )


def without(hidden, texts, label_lists):
    return texts, [[label for label in labels if label not in hidden] for labels in label_lists]


def one_label_each(*codes, count=20):
    """Returns `count` texts of each label in turn, and each one's label."""
    chance, labels = random.Random(0), [code for code in codes for _ in range(count)]
    words = (chance.choices(WORDS[x], k=3) + chance.choices(FILLER, k=4) for x in labels)
    return list(map(" ".join, words)), labels
