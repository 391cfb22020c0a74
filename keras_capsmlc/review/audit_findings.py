"""What is probably wrong with each text's labels: the model's doubts, and what copies show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from keras_capsmlc.evaluation.label_errors import doubts, suggested_labels
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.review.copies import copy_groups

WRONG, MISSING, DISAGREES, LEAKS = PROBLEMS = (
    "wrong label",
    "missing label",
    "copies disagree",
    "copy is held out",
)
# When copies disagree, this often the more doubtful one is simply wrong.
_COPY_IS_WRONG = 0.4


@dataclass(frozen=True, slots=True)
class Finding:
    """The verdict on one text.

    Args:
        place: The text's place among those audited, from 0.
        doubt: From 0 to 1: roughly, the chance that a label is wrong or missing.
        problems: Any of `PROBLEMS`.
        add: Labels that it should probably have. They lack no ancestor.
        remove: Labels that it should probably lose, with those below them.
        copy: The place of a copy with other labels.
        held_copy: The place of a copy among the held-out texts.

    Example:

    >>> Finding(3, 0.8, ("missing label",), add=("grain",)).add
    ('grain',)
    """

    place: int
    doubt: float
    problems: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    copy: int | None = None
    held_copy: int | None = None


def findings(
    texts: Sequence[str],
    label_lists: Sequence[Sequence[str]],
    ranking: Ranking,
    classes: Sequence[str],
    hierarchy: Hierarchy,
    held_texts: Iterable[str] = (),
    single_label: bool = False,
) -> list[Finding]:
    """Returns one finding for each text, the most doubtful first.

    Args:
        texts: The texts.
        label_lists: Their labels as given.
        ranking: Each text's labels by a model that did not learn from it.
        classes: The labels that the ranking numbers.
        hierarchy: The label graph, which may be empty.
        held_texts: Validation and test texts, of which training should have no copy.
        single_label: Whether a mending must be one label, or one path.
    """
    given = [hierarchy.close(labels) for labels in label_lists]
    truth = Truth.of(given, classes, np.zeros(len(classes)))
    doubt = doubts(ranking, truth)
    better = suggested_labels(ranking, truth, doubt, hierarchy, single_label)
    found = [
        _mending(Finding(row, float(doubt[row])), given[row], better.get(row, given[row]))
        for row in range(len(texts))
    ]
    members = defaultdict(list)
    for place, group in enumerate(copy_groups(chain(texts, held_texts)).tolist()):
        if 0 <= group < len(texts):
            members[group].append(place)
    for places in members.values():
        if len(places) > 1:
            own = [found[place] for place in places if place < len(texts)]
            held = places[len(own)] - len(texts) if len(own) < len(places) else None
            for each in _compared(own, given):
                problems = each.problems if held is None else (*each.problems, LEAKS)
                found[each.place] = replace(each, problems=problems, held_copy=held)
    return sorted(found, key=lambda each: -each.doubt)


def _mending(finding: Finding, given: Sequence[str], better: Sequence[str]) -> Finding:
    add = tuple(label for label in better if label not in given)
    remove = tuple(label for label in given if label not in better)
    problems = (WRONG,) if remove else (MISSING,) if add else ()
    return replace(finding, problems=problems, add=add, remove=remove)


def _compared(copies: Sequence[Finding], given: Sequence[Sequence[str]]) -> list[Finding]:
    """Holds copies to the labels that most of them have or, in a tie, to the least doubted."""
    votes = defaultdict(list)
    for each in copies:
        votes[frozenset(given[each.place])].append(each)
    if len(votes) == 1:
        return list(copies)
    agreed, *others = sorted(votes.values(), key=lambda v: (-len(v), min(f.doubt for f in v)))
    model, other = agreed[0].place, others[0][0].place
    compared = [replace(f, problems=(*f.problems, DISAGREES), copy=other) for f in agreed]
    for each in chain(*others):
        each = _mending(each, given[each.place], given[model])
        doubt = 1 - (1 - each.doubt) * (1 - _COPY_IS_WRONG)
        compared.append(replace(each, doubt=doubt, problems=(DISAGREES,), copy=model))
    return compared
