import random

from keras_capsmlc.fitting.batches import Inputs
from keras_capsmlc.text.key_passages import as_read, reading_order
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words

TOPIC = ["volcano", "eruption", "magmatic", "seismic"]


def document(length, seed):
    """Short words, with one of the topic's here and there, and all of those at the end."""
    chance = random.Random(seed)
    words = chance.choices(["of", "the", "and", "it"], k=length)
    for place in range(100, length, 50):
        words[place] = chance.choice(TOPIC)
    return " ".join([*words, *TOPIC])


TEXTS = ["A short text, as typed!", document(2_000, 0), "", document(1_500, 1), document(900, 2)]


def test_a_document_is_read_from_its_opening_to_its_densest_passage():
    words = split_words(as_tensor(TEXTS))
    read = [text.decode() for text in as_read(words, reading_order(words)).numpy()]
    assert read[::2] == TEXTS[::2]
    for before, after in zip(TEXTS[1::2], read[1::2], strict=True):
        assert after.split()[:79] == before.split()[:75] + TOPIC
        assert sorted(after.split()) == sorted(before.split())


def test_training_reads_the_same_order_as_the_graph_whatever_the_batch():
    texts = Texts.read([TEXTS])
    vocabulary = Vocabulary.fit(texts, 10_000, min_count=1, max_length=90, bag=True)
    tokens = Inputs.of(texts, vocabulary).tokens
    for row, text in enumerate(TEXTS):
        words = split_words(as_tensor([text]))
        keys = words.keys.numpy()[reading_order(words)][:270]
        assert vocabulary.keys.numpy()[tokens[row] - 1].tolist() == [*dict.fromkeys(keys)][:90]
