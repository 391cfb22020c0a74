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
_FOREIGN_SHARE = 0.1  # Of the texts whose language shows. English names and quotes stay below it.

# Frequent words that one side has and the other lacks: "in", "is", "was", "die" and "a" are out.
_ENGLISH_WORDS = """
    the and with that this you your are have has from not but what how why when where which who
    it its it's i'm don't can't my they she his our their there been were would should could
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
# For label names and titles, which have no small words: spellings that English all but lacks.
_OTHER_SPELLING = re.compile(
    r"(ung|ungen|heit|keit|schaft|schaften|isch|ische|lich|liche|ik|ologie|ique|iques|cion|ciones"
    r"|dad|dades|zione|zioni|heid|inen|ssa|uus|owy|owa)$|ij[dfknv]|zw|cz|sz|^pf|schl|schw|tsch"
)
_ENGLISH_SPELLING = re.compile(r"(ing|ed|ly|ness|ship|ics|ity|ogy|ry|cy|th|ght)$|^(wh|sh|th)|ea|oo")
# Addresses, and codes such as `cs.lo`.
_NOT_PROSE = re.compile(r"(?<![!-~])[!-~]*(@|[a-z][.:]+/*[A-Za-z])[!-~]*")
_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")


def choose_encoder(texts: Iterable[str]) -> str:
    """Returns the name of the English encoder for English texts, or else the multilingual one's.

    It reads the beginnings of the first 5,000 texts. Where nothing shows a language, as in a
    list of codes, it takes English.

    >>> choose_encoder(["lost card", "refund"]) == ENGLISH
    True
    >>> choose_encoder(["Wo ist meine Karte?"]) == MULTILINGUAL
    True
    """
    leanings = [_leaning(text) for text in itertools.islice(texts, _MOST_TEXTS)]
    foreign = sum(leaning > 0 for leaning in leanings)
    # A text that shows no language may be in either, so it counts for less.
    english = sum(1 if leaning < 0 else 0.5 for leaning in leanings if leaning <= 0)
    return MULTILINGUAL if foreign > _FOREIGN_SHARE * (foreign + english) else ENGLISH


def _leaning(text: str) -> float:
    """Returns a text's signs of another language, less its signs of English."""
    text = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).replace("’", "'")
    return sum(map(_sign, _WORD.findall(_NOT_PROSE.sub(" ", text))))


def _sign(typed: str) -> float:
    word = typed.lower()
    if max(word) >= "\u0370" and not unicodedata.name(max(word), "").startswith("LATIN"):
        # Some scripts have no spaces, so letters count. One Greek letter is likely a symbol.
        return 0 if len(word) == 1 and word < "\u0400" else max(len(word) / 2, 1)
    if word in _ENGLISH:
        return -1
    if word in _OTHER:
        return 0 if typed.isupper() else 1  # Such as "UN" and "OS".
    if not word.isascii():
        return 1
    if len(word) > 5 and _OTHER_SPELLING.search(word):
        return 1
    return -0.5 if _ENGLISH_SPELLING.search(word) else 0
