import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from keras_capsmlc.serving import capacity

Outputs = dict[str, np.ndarray]
Function = Callable[[Sequence[bytes]], Outputs]


class _Job(NamedTuple):
    function: Function
    texts: Sequence[bytes]
    answer: "asyncio.Future[Outputs]"


class Batcher:
    """Joins concurrent requests into batches, and runs those one at a time.

    There is no timer. A request to an idle model runs at once, and those that arrive meanwhile
    make the next batch.

    Args:
        executor: The thread that runs the batches, which leaves the event loop free.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._room = capacity.Allowance(capacity.MAX_QUEUED_TEXTS, "texts")
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None

    async def run(self, function: Function, texts: Sequence[bytes]) -> Outputs:
        """Returns `function(texts)` for one text or more, or refuses if the queue is full."""
        with self._room.holding(len(texts)):
            # Each part queues after the last is done, so short requests pass a long one.
            parts = [await self._enqueue(function, part) for part in capacity.in_parts(texts)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _enqueue(self, function: Function, texts: Sequence[bytes]) -> "asyncio.Future[Outputs]":
        job = _Job(function, texts, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return job.answer

    async def _work(self) -> None:
        while batch := self._next_batch():
            await self._answer(batch)

    def _next_batch(self) -> list[_Job]:
        """Takes the oldest job, with all the others for the same function that fit beside it."""
        batch: list[_Job] = []
        left, count, size = [], 0, 0
        for job in self._waiting:
            if job.answer.cancelled():  # Its client has left.
                continue
            grown = count + len(job.texts), size + sum(map(len, job.texts))
            fits = grown[0] <= capacity.BATCH_TEXTS and grown[1] <= capacity.BATCH_BYTES
            if not batch or (fits and job.function == batch[0].function):
                batch.append(job)
                count, size = grown
            else:
                left.append(job)
        self._waiting = left
        return batch

    async def _answer(self, batch: list[_Job]) -> None:
        texts = [text for job in batch for text in job.texts]
        loop = asyncio.get_running_loop()
        try:
            outputs = await loop.run_in_executor(self._executor, batch[0].function, texts)
        except Exception as error:
            if len(batch) > 1:  # One request's fault must not fail the strangers beside it.
                for job in batch:
                    await self._answer([job])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        end = 0
        for job in batch:
            start, end = end, end + len(job.texts)
            if not job.answer.cancelled():
                job.answer.set_result({name: rows[start:end] for name, rows in outputs.items()})
