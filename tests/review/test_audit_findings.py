"""The verdicts, given probabilities whose meaning is plain."""

import numpy as np

from keras_capsmlc import Hierarchy
from keras_capsmlc.evaluation import Ranking
from keras_capsmlc.review.auditing import DISAGREES, LEAKS, MISSING, WRONG, findings

TREE = Hierarchy([("Fiction", "Fantasy"), ("Fiction", "Crime"), ("Science", "Physics")])
CLASSES = ["Fiction", "Science", "Fantasy", "Crime", "Physics", "Rare"]
USUAL = ["Fantasy", "Crime", "Physics"] * 20


def sure_of(*labels):
    return dict.fromkeys(TREE.close(labels), 0.97)


def judged(*cases, held=(), width=None, **settings):
    """Audits `(text, labels, scores)` cases among ordinary rows, and returns all in order."""
    rows = [*cases, *((f"text {n}", [label], sure_of(label)) for n, label in enumerate(USUAL))]
    texts, given, scores = zip(*rows, strict=True)
    table = [[each.get(label, 0.01) for label in CLASSES] for each in scores]
    ranking = Ranking.from_dense(table, k=width)
    return findings(texts, given, ranking, CLASSES, TREE, held, **settings)


def test_wrong_labels_go_with_their_parents_and_the_right_ones_come_with_theirs():
    first, *others = judged(("a", ["Physics"], sure_of("Crime")))
    assert (first.place, first.problems) == (0, (WRONG,))
    assert (set(first.remove), set(first.add)) == ({"Physics", "Science"}, {"Crime", "Fiction"})
    assert first.doubt > 0.9
    assert all(each.doubt < 0.05 and not each.problems for each in others)


def test_a_wrong_sibling_keeps_its_parent():
    first = judged(("a", ["Fantasy"], sure_of("Crime")))[0]
    assert (first.place, first.remove, first.add) == (0, ("Fantasy",), ("Crime",))


def test_an_extra_label_a_missing_one_and_none_at_all():
    found = judged(
        ("a", ["Crime", "Physics"], sure_of("Crime")),
        ("b", ["Crime"], sure_of("Crime", "Physics")),
        ("c", [], sure_of("Crime")),
    )
    extra, missing, bare = sorted(found[:3], key=lambda each: each.place)
    assert (set(extra.remove), extra.add) == ({"Physics", "Science"}, ())
    assert (missing.problems, set(missing.add)) == ((MISSING,), {"Physics", "Science"})
    assert (bare.problems, set(bare.add)) == ((MISSING,), {"Crime", "Fiction"})


def test_a_label_that_is_improbable_everywhere_is_not_accused():
    found = judged(("a", ["Crime", "Rare"], sure_of("Crime")))
    assert not any(each.problems for each in found)


def test_a_label_below_the_end_of_a_short_ranking_counts_as_improbable():
    first = judged(("a", ["Physics"], sure_of("Crime")), width=3)[0]
    assert (first.place, first.problems) == (0, (WRONG,))


def test_a_single_label_is_replaced_and_not_joined_by_another():
    case = ("a", ["Crime"], sure_of("Fantasy") | {"Crime": 0.4})
    assert judged(case)[0].remove == ()
    assert judged(case, single_label=True)[0].remove == ("Crime",)


def test_copies_are_held_to_their_majority_even_if_the_model_cannot_tell():
    unsure = {"Fiction": 0.97, "Crime": 0.45, "Fantasy": 0.45}
    labels = ["Crime", "Fantasy", "Crime"]
    found = judged(*(("The same story.", [label], unsure) for label in labels))
    odd = found[0]
    assert (odd.place, odd.copy, odd.add, odd.remove) == (1, 0, ("Crime",), ("Fantasy",))
    assert {each.place for each in found if DISAGREES in each.problems} == {0, 1, 2}


def test_copies_that_agree_once_parents_are_added_are_no_problem():
    both = [("Same", labels, sure_of("Crime")) for labels in (["Crime"], ["Fiction", "Crime"])]
    assert not any(each.problems for each in judged(*both))


def test_a_copy_of_a_held_out_text_is_named():
    found = judged(("A leak!", ["Crime"], sure_of("Crime")), held=["other", "other", "a leak"])
    assert [(f.place, f.problems, f.held_copy) for f in found if f.problems] == [(0, (LEAKS,), 2)]
    assert sorted(each.place for each in found) == list(range(len(USUAL) + 1))
    assert np.all(np.diff([each.doubt for each in found]) <= 0)
