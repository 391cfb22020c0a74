from hypothesis import given, settings
from hypothesis import strategies as st

from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words

WORDS = ["a", "größe", "größenwahn", "größter", "fieberwahn", "erwahn"]
EVERY_PAIR = " ".join(f"{first} {second}" for first in WORDS for second in WORDS)
LIMITS = {"word": 4, "stem": 3, "pair": 2}
VOCABULARY = Vocabulary.fit(
    Texts.read([[EVERY_PAIR] * 4]), 999, max_length=99, bag=True, stems=9, pairs=9
)


def tokens_of(words):
    """Returns the tokens of a bag, each with the place of its word, by plain Python."""
    found = {}
    for place, word in enumerate(words[:12]):
        own = [
            ("word", word),
            *[("stem", word[:5] + "-"), ("stem", "-" + word[-5:])] * (len(word) > 5),
        ]
        for token in own + [("pair", word, after) for after in words[:12][place + 1 : place + 2]]:
            if sum(kind == token[0] for kind, *_ in found) < LIMITS[token[0]]:
                found.setdefault(token, place)
    return found


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=15), min_size=1, max_size=4))
def test_a_bag_has_each_word_stem_and_pair_once_in_order_up_to_its_limit(lists):
    vocabulary = Vocabulary(VOCABULARY.size, 4, True, 3, 2)
    vocabulary.set_weights(VOCABULARY.get_weights())
    ids, places = (
        x.numpy() for x in vocabulary.encode(split_words(as_tensor([*map(" ".join, lists)])))
    )
    pairs, first = set(), 0
    for words, own, at in zip(lists, ids, places, strict=True):
        expected = tokens_of(words)
        assert (at[own > 0] - first).tolist() == list(expected.values()) and set(at[own == 0]) <= {
            -1
        }
        pairs |= set(zip(expected, own[own > 0], strict=True))
        first += len(words)
    assert len(pairs) == len({token for token, _ in pairs}) == len({number for _, number in pairs})
