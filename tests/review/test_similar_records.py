import json
import math
from collections import Counter

import pytest

from keras_capsmlc import InputError, Label, Labels
from keras_capsmlc.data import Corpus
from keras_capsmlc.evaluation import Explanation
from keras_capsmlc.reports import format_explanation
from keras_capsmlc.review.explanations import similar_records

TEXT = "salmon quotas in the north"
ROWS = [
    ("the wheat harvest", ["grain"]),
    ("salmon salmon quotas", ["f1", "trade"]),
    ("oil prices", ["energy"]),
    (TEXT, []),
]


def corpus_of(folder, rows):
    lines = [json.dumps({"id": n, "text": x, "labels": y}) for n, (x, y) in enumerate(rows)]
    (folder / "records.jsonl").write_text("\n".join(lines))
    return Corpus(folder / "records.jsonl")


def test_similarity_is_the_cosine_of_tf_idf_among_labelled_records(tmp_path):
    counts = [Counter(text.split()) for text, _ in ROWS]
    idf = {w: 1 + math.log(5 / (1 + sum(w in x for x in counts))) for c in counts for w in c}
    *rows, query = [{w: (1 + math.log(n)) * idf[w] for w, n in x.items()} for x in counts]
    cosines = [
        sum(x * query.get(w, 0) for w, x in row.items())
        / (math.hypot(*row.values()) * math.hypot(*query.values()))
        for row in rows
    ]
    (found,) = similar_records([TEXT], corpus_of(tmp_path, ROWS), Labels([Label("f1", "Fish")]))
    assert [x.id for x in found] == [1, 0]
    assert [x.similarity for x in found] == pytest.approx([cosines[1], cosines[0]], abs=1e-6)
    assert format_explanation(Explanation(TEXT, [], [], similar=found), False).splitlines()[
        3:5
    ] == [
        f"  {cosines[1]:.2f}  f1 (Fish); trade",
        "        1: salmon salmon quotas",
    ]


@pytest.mark.parametrize("text", ["", "...", "zebra"])
def test_a_text_that_shares_no_word_is_like_nothing(tmp_path, text):
    assert list(similar_records([text], corpus_of(tmp_path, ROWS), Labels())) == [[]]


def test_each_text_gets_its_own_records_with_labels_as_the_model_spells_them(tmp_path):
    labels = Labels([Label("g7", "Grain"), Label("e2", "Energy")])
    found = similar_records(["oil", "wheat"], corpus_of(tmp_path, ROWS), labels)
    assert [[x.labels for x in each] for each in found] == [[("e2",)], [("g7",)]]


def test_a_corpus_with_no_labels_is_refused(tmp_path):
    with pytest.raises(InputError, match="label"):
        next(similar_records([TEXT], corpus_of(tmp_path, ROWS[3:]), Labels()))


def test_the_command_shows_the_last_passage_and_the_nearest_records(
    capsmlc, model_folder, tmp_path
):
    # The last three are spelled in ways that NFC changes, and the model's words do not.
    opening = "Cafe\u0301 co\xadop \u212b \u0958 \u1112\u1161\u11ab.\n\n" * 200
    (tmp_path / "book.txt").write_text(opening + "A wiz\xadard.", "utf-8")
    corpus_of(tmp_path, [*ROWS, ("a wiz\xadard", ["Magic"])])
    given = f"--document={tmp_path / 'book.txt'}", f"--like={tmp_path / 'records.jsonl'}"
    status, out, _ = capsmlc("explain", f"--model={model_folder}", *given, "--top_k=9", "--json")
    answer = json.loads(out)
    (fantasy,) = [x for x in answer["labels"] if x["label"] == "Fantasy"]
    best = fantasy["passages"][0]
    assert status == 0 and best["text"] == answer["text"][best["start"] : best["end"]]
    assert best["text"].endswith("wiz\xadard.") and best["end"] == len(answer["text"])
    assert answer["similar"][0]["labels"] == ["Magic"]
