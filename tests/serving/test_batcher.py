import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_capsmlc.serving.batcher import Batcher


class Echo:
    """Answers with each text itself, and remembers its batches."""

    def __init__(self):
        self.batches = []

    def __call__(self, texts):
        self.batches.append(list(texts))
        if b"fault" in texts:
            raise ValueError("fault")
        return {"text": np.array(texts, object), "by": np.full(len(texts), id(self))}


def together(*requests):
    async def run():
        with ThreadPoolExecutor(1) as thread:
            batcher = Batcher(thread)
            asked = (batcher.run(function, texts) for function, texts in requests)
            return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(run())


def test_waiting_requests_make_one_batch_and_pass_a_long_request():
    echo = Echo()
    together((echo, [b"long"] * 600), *[(echo, [b"short"])] * 16)
    assert [len(batch) for batch in echo.batches] == [256, 16, 256, 88]


SHAPES = st.tuples(st.integers(0, 1), st.integers(1, 300), st.sampled_from([0, 900, 250_000]))


@settings(max_examples=30)
@given(st.lists(SHAPES, min_size=1, max_size=6))
def test_each_request_gets_its_own_rows_from_its_own_function_in_batches_within_limits(shapes):
    functions = Echo(), Echo()
    requests = [
        (functions[which], [b"%d %d" % (n, i) + b" " * (i < 3) * size for i in range(count)])
        for n, (which, count, size) in enumerate(shapes)
    ]
    for (function, texts), answer in zip(requests, together(*requests), strict=True):
        assert list(answer["text"]) == texts and set(answer["by"]) == {id(function)}
    batches = functions[0].batches + functions[1].batches
    assert sum(map(len, batches)) == sum(count for _, count, _ in shapes)
    assert all(len(b) == 1 or (len(b) <= 256 and len(b"".join(b)) <= 200_000) for b in batches)


def test_one_requests_fault_spares_the_others_in_its_batch():
    echo = Echo()
    first, failed, last = together(*[(echo, [text]) for text in (b"a", b"fault", b"b")])
    assert len(echo.batches[0]) == 3 and isinstance(failed, ValueError)
    assert (list(first["text"]), list(last["text"])) == ([b"a"], [b"b"])
