"""Makes a model of fitted sources: it blends them, lets them teach, and judges the result."""

import dataclasses
import itertools
import warnings
from typing import NamedTuple

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Truth
from keras_capsmlc.models.linear.label_tree import LabelTree
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.ranker import RankerSource
from keras_capsmlc.support.options import among
from keras_capsmlc.training.blending import fit_blend
from keras_capsmlc.training.held_out import HeldOut
from keras_capsmlc.training.judging import Judged, gated, judge, measured
from keras_capsmlc.training.plan import Plan
from keras_capsmlc.training.reading import Read
from keras_capsmlc.training.settings import Settings, TrainerOptions
from keras_capsmlc.training.source_fitting import Fits, fit_rounds
from keras_capsmlc.training.teaching import taught_rounds


class Blended(NamedTuple):
    """One set of fitted sources, with their blend and its answers for the held-out texts."""

    job: Job
    fits: Fits
    judged: Judged


@dataclasses.dataclass(frozen=True)
class Assembly:
    """
    Attributes:
        settings: As the model will record them.
        plan: The run's.
        texts: All that was read.
    """

    settings: Settings
    plan: Plan
    texts: Read

    def blend(self, job: Job, fits: Fits, options: TrainerOptions) -> Blended:
        """Fits the blend and the threshold on the held-out texts."""
        sources, texts = fits.sources[-1], len(job.training)
        held = HeldOut.of(
            fits, lambda rows: self._truth(job, rows), len(job.labels), options.routed
        )
        counts = LabelCounts.of(job.training.counts, texts, len(job.labels))
        is_alone = job.recipe.source is not None or len(sources) == 1
        blend = fit_blend(held, sources, counts, texts, options, is_alone)
        correction = Correction.of(job.labels, options.correction)
        pipeline = Pipeline(sources, counts, blend, held.routed, job.encoder, correction)
        is_raw = is_alone and not options.calibrate
        return Blended(job, fits, self._judge(pipeline, held.judges(), job, is_raw))

    def teach(self, teacher: Blended) -> Blended:
        """Fits again with the unlabelled texts, as the teacher labels them. Keeps the better."""
        job, kinds = teacher.job, self.plan.sources
        unlabelled = self.texts.unlabelled.encoded(job.encoder, job.progress)
        rounds = taught_rounds(teacher.fits, teacher.judged, unlabelled, job.progress)
        job = dataclasses.replace(job, checkpoint=job.checkpoint.within("taught"))
        if self.settings.distil:
            job = dataclasses.replace(job, encoder=None)
            kinds = {name: kind for name, kind in kinds.items() if not kind.needs_encoder}
        student = self.blend(job, fit_rounds(kinds, job, rounds), self.plan.trainer)
        is_better = student.judged.quality > teacher.judged.quality
        if is_better or self.settings.distil or student.fits.stopped:
            return student
        job.progress.say("They did not help on the held-out texts, so the model is without them.")
        return teacher

    def model(self, best: Blended) -> TrainedModel:
        """Adds the gate, and the record of what was decided and measured."""
        job, fits, judged = best
        record, learned = measured(judged, self._baseline(best)), fits.rounds[-1].training.texts
        record |= {
            "texts": len(job.training),
            "label_counts": _counts(judged.held, job),
            "folds": 0 if job.validation else len(fits.rounds) - 1,
            "plan": self.plan.to_json(),
            "history": fits.history,
            "finished": fits.stopped is None,
            "columns": self.texts.columns,
            "digests": [*filter(None, [self.texts.set_digest])],
        }
        if fits.rounds[0].held is fits.rounds[0].training:  # Its figures would flatter it.
            record |= {"validation": {}, "precision_curve": []}
        off_topic = self.texts.off_topic.encoded(job.encoder, job.progress)
        pipeline = gated(judged, self.plan.trainer.handed_over, learned, off_topic)
        return TrainedModel(self.settings.to_json(), pipeline, job.labels, judged.point, record)

    def _baseline(self, model: Blended) -> Judged | None:
        """Returns a linear model to compare with: the model's own first source, if that is one."""
        job, fits, pipeline = model.job, model.fits, model.judged.pipeline
        if pipeline.first[1].is_linear:
            if pipeline.blend.with_texts is None:
                return None
            return self._judge(pipeline.first_alone(), model.judged.held, job, False)
        if fits.stopped is not None:
            return None
        linear = dataclasses.replace(
            job,
            recipe=Recipe.of_ranker(LabelTree),
            options=among(job.options, ("max_features", "stop_words", "tuned_on_validation")),
            checkpoint=job.checkpoint.within("baseline"),
        )
        platt = dataclasses.replace(self.plan.trainer, calibrate=True, rich_calibration=False)
        try:
            fitted = fit_rounds({"ranker": RankerSource}, linear, fits.rounds)
            return self.blend(linear, fitted, platt).judged
        except (InputError, KeyboardInterrupt) as error:
            # The model is trained by now, and a mere comparison must not cost it.
            warnings.warn(f"The linear baseline was skipped. {error}", stacklevel=2)
            return None

    def _judge(self, pipeline: Pipeline, held: HeldOut, job: Job, is_raw: bool) -> Judged:
        path_counts = _counts(held, job) if self.settings.single_label else None
        return judge(pipeline, held, job.labels, path_counts, is_raw)

    def _truth(self, job: Job, rows: np.ndarray) -> Truth:
        """Returns the labels at some places among the training and then the validation texts."""
        training, validation = self.texts.training, self.texts.validation
        lists = [training.lists(rows[rows < len(training)])]
        if validation is not None:
            lists.append(validation.lists(rows[rows >= len(training)] - len(training)))
        counts = np.pad(job.training.counts, (0, len(job.labels) - len(job.trained)))
        closed = map(job.labels.hierarchy.close, itertools.chain(*lists))
        return Truth.of(closed, job.labels.codes, counts)


def _counts(held: HeldOut, job: Job) -> list[int]:
    return held.truth.train_counts[: len(job.labels)].tolist()
