"""From the arguments of ``fit`` to the evidence and its estimate, for tags as for classes."""

from numpy.typing import ArrayLike

from noisyml.correction.base import Learner
from noisyml.cpe import CPELike
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.folds import FoldsLike
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.gathering import gather_evidence
from noisyml.estimation.options import Options
from noisyml.estimation.procedure import estimate_from
from noisyml.labels.classes import ClassesLike
from noisyml.labels.plan import Sampling


class EstimatingLearner(Learner):
    """A learner that estimates the noise if its ``noise`` is a name, and else takes that for known.

    Parameters
    ----------
    cpe : {"linear", "mlp"}, CPE, torch.nn.Module or scikit-learn classifier, default="linear"
        The class-probability estimator. It ranks the rows for the noise estimate, and trains the classifier.
        A scikit-learn classifier needs ``sample_weight`` to be corrected.
    verified_sampling : {"random", "selected"}, ReviewPlan or array-like of shape (n_rows,), default="random"
        How the verified cells were chosen, or each row's probability of being chosen. "selected" ones were
        picked for looking wrong, and set no rate. Those of a plan are weighed by its probabilities.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for out-of-sample probabilities. They also choose the ridge, or when to stop.
    level : float, default=0.95
        The confidence level of the intervals in ``estimate_``.

    Attributes
    ----------
    estimate_ : Estimate or None
        The estimate behind ``noise_``, if it was estimated.
    """

    models_annotators = True
    noise: object
    cpe: CPELike
    verified_sampling: Sampling | ArrayLike
    cv: FoldsLike

    def _estimate(
        self,
        X: FeaturesLike,
        Y: ClassesLike,
        Y_verified: ClassesLike | None,
        sample_weight: ArrayLike | None,
        row_groups: ArrayLike | None,
        options: Options,
        proba: ArrayLike | None = None,
    ) -> Evidence:
        """Set ``estimate_`` and its ``noise_``, or None if the noise is known; return the checked inputs."""
        evidence = gather_evidence(
            X,
            Y,
            options,
            cpe=self.cpe,
            proba=proba,
            Y_verified=Y_verified,
            verified_sampling=self.verified_sampling,
            sample_weight=sample_weight,
            cv=self.cv,
            row_groups=row_groups,
            device=self.device,
            random_state=self.random_state,
            for_training=True,
        )
        estimate = estimate_from(evidence, options) if isinstance(self.noise, str) else None
        self.estimate_, self.noise_ = estimate, None if estimate is None else estimate.noise
        return evidence
