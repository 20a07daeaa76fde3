"""What the verified rows were found to be, carried over to the rows that are like them.

A rule or an LLM gives the same wrong answer to similar rows, so no classifier of its labels sees that. Here
the truth is a mix of what is believed, given and predicted, plus a Gaussian process of what that mix leaves.
The process's part is a clue like any other, and so counts only as far as it foretells rows that it never saw.
"""

from collections.abc import Iterator

import numpy as np

from noisyml._base.threads import one_blas_thread
from noisyml._base.types import Array
from noisyml._stats.process import Process, kernel_weights
from noisyml._stats.regression import to_logits
from noisyml.estimation.sources.base import Clue, Lesson, Rows, Source
from noisyml.estimation.sources.likeness import Likeness, Points
from noisyml.losses.base import row_chunks

# These values are judgements, settled on the development sets of benchmarks/machines.py.
MOST_WEIGHING_ROWS = 500  # those on which the kernels are weighed; each step is cubic in them
MOST_PIVOTS = 1500  # with more verified rows than this, the process is of low rank
EDGE = 0.03  # a fitted value is kept this far from 0 and 1, to have a logit


class LikeRows(Source):
    _lesson: Lesson
    _mix: Array
    _fitted: Array  # rows × tags, by the process; that of a taught row is without its own answer

    @one_blas_thread()
    def learn(self, lesson: Lesson) -> None:
        self._lesson, rows, known = lesson, lesson.rows, lesson.weights > 0
        self._mix = self._best_mix()
        residuals = np.vstack([self._mixed(rows[part]) for part in self._chunks()])
        residuals = (lesson.targets - residuals) * known
        scales = np.sqrt((np.square(residuals).sum(axis=0) + 1) / (known.sum(axis=0) + 1))
        self._fitted = self._by_process(rows, residuals / scales)
        self._fitted *= scales

    def clues(self, rows: Rows) -> Iterator[Clue]:
        """Its effect on the logit: the mean of that at the mix, and that at a probability of 1/7."""
        mixed, fitted = self._mixed(rows), self._fitted[rows]
        before, after = (to_logits(each.clip(EDGE, 1 - EDGE)) for each in (mixed, mixed + fitted))
        yield Clue((after - before) / 2 + 4 * fitted, "like rows")

    def _chunks(self) -> Iterator[slice]:
        return row_chunks(len(self._lesson.rows), 32 * self.facts.labels.shape[1])

    def _parts(self, rows: Rows) -> Array:
        """Rows × tags × parts."""
        facts, before = self.facts, self._lesson.before[rows]
        parts = [np.ones_like(before), before, facts.sides(rows)[0], facts.proba[rows], facts.leans(rows)]
        parts += [np.where(each.known[rows], each.values[rows], before) for each in facts.opinions]
        return np.stack(parts, axis=2, dtype=np.float32)

    def _best_mix(self) -> Array:
        lesson, gram, moments = self._lesson, np.zeros((1, 1)), np.zeros(1)
        for part in self._chunks():
            rows, known = lesson.rows[part], lesson.weights[part] > 0
            parts, left = (
                self._parts(rows)[known].astype(np.float64),
                lesson.targets[part] - lesson.before[rows],
            )
            gram, moments = gram + parts.T @ parts, moments + parts.T @ left[known]
        return np.linalg.solve(gram + np.eye(len(gram)), moments).astype(np.float32)

    def _mixed(self, rows: Rows) -> Array:
        return self._lesson.before[rows] + self._parts(rows) @ self._mix

    def _by_process(self, rows: Array, targets: Array) -> Array:
        order, places = np.random.default_rng(0).permutation(len(rows)), self.facts.places
        likeness = Likeness(self.facts, rows[order[:MOST_WEIGHING_ROWS]])
        kernels = np.stack(list(likeness.kernels(likeness.pivots)), dtype=np.float64)
        weights, noise = kernel_weights(kernels, targets[order[:MOST_WEIGHING_ROWS]])
        if len(rows) > MOST_WEIGHING_ROWS:
            likeness = Likeness(self.facts, rows[order[:MOST_PIVOTS]])

        def kernel(points: Points) -> Array:
            terms = zip(weights.astype(np.float32), likeness.kernels(points), strict=True)
            return np.asarray(sum(weight * own for weight, own in terms))

        taught = likeness.points(rows)
        parts = [slice(at, at + likeness.step) for at in range(0, len(rows), likeness.step)]
        of_taught = [
            (kernel({name: own[part] for name, own in taught.items()}), targets[part]) for part in parts
        ]
        process = Process.fit(kernel(likeness.pivots).astype(np.float64), noise, of_taught)
        fitted = np.zeros(self.facts.labels.shape, np.float32)
        for some, points in likeness.of_own_rows():
            fitted[some] = process.predict(kernel(points))
        fitted = fitted if places is None else places.summed(fitted)
        fitted[rows] = np.vstack([process.left_out(*part) for part in of_taught])
        return fitted
