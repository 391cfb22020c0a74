import numpy as np
import scipy.sparse
from scipy.linalg.blas import sger
from threadpoolctl import ThreadpoolController

# The bias is the weight of a constant feature. A small one keeps the rows far from parallel,
# which is what makes a few passes enough.
_CONSTANT = np.float32(0.3)
# More duals than this are held in 16 bits. Their rounding is far below the passes' own noise.
_MANY_DUALS = 100_000_000
_THREAD_POOLS = ThreadpoolController()  # Finding them takes longer than a small sweep.


class DualDescent:
    """Linear SVMs for a block of labels, by dual coordinate descent (Hsieh et al. 2008).

    Each label minimises `|w|² / 2 + cost · Σ max(0, 1 - y w·x)²`, as in scikit-learn's
    `LinearSVC`. All the labels step together on each text, so the text is read once and the
    arithmetic is vectorised.

    Args:
        features: `[texts, features]`, float32. It may be mapped from disk.
        labels: `[texts, labels]`, 0 or 1.
        seed: Orders the texts.
        importance: `[texts]`, above 0: multiplies each text's cost.

    Attributes:
        weights: `[features, labels]`.
        bias: `[labels]`.
    """

    def __init__(
        self,
        features: scipy.sparse.csr_array,
        labels: scipy.sparse.csr_array,
        seed: int,
        importance: np.ndarray | None = None,
    ) -> None:
        self._importance = np.ones(labels.shape[0]) if importance is None else importance
        self._features = features
        self._labels = scipy.sparse.csr_array(labels > 0)
        is_large = labels.shape[0] * labels.shape[1] > _MANY_DUALS
        self._duals = np.zeros(labels.shape, np.float16 if is_large else np.float32)
        self._random = np.random.default_rng(seed)
        self.weights = np.zeros((features.shape[1], labels.shape[1]), np.float32)
        self.bias = np.zeros(labels.shape[1], np.float32)

    def sweep(self, cost: float) -> None:
        """Steps once on every text. A new `cost` starts from the last one's solution."""
        # One text's products are so small that waking BLAS's threads costs many times more.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"):
            self._sweep(cost)

    def _sweep(self, cost: float) -> None:
        starts = self._features.indptr.tolist()
        columns, values = np.asarray(self._features.indices), np.asarray(self._features.data)
        ridges, constant = np.asarray(0.5 / (cost * self._importance), np.float32), _CONSTANT**2
        true_starts, true = self._labels.indptr.tolist(), self._labels.indices.astype(np.intp)
        width = len(self.bias)
        negative = np.full(width, -1, np.float32)
        # With each row seen as one item, NumPy copies it whole.
        row_type = np.dtype((np.void, 4 * width))
        rows_view, flat_view = self.weights.view(row_type)[:, 0], self.weights.reshape(-1)

        for text in self._random.permutation(len(starts) - 1).tolist():
            span = slice(starts[text], starts[text + 1])
            used, x = columns[span].astype(np.intp), values[span]
            signs, duals = negative.copy(), self._duals[text].astype(np.float32, copy=False)
            signs[true[true_starts[text] : true_starts[text + 1]]] = 1
            ridge = ridges[text]
            rows = self.weights.take(used, axis=0)
            slack = 1 - signs * (x @ rows + self.bias) - ridge * duals
            step = np.maximum(slack / (x @ x + constant + ridge), -duals)
            self._duals[text] = duals + step
            step *= signs
            self.bias += constant * step
            moved = step.nonzero()[0]
            if len(moved) * 12 < width:
                places = (used * width)[:, np.newaxis] + moved
                flat_view[places] = rows[:, moved] + x[:, np.newaxis] * step[moved]
            elif len(used):
                sger(1.0, step, x, a=rows.T, overwrite_a=True)
                rows_view[used] = rows.view(row_type)[:, 0]
