import itertools

import pytest

from keras_capsmlc.encoders.choice import ENGLISH, MULTILINGUAL, choose_encoder
from tests.corpus import make_texts


@pytest.mark.parametrize(
    "texts",
    [
        ["lol no way", "omg 😂😂", "So true!", "gonna die rn", "thx m8", "I’m in"],
        ["Billing", "Refund", "Technical support"],
        ["card_arrival", "lost_or_stolen_card", "top_up_failed"],
        ["Sport", "Politics", "Music"],
        ["cs.lo", "cs.na", "cs.ne", "stat.ML"],
        ["We met José at the café in Zürich, and he was late."],
        ["The α and β decay of π mesons"],
        ["UN talks", "OS update", "LA weather", "see example.de or ana@la.es"],
        ["pro\ufb01le"],
        [],
        ["", "12345"],
        make_texts(200)[0],
    ],
)
def test_english_gets_the_english_encoder(texts):
    assert choose_encoder(texts) == ENGLISH


@pytest.mark.parametrize(
    "texts",
    [
        ["Wo ist meine Karte?", "Danke"],
        ["Rechnung", "Versand", "Sonstiges"],
        ["Sport", "Politik", "Kultur"],
        ["Je ne trouve pas ma carte"],
        ["No puedo pagar con mi tarjeta"],
        ["Mijn pas is kwijt"],
        ["Kartu saya tidak ada"],
        ["我的卡丢了"],
        ["iPhoneが届かない。example.comを見た"],
        ["카드 분실"],
        ["ごみの出し方について教えてください by Taro at ACME"],
        ["politique agricole", "transport routier", "sciences physiques"],
        ["บัตรหาย"],
        ["मेरा कार्ड खो गया"],
        ["Спорт", "IT"],
        ["فقدت بطاقتي"],
        ["Where is my card?"] * 7 + ["Wo ist meine Karte?"] * 3,
    ],
)
def test_other_languages_get_the_multilingual_one(texts):
    assert choose_encoder(texts) == MULTILINGUAL


def test_a_stream_is_not_read_to_its_end():
    assert choose_encoder(itertools.repeat("Wo ist sie?")) == MULTILINGUAL
