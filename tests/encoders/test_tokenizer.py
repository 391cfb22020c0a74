"""Ids against Hugging Face's `tokenizers`. Only the real models' `tokenizer.json` is downloaded."""

import json
import random
from pathlib import Path

import pytest
import tokenizers
from huggingface_hub import hf_hub_download

from keras_capsmlc.encoders.choice import ENGLISH, MULTILINGUAL
from keras_capsmlc.encoders.tokenizing.tokenizer import Tokenizer
from keras_capsmlc.encoders.tokenizing.tokenizer_json import read_tokenizer
from keras_capsmlc.text.words import as_tensor, split_words
from tests.corpus import ODD_TEXTS
from tests.encoders.tiny import PIECES, added_token, word_piece_file

LENGTH = 48
SCRIPTS = {
    "English": "U.S. wheat exports rose 4.5% in Q3,\n  the firm's chief said: \"We're pleased.\"",
    "German": "Ein außergewöhnlicher Roman über Größe, Glück – und „die Straße“ nach Österreich …",
    "Chinese": "我昨天在网上买了一本书，但是到现在（２０天）还没有收到。請問怎麼退款？",
    "Japanese": "注文したカメラがまだ届きません。ｶﾞｲﾄﾞブックのページ１２を見ましたが、分かりません！",
    "Korean": "어제 주문한 책이 아직 도착하지 않았습니다. 환불을 받을 수 있을까요? ㅋㅋ 뷁",
    "Thai": "ฉันทำบัตรหายเมื่อวานนี้ กรุณาช่วยระงับบัตรและออกใบใหม่ให้ด้วยน้ำใจ",
    "Hindi": "मेरा कार्ड कल बाज़ार में खो गया। क्या आप मुझे नया कार्ड भेज सकते हैं?",
    "Arabic": "فَقَدْتُ بطاقتي أمس، فهل يمكن إرسال بطاقة جديدة؟",
    "Cyrillic and Greek": "Моя карта ещё не пришла, майский счёт. Η ΟΔΟΣ είναι κλειστή.",
    "Symbols": "İı ﬁ½™ 👍🏽👨‍👩‍👧 e\u0301\u0323 a\u200bb\u00adc\t\x07 [SEP][MASK] <mask> </s>▁x",
}


def spliced(sentence, count=100):
    """Returns texts cut from a sentence at any character, so that most words are new."""
    chance = random.Random(0)
    starts = ([chance.randrange(len(sentence)) for _ in range(6)] for _ in range(count))
    return ["".join(sentence[n : n + chance.randint(1, 9)] for n in row) for row in starts]


def ours(file, prefix=""):
    config, read = read_tokenizer(file, LENGTH, prefix)
    tokenizer = Tokenizer(**json.loads(json.dumps(config)))
    tokenizer.set_weights(read.get_weights())
    return lambda texts: [part.numpy() for part in tokenizer.encode(split_words(as_tensor(texts)))]


def assert_same_ids(file, texts):
    cut = {"max_length": LENGTH, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    theirs = tokenizers.Tokenizer.from_str(json.dumps(file | {"truncation": cut, "padding": None}))
    expected = [list(each.ids) for each in theirs.compile().encode_batch(texts)]
    found = [(row[row > 0] - 1).tolist() for row in ours(file)(texts)[0]]
    assert [text for text, a, b in zip(texts, found, expected, strict=True) if a != b] == []


@pytest.mark.parametrize("name", [ENGLISH, MULTILINGUAL, "google-bert/bert-base-cased"])
def test_a_real_tokeniser_gives_the_librarys_ids_in_each_script(name):
    file = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())
    texts = [text for sentence in SCRIPTS.values() for text in (sentence, *spliced(sentence))]
    assert_same_ids(file, [*texts, *ODD_TEXTS, "x" * 101, "长" * 500])


def test_settings_are_honoured():
    file = word_piece_file([*PIECES, "café", "cafe", "@@s", "gro\u0308ße"])
    file["normalizer"] |= {"strip_accents": False, "handle_chinese_chars": False}
    file["normalizer"] = {"type": "Sequence", "normalizers": [file["normalizer"]]}
    file["model"] |= {"continuing_subword_prefix": "@@", "max_input_chars_per_word": 6}
    file["pre_tokenizer"] = {"type": "WhitespaceSplit"}
    file["added_tokens"] += [
        added_token("e.g", len(PIECES) + 4, normalized=True, special=False),
        added_token("<br>", len(PIECES) + 5, lstrip=True, rstrip=True),
    ]
    texts = ["CAFÉs cafe", "dragon dragons", "a, a ,", "E.G. the <br> a<BR>", "机器 Gro\u0308ße"]
    assert_same_ids(file, texts)


def test_pieces_know_their_words_and_the_prefix_is_no_word():
    ids, places = ours(word_piece_file(), "a: ")(["Dragons,the", "", "Gro\u0308ße é"])
    found = [
        [(PIECES[n - 1], place) for n, place in zip(*row, strict=True) if n]
        for row in zip(ids, places, strict=True)
    ]
    opening, closing = [("[CLS]", -1), ("a", -1), (":", -1)], ("[SEP]", -1)
    assert found == [
        [*opening, ("dragon", 0), ("##s", 0), (",", -1), ("the", 1), closing],
        [*opening, closing],
        [*opening, ("große", 2), ("e", 3), closing],
    ]
