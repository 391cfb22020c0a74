"""What `predict`, `suggest` and `audit` add to a table, and how it is known when read again."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count, pairwise, takewhile
from typing import Any

from keras_capsmlc.data.columns.cells import as_mark, written_list
from keras_capsmlc.errors import InputError

PREDICTED, REVIEWED, GUESSED = "predicted_labels", "reviewed", "model_labels"
PREVIOUS = "previous_labels"
AUDITED = ("doubt", "problem", "to_add", "to_remove", "copy_of", "found_at")
CUT = " [... cut to fit a spreadsheet's cell]"
"""Ends a cell that holds only the start of its text."""

_REMARKS = ("predicted_names", "predicted_notations", "needs_review", "doubt", "review_reason")
_SHOWN = ("name", "notation")
_LISTED_MARKS = 50
_RANKED = re.compile(r"(predicted_)*(label|name|notation|score|words)_\d+")
# The marks under `reviewed`, beside those of a 0/1 column. A no comes before initials such as TBD.
_YES = re.compile("ok(ay)?|done|checked|reviewed|approved|correct|ja|oui|s[ií]|👍.?", re.IGNORECASE)
_INITIALS = re.compile(r"([^\W\d_]\.?[ -]?){2,3}")
_NO = re.compile(
    r"(nein|non|no(?! \w)|not|nok|needs|to be|redo|ignore|error|wrong|bad|reject(ed)?|skip(ped)?"
    r"|unsure|unclear|unchecked|unreviewed|maybe|later|tb[acd]|open|incorrect|pending|in progress"
    r"|to ?(do|check|review|fix))\b.*"
    r"|check|recheck|fix|del|dup|err|wip|nah|ne[eij]|nan|nil|none|null|<?n/?a>?|.*\?|[-✗✘❌]+",
    re.IGNORECASE | re.DOTALL,
)

_SIGN = r'[ \0"]{0,64}[=+\-@＝＋－＠]'
_FIRST = rf"(?![+-][\d.,]*(?:[eE][+-]?\d+)?\Z)(?:{_SIGN}|[\t\r])"
# A spreadsheet set to another separator starts a cell after any of these. There a dash is mostly
# a bullet, so a sign counts only before what a formula needs to do harm.
_BREAK = r"(?<=[,;\t\r\n])"
_LATER = rf'(?:[\0"]{{0,64}}[=＝]|{_SIGN}[^\r\n]{{0,256}}?(?:[|!]|\w\())'
_UNGUARDED = re.compile(rf"\A(?='*{_FIRST})|{_BREAK}(?='*{_LATER})")
_GUARD = re.compile(rf"\A'(?='*{_FIRST})|{_BREAK}'(?='*{_LATER})")


class Review:
    """Tells what a person has done to the rows of a tagged table, whose header is `names`.

    Attributes:
        columns: Those of `predicted_labels`, `reviewed` and `model_labels` that it has, each with
            its name in the table.
    """

    def __init__(self, names: Sequence[str]) -> None:
        found = {name: _ours(name, names) for name in (REVIEWED, GUESSED)} | {PREDICTED: PREDICTED}
        self.columns = {name: own for name, own in found.items() if {own, PREDICTED} <= {*names}}
        self._unclear: list[str] = []
        # For `predicted_names`, the columns of each rank's label and name. So too for notations.
        self._shown: dict[str, list[tuple[str, str]]] = {}
        for kind in _SHOWN if GUESSED in self.columns else ():
            if (shown := _ours(f"predicted_{kind}s", names)) in names:
                pairs = (
                    (_ours(f"label_{n}", names), _ours(f"{kind}_{n}", names)) for n in count(1)
                )
                self._shown[shown] = list(takewhile({*names}.issuperset, pairs))

    def is_corrected(self, cells: Mapping[str, Any]) -> bool:
        """Whether a row's `predicted_labels` are no longer the model's."""
        if GUESSED not in self.columns:
            return False
        return {*piped(cells.get(PREDICTED))} != {*piped(cells.get(self.columns[GUESSED]))}

    def is_done(self, cells: Mapping[str, Any], where: str) -> bool:
        """Whether a row is corrected or approved. A mark that is unclear is kept for `finish`.

        Raises:
            InputError: Only the labels' names were corrected, which would be lost.
        """
        marks = piped(cells.get(self.columns[REVIEWED])) if REVIEWED in self.columns else []
        self._unclear += [f"{where}: {mark[:40]!r}" for mark in marks if _approves(mark) is None]
        if self.is_corrected(cells):
            return True
        for column in self._shown:
            self._require_names_kept(cells, column, where)
        return bool(marks) and all(map(_approves, marks))

    def finish(self) -> None:
        """Raises `InputError` with the rows whose marks were neither a yes nor a no."""
        if rows := self._unclear:
            raise InputError(
                f"Marks under {REVIEWED!r} that are neither yes nor no: {len(rows):,}. Write yes, "
                f"no, or initials in capitals. {'; '.join(rows[:_LISTED_MARKS])}."
            )

    def _require_names_kept(self, cells: Mapping[str, Any], column: str, where: str) -> None:
        def parts(cell: Any) -> set[str]:
            names = cell if isinstance(cell, list) else ["" if cell is None else cell]
            return {part.strip() for name in names for part in str(name).split("|")} - {""}

        known = {str(cells.get(code)): parts(cells.get(name)) for code, name in self._shown[column]}
        chosen, shown = piped(cells.get(PREDICTED)), parts(cells.get(column))
        expected = {name for code in chosen for name in known.get(code, ())}
        if not expected <= shown:  # A list may have been saved as text.
            shown = parts(piped(cells.get(column)))
        if expected - shown or (
            known and known.keys() >= {*chosen} and shown - expected - {*chosen}
        ):
            raise InputError(
                f"{where}: {column!r} was changed to {'|'.join(sorted(shown))!r:.80}, but not "
                f"{PREDICTED!r}, which is what is read. Correct that too: it takes names as well."
            )


def _approves(mark: str) -> bool | None:
    if as_mark(mark) is False or _NO.fullmatch(mark):
        return False
    is_signed = mark.isupper() and _INITIALS.fullmatch(mark)
    return True if as_mark(mark) or _YES.fullmatch(mark) or is_signed else None


def piped(cell: Any) -> list[str]:
    """Returns the labels in a cell of ours: a list, or names with `|` between them."""
    if not isinstance(cell, list):
        text = "" if cell is None else str(cell)
        cell = text.split("|")
        with suppress(InputError):
            cell = cell if (items := written_list(text.strip(), "")) is None else items
    return [name for item in cell if (name := str(item).strip())]


def earlier_output(names: Sequence[str]) -> set[str]:
    """Returns the columns that are sure to be ours, and that a later run may write anew."""
    audited = {_ours(name, names) for name in AUDITED}
    found = audited if audited <= {*names} else set()
    if PREDICTED in names:
        # Each rank has a label and a score, so a `score_2024` or a lone `name_1` is the user's.
        after = names[names.index(PREDICTED) :]
        if _ours(GUESSED, names) in names and _ours("label_1", names) not in after:
            after = names  # Someone has moved the columns.
        pairs = ({_ours(f"label_{n}", names), _ours(f"score_{n}", names)} for n in count(1))
        for rank, pair in enumerate(takewhile({*after}.issuperset, pairs), 1):
            found |= pair
            kinds = (kind for kind in _SHOWN if _ours(f"predicted_{kind}s", names) in after)
            found |= {_ours(f"{kind}_{rank}", names) for kind in kinds} & {*after}
        if (_ours("score_1", names), words := _ours("words_1", names)) in pairwise(after):
            found.add(words)
        review = Review(names).columns
        remarks = _REMARKS if GUESSED in review else _REMARKS[:-1]
        found |= {_ours(name, names) for name in remarks} & {*after}
        found |= {*review.values()} if GUESSED in review else {PREDICTED}
    return {name for name in found if names.count(name) == 1}


def own_output(names: Sequence[str]) -> set[str]:
    """Returns the columns that may be ours, none of which is read as text or as labels."""
    if PREDICTED not in names:
        return earlier_output(names)
    after = names[names.index(PREDICTED) :]
    found = {name for name in names if name.startswith(PREVIOUS)} | earlier_output(names)
    return found | {*Review(names).columns.values(), *filter(_RANKED.fullmatch, after)}


def respelled(names: list[str]) -> list[str]:
    """Gives our columns their names back, in a header that says `Predicted Labels` and so on."""
    ours = [re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", n)).lower() for n in names]
    if PREDICTED in names or PREDICTED not in ours:
        return names
    known = own_output(ours)
    return [own if own in known else name for own, name in zip(ours, names, strict=True)]


def is_our_output(names: Sequence[str]) -> bool:
    """Tells the header of a file that `predict`, `audit` or `suggest` wrote."""
    return PREDICTED in names or "doubt" in names


def _ours(name: str, names: Sequence[str]) -> str:
    """Where the user has a column of the same name, ours has a prefix."""
    return _ours(f"predicted_{name}", names) if f"predicted_{name}" in names else name


def guarded(cell: str) -> str:
    """Puts an apostrophe before whatever could start a formula. A number is left alone.

    >>> guarded("=1+1"), guarded("-3.5")
    ("'=1+1", '-3.5')
    """
    return _UNGUARDED.sub("'", cell)


def unguarded(cell: str) -> str:
    """Undoes `guarded`."""
    return _GUARD.sub("", cell) if "'" in cell else cell
