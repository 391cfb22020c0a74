"""Chooses the encoder for `--encoder=auto`. Nothing here imports Keras."""

import itertools
import re
import unicodedata
from collections.abc import Iterable

AUTO = "auto"
"""The `encoder` that stands for a good one for the texts' language."""

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_MOST_TEXTS, _MOST_CHARACTERS = 5_000, 1_000
_FOREIGN_SHARE = 0.1  # Of the texts. English names and quotes stay below it.

# Frequent words that one side has and the other lacks: "in", "is", "was", "die" and "a" are out.
_ENGLISH_WORDS = """
    the and with that this you your are have has from not but what how why when where which who
    it its my they she his our their there been were would should could
    about just like can does did to of for at by or be get got please thanks
"""
_OTHER_WORDS = """
    der das und ist nicht ein eine einen einem einer ich sie wir mein meine zu von mit auf aus
    bei nach dem den des sich auch wie wird oder aber kann habe bitte wo warum noch sehr im zum
    le les une est et du dans pas je vous nous avec sur qui que ce cette mon ne au aux de la en
    el los las una por para mi es muy pero como puedo tengo del se su lo un
    il di che non sono della gli mio ho questo nel alla da
    uma um em os ao meu minha foi mais seu sua com
    het een niet ik mijn zijn voor dat op ook naar maar
    och att det som inte jag av og ikke jeg til har af
    ja ei ovat oli mutta kuin olen nie jest na jak czy ze jsem jsou az egy nem hogy
    bir ve bu ile yang dan untuk tidak saya dengan ini itu ang mga ng kwa ya wa katika
"""
_ENGLISH, _OTHER = (frozenset(words.split()) for words in (_ENGLISH_WORDS, _OTHER_WORDS))
# Label names have no such words, so these endings count too.
_OTHER_ENDING = re.compile(
    r".{3}(ung|ungen|heit|keit|schaft|isch|lich|ik|ologie|cion|dad|zione|iques?|heid|inen|ow[ay])$"
)
# No part of an address or of a code such as `cs.lo` is a word. Nor is "UN", or one Greek letter.
_SYMBOL = re.compile("[A-Z]{2}|[Α-ω]")
_WORD = re.compile(r"(?<![A-Za-z][.@])(?<![\w/])[^\W\d_]+(?![A-Za-z]*[.@][A-Za-z])")


def choose_encoder(texts: Iterable[str]) -> str:
    """Returns the name of the English encoder for English texts, or else the multilingual one's.

    It reads the beginnings of the first 5,000 texts. A text that shows no language is English.

    >>> choose_encoder(["lost card", "refund"]) == ENGLISH
    True
    >>> choose_encoder(["Wo ist meine Karte?"]) == MULTILINGUAL
    True
    """
    foreign = [_is_foreign(text) for text in itertools.islice(texts, _MOST_TEXTS)]
    return MULTILINGUAL if sum(foreign) > _FOREIGN_SHARE * len(foreign) else ENGLISH


def _is_foreign(text: str) -> bool:
    """Whether more of a text's words are typical of other languages than of English."""
    typed = _WORD.findall(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).replace("_", " "))
    words = [word.lower() for word in typed if not _SYMBOL.fullmatch(word)]
    others = sum(x in _OTHER or not x.isascii() or bool(_OTHER_ENDING.search(x)) for x in words)
    others += sum(len(x) // 2 for x in words if max(x) >= "\u0e00")  # These scripts join words.
    return others > sum(word in _ENGLISH for word in words)
