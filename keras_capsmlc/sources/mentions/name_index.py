"""The labels' names as stems: the tables of a `MentionFinder`, and how common each name is."""

import collections
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.text.ngrams import WORDS, ngram_key
from keras_capsmlc.text.texts import Texts, keys_of
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import KEY_RANGE, as_tensor, split_words, stop_word_keys

LEAST_STEM, MOST_CUT, LONGEST_WORD, HASHES = 4, 3, 40, 2**62
WHOLE_WORD = -1
"""In place of the letters cut from a name's word: it matches only as it stands."""

_MOST_WORDS, _LONGEST_ACRONYM = 8, 5
_QUALIFIER = re.compile(r"\(.*?\)|<.*?>|\[.*?\]")
_MOST_COUNTED = 20_000


class Word(NamedTuple):
    """A name's word in lower case, and whether a text must have it in capitals."""

    form: str
    is_acronym: bool


class Phrase(NamedTuple):
    """One way to mention a label. Of a strict one, no part is a mention."""

    label: int
    words: tuple[Word, ...]
    is_strict: bool
    is_qualified: bool


def index_names(labels: Labels) -> dict[str, Any]:
    """Returns the tables of a `MentionFinder` for every name and synonym, by their attributes."""
    # The last phrase, which no text can have, keeps the tables from being empty.
    phrases = [*dict.fromkeys(phrases_of(labels)), Phrase(0, (Word(" ", False),), True, False)]
    uses = collections.Counter(word for each in phrases for word in dict.fromkeys(each.words))
    place = {word: number for number, word in enumerate(uses)}
    # A short word is common in texts, however rare it is in names.
    rarity = {w: math.log(1 + len(phrases) / n) * min(len(w.form), 6) for w, n in uses.items()}
    namesakes = collections.Counter(each.words for each in phrases)

    anchors, shares, traits = [], [], []
    for number, phrase in enumerate(phrases):
        words = sorted(dict.fromkeys(phrase.words), key=rarity.__getitem__)[-_MOST_WORDS:]
        total, letters = sum(map(rarity.__getitem__, words)), sum(len(w.form) for w in words)
        anchors.append((1 + place[words[-2:][0]], number, place[words[-1]]))
        shares += [(rarity[word] / total, place[word], number) for word in words]
        sizes = len(phrase.words), letters, namesakes[phrase.words]
        traits.append((phrase.is_strict, *map(math.log, sizes), phrase.is_qualified))

    stems = [(cut, stem, place[word]) for word in uses for stem, cut in stems_of(word)]
    cuts, spellings, owners = zip(*stems, strict=True)
    hashes = tf.strings.to_hash_bucket_fast(spellings, HASHES).numpy()
    keys, columns = np.unique(hashes, return_inverse=True)
    return {
        "stem_keys": keys,
        "stems": matrix_of([*zip(cuts, owners, columns, strict=True)], (len(uses), len(keys))),
        "acronyms": np.array([word.is_acronym for word in uses], np.float32),
        "anchors": matrix_of(anchors, (len(phrases), len(uses))),
        "shares": matrix_of(shares, (len(uses), len(phrases))),
        "owners": np.array([phrase.label for phrase in phrases], np.int32),
        "traits": np.array(traits, np.float32),
    }


def has_cases(words: Iterable[str]) -> bool:
    """Whether capitals mean anything in a vocabulary, which may be written all in them."""
    long = [word.isupper() for word in words if len(word) > _LONGEST_ACRONYM and word.isalpha()]
    return 2 * sum(long) <= len(long)


def is_acronym(word: str) -> bool:
    return word.isupper() and len(word) <= _LONGEST_ACRONYM


def phrases_of(labels: Labels) -> Iterator[Phrase]:
    """Yields each name and synonym, with and without a qualifier in brackets."""
    place = {code: number for number, code in enumerate(labels.codes)}
    # The names of a retired label that is not listed call those that replace it.
    unlisted = (label for label in labels.retired if label.code not in place and label.name)
    former = [(place[x], old) for old in unlisted for x in labels.resolve([old.code]) if x in place]
    names = [
        (number, spelling, spelling == name != bare, name != bare)
        for number, label in [*enumerate(labels), *former]
        for name in label.names
        for bare in [_QUALIFIER.sub(" ", name)]
        for spelling in dict.fromkeys([bare, name])
    ]
    words = split_words(as_tensor([spelling for _, spelling, *_ in names]))
    typed = [word.decode() for word in words.typed.values.numpy()]
    forms = [form.decode() for form in words.forms.numpy()[words.form_of.numpy()]]
    is_cased = has_cases(typed)
    spans = itertools.pairwise(words.typed.row_splits.numpy().tolist())
    for (label, _, is_strict, is_qualified), (start, end) in zip(names, spans, strict=True):
        own = typed[start:end]
        if is_cased and len(own) > 1 and all(len(x) == 1 and x.isupper() for x in own):
            own, lower = ["".join(own)], ["".join(forms[start:end])]
        else:
            lower = forms[start:end]
        marked = is_cased and (len(own) == 1 or not all(map(str.isupper, own)))
        found = tuple(
            Word(form[:LONGEST_WORD], marked and is_acronym(x))
            for x, form in zip(own, lower, strict=True)
        )
        if found:
            yield Phrase(label, found, is_strict, is_qualified)
        if len(found) == 1 and found[0].is_acronym and len(set(lower[0])) > 1:  # As in "U.K."
            yield Phrase(label, tuple(Word(x, True) for x in lower[0]), True, is_qualified)


def stems_of(word: Word) -> Iterator[tuple[str, int]]:
    """Yields what a text's word may start with, and its mark for `MentionFinder.stems`."""
    form = word.form
    if word.is_acronym or form[-1].isdigit():
        yield form, WHOLE_WORD
        return
    for cut in range(MOST_CUT + 1):
        if not cut or len(form) - cut >= max(LEAST_STEM, 0.6 * len(form)):
            yield form[: len(form) - cut], 1 + cut


def matrix_of(cells: Sequence[tuple], shape: tuple[int, int]) -> scipy.sparse.coo_array:
    """Returns the matrix of some `(value, row, column)` cells."""
    values, *places = np.reshape(cells, (-1, 3)).T
    return scipy.sparse.coo_array((np.float32(values), np.array(places, int)), shape)


def count_stems(texts: Texts) -> TfIdf:
    """Returns the idf of the commonest words, and of what is left of them without an ending."""
    keys, counts = texts.word_texts().totals()
    form_of = dict(zip(texts.keys, texts.forms, strict=True))
    stems: collections.Counter[str] = collections.Counter()
    for place in np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MOST_COUNTED)]:
        form = form_of[keys[place]].decode()
        for length in range(min(max(len(form) - MOST_CUT, LEAST_STEM), len(form)), len(form) + 1):
            stems[form[:length]] += counts[place]
    # No word has the last key, which keeps the table from being empty.
    keys = np.append(ngram_key(keys_of([*stems]), WORDS), KEY_RANGE)
    idf = 1 + np.log((1 + len(texts)) / (1 + np.array([*stems.values(), 0])))
    table = TfIdf(len(keys), (1.0, 0.0, 0.0))
    table.set_weights([np.sort(keys), idf[np.argsort(keys)]])
    return table


def mentioning_shares(labels: Labels, table: TfIdf) -> np.ndarray:
    """Returns `[labels]`: about what share of the texts mention each, by their `count_stems`.

    A name is taken to be as common as its rarest word, and a word as its commonest stem.
    """
    keys, idf = table.get_weights()
    share_of = dict(zip(keys.tolist(), np.exp(1 - idf.astype(float).clip(1)), strict=True))
    phrases = list(phrases_of(labels))
    stems = [(word, x) for word in {w for p in phrases for w in p.words} for x, _ in stems_of(word)]
    stop_words = set(stop_word_keys().numpy())
    words: dict[tuple, float] = {}
    for (word, _), key in zip(stems, keys_of([stem for _, stem in stems]).tolist(), strict=True):
        # The table has no capitals, so its count of "who" says nothing about "WHO".
        is_counted = not (word.is_acronym and key in stop_words)
        share = share_of.get(ngram_key(key, WORDS), 0.0) if is_counted else 0.0
        words[word] = max(words.get(word, 0.0), share)
    shares = np.zeros(len(labels))
    for phrase in phrases:
        shares[phrase.label] = max(shares[phrase.label], min(words[x] for x in phrase.words))
    return shares
