"""Fits each source in each round."""

import dataclasses
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.source import Fitted, Source
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.training.splitting import Round


@dataclasses.dataclass(frozen=True)
class Fits:
    """The sources that were fitted in every round.

    Attributes:
        rounds: The rounds. The last one's sources are the model's.
        sources: Each round's, by name.
        history: The epochs of a source that has them.
        stopped: Why training ended before its time, if it did.
    """

    rounds: Sequence[Round]
    sources: list[dict[str, Source]]
    history: list[dict[str, Any]]
    stopped: BaseException | None


def fit_rounds(kinds: Mapping[str, type[Source]], job: Job, rounds: Sequence[Round]) -> Fits:
    """Fits one source after another, so that a run which is stopped has whole ones.

    Args:
        kinds: The sources' classes, by name.
        job: What all the fits have in common, with all the training texts.
        rounds: Each fit's texts.
    """
    sources: list[dict[str, Source]] = [{} for _ in rounds]
    history: list[dict[str, Any]] = []
    for name, kind in kinds.items():
        own = dataclasses.replace(job, checkpoint=job.checkpoint.within(name))
        own = dataclasses.replace(own, prepared=kind.prepare(own))
        fits: list[Fitted] = []
        for fit in kind.fit_each(_jobs(own, kind, rounds, fits)):
            fits.append(fit)
            if fit.stopped is not None:
                break
        stopped = fits[-1].stopped
        if stopped is not None and not sources[-1]:
            # With no earlier source to fall back on, the first round's fit is the model.
            return Fits(rounds[:1], [{name: fits[0].source}], list(fits[0].history), stopped)
        # After folds, the blend expects a source that was trained as far as theirs.
        if stopped is None or len(rounds) == 1:
            history += fits[0].history
            for place, fit in enumerate(fits):
                sources[place][name] = fit.source
        if stopped is not None:
            return Fits(rounds, sources, history, stopped)
    return Fits(rounds, sources, history, None)


def _jobs(
    job: Job, kind: type[Source], rounds: Sequence[Round], fits: list[Fitted]
) -> Iterator[Job]:
    """Yields each round's job when it is asked for, so the last one knows the `fits` before it."""
    for each in rounds:
        best = None if each.held else _best_epoch(fits)
        yield dataclasses.replace(_in_round(job, each, kind), stop_after=best)


def _in_round(job: Job, each: Round, kind: type[Source]) -> Job:
    job = dataclasses.replace(job, training=each.training, validation=each.held)
    if each.taught and len(each.taught) <= kind.most_taught(job.options):
        job = dataclasses.replace(job, training=each.taught)
    if not each.title:
        return job
    return dataclasses.replace(
        job,
        checkpoint=job.checkpoint.within(each.title.lower().replace(" ", "")),
        progress=job.progress.within(each.title) if kind.is_slow else Progress(False),
    )


def _best_epoch(fits: Sequence[Fitted]) -> int | None:
    """Returns the middle one of the fits' best epochs, if they have epochs."""
    histories = (fit.history[::-1] for fit in fits if fit.history)
    best = [max(epochs, key=lambda epoch: epoch["nDCG@5"])["epoch"] for epochs in histories]
    return statistics.median_high(best) if best else None
