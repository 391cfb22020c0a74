"""Tells which texts are copies of each other, and how alike the others are."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_capsmlc.data.record import chunks

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# A run of letters; or one sign, emoji or character of a script without spaces. No punctuation.
_WORD = re.compile(
    rf"[^\W{_UNSPACED}]+|[+#$]|[^\s\x00-\xbf\u2000-\u206f\u3000-\u303f\ud800-\udfff\ufeff]"
)


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case.

    >>> words_of("C++, in 机器!")
    ['c', '+', '+', 'in', '机', '器']
    """
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def tf_idf_rows(texts: Iterable[str]) -> sparse.csr_array:
    """Returns `[texts, words]`, in which the product of two rows is their cosine similarity."""
    vectorizer = TfidfVectorizer(analyzer=words_of, sublinear_tf=True, dtype=np.float32)
    return sparse.csr_array(vectorizer.fit_transform(texts))


def first_copies(texts: Iterable[str]) -> np.ndarray:
    """Returns, for each text, the place of the first of its copies, or -1 if it has no words.

    Copies are near-duplicates, whatever their punctuation.

    >>> first_copies(["Red fox", "A hen", " ", "RED fox!"]).tolist()
    [0, 1, -1, 0]
    """
    from keras_capsmlc.text.texts import Texts  # Here, as they import TensorFlow.
    from keras_capsmlc.training.near_copies import copy_groups

    read = Texts.read(chunks((" ".join(words_of(text)) for text in texts), str))
    if not read.words.lengths.any():
        return np.full(len(read), -1)
    groups = copy_groups(read, quotes=False)  # One that says more may need other labels.
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    return np.where(read.words.lengths > 0, firsts[groups], -1)
