"""``estimate_noise``: the one way from labels of any kind to an ``Estimate``."""

from typing import Any

from numpy.typing import ArrayLike

from noisyml._base import progress
from noisyml._base.messages import VERIFIED, refusal
from noisyml._base.types import Seed, TagGroups
from noisyml.cpe import CPELike
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, default_torch_modes
from noisyml.cpe.folds import FoldsLike
from noisyml.estimation.classes.likelihood import ClassLikelihood
from noisyml.estimation.column_order import warn_of_other_order
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.gathering import gather_evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import FixedRates, Options
from noisyml.estimation.tags.from_votes import VoteLikelihood
from noisyml.estimation.tags.likelihood import TagLikelihood
from noisyml.estimation.verified.found import with_found_errors
from noisyml.labels.classes import ClassesLike
from noisyml.labels.opinions import OpinionsLike
from noisyml.labels.plan import Sampling


def estimate_noise(
    X: FeaturesLike | None,
    Y: ClassesLike,
    model: str = "ifn",
    tag_groups: TagGroups | None = None,
    method: str = "auto",
    cpe: CPELike = "auto",
    proba: ArrayLike | None = None,
    Y_verified: ClassesLike | None = None,
    verified_sampling: Sampling | ArrayLike = "random",
    on_conflict: str = "error",
    cv: FoldsLike = 5,
    row_groups: ArrayLike | None = None,
    level: float = 0.95,
    device: DeviceLike = "auto",
    random_state: Seed = None,
    *,
    false_positive: FixedRates | None = None,
    false_negative: FixedRates | None = None,
    shared_rates: bool = False,
    sample_weight: ArrayLike | None = None,
    opinions: OpinionsLike | None = None,
) -> Any:
    """Estimate how noisy each tag of ``Y`` is, with intervals.

    A classifier ranks the rows out of fold, and errors are counted among the *anchors*, the rows that it is
    surest of. That measures slips, and gives a lower end for all errors. Verified cells, if there are any,
    measure all errors, and teach a model where they are.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features), or None
        The features. May be None with ``proba``, with ``Votes``, or with ``method="verified"``.
    Y : array-like or sparse matrix of shape (n_rows, n_tags), or a list of tags per row, or Votes
        The given labels. NaN is an unknown cell. Of several annotators' ``Votes``, the rates are a single
        vote's.
    model : {"ifn", "stsn", "group", "ccn", "auto", "classes"}, default="ifn"
        The noise model: a false-positive and a false-negative rate per tag ("ifn"), a switching rate σ per
        group ("stsn"), a free matrix per group ("group"), one free matrix over the label sets in ``Y``
        ("ccn"), or σ in groups and two rates for the other tags ("auto"). "classes" is for one class per
        row: ``Y`` may then be a vector of any type, and the result is a ``ClassEstimate``.
    tag_groups : list of lists of str or int, "auto" or None, default=None
        Groups of tags that exclude each other, by name or column. A tag that is left out stands alone.
        "auto" finds the tags that are given for each other; see ``tag_groups`` and ``group_links`` of the
        result.
    method : {"auto", "anchors", "argmax", "verified"}, default="auto"
        The evidence to use: anchors and any verified cells ("auto"), anchors alone, the one surest row as
        in the classical rule ("argmax"), or verified cells alone.
    cpe : {"auto", "linear", "trees", "mlp", "fine-tune"}, CPE, torch module or classifier, default="auto"
        The class-probability estimator. It only ranks rows, so it need not be calibrated. "auto" is a stack
        of the models that help. Labels that any other fails to fit are not taken for wrong.
    proba : array-like of shape (n_rows, n_tags) or None, default=None
        Your own out-of-sample P(given = 1 | x), used in place of ``cpe``. A numeric X tests its fit.
    Y_verified : array-like of shape (n_rows, n_tags) or None, default=None
        True labels, laid out like ``Y``, with NaN in the cells that were not checked.
    verified_sampling : {"random", "selected"}, ReviewPlan or array-like of shape (n_rows,), default="random"
        How the verified cells were chosen, or each row's probability of being chosen. Cells that were
        "selected" for looking wrong set no rate, and nor do "random" ones that are unlike the other rows.
    on_conflict : {"error", "unknown"}, default="error"
        What to do where two tags of one group are on: raise an error, or ignore the group in that row.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for the out-of-fold probabilities.
    row_groups : array-like of shape (n_rows,) or None, default=None
        Rows with equal values stay in one fold, such as the sentences of one document.
    level : float, default=0.95
        The confidence level of the intervals.
    device : str or torch.device, default="auto"
        Where to compute, such as "cpu" or "cuda". "auto" takes a GPU if there is one.
    random_state : int, numpy Generator or RandomState, or None, default=None
        Seeds the folds and the CPE.
    false_positive, false_negative : float, array-like of shape (n_tags,), dict or None, default=None
        Rates known in advance: one for all tags, one per tag, or a dict for some tags. None estimates them.
    shared_rates : bool, default=False
        Whether all tags, or all groups, have the same rates.
    sample_weight : array-like of shape (n_rows,) or None, default=None
        Weighs the rows in the CPE's fit. In the counts, every row of positive weight counts once.
    opinions : list, dict or DataFrame, or None, default=None
        For each other source, such as an LLM, rules or an older model: its tags, classes or scores from 0 to
        1 for the same rows. None and NaN are gaps. They help to find the wrong labels, and set no rate.

    Returns
    -------
    Estimate
        The rates with their intervals and evidence, and the noise to correct with: a ``NoiseEstimate`` for
        tags, or a ``ClassEstimate``.

    Examples
    --------
    Three in ten true tags are missed, and the features alone reveal it:

    >>> import numpy as np
    >>> from noisyml import IFN, estimate_noise
    >>> X = np.random.default_rng(0).normal(size=(4000, 2))
    >>> given = IFN(0.0, 0.3).corrupt((X > 0).astype(int), 0)
    >>> estimate = estimate_noise(X, given, random_state=0)
    >>> estimate.noise.false_negative.round(1).tolist()
    [0.3, 0.3]

    Three in ten cats are given as dogs:

    >>> rng = np.random.default_rng(0)
    >>> true = rng.integers(3, size=1500)
    >>> X = 4 * np.eye(3)[true] + rng.normal(size=(1500, 3))
    >>> y = np.array(["cat", "dog", "fox"])[true + ((true == 0) & (rng.random(1500) < 0.3))]
    >>> estimate_noise(X, y, "classes", random_state=0).mix_ups.loc[0, ["true", "given"]].tolist()
    ['cat', 'dog']
    """
    options = Options(
        model, tag_groups, method, on_conflict, level, false_positive, false_negative, shared_rates
    )
    evidence = gather_evidence(
        X,
        Y,
        options,
        cpe=cpe,
        proba=proba,
        Y_verified=Y_verified,
        verified_sampling=verified_sampling,
        sample_weight=sample_weight,
        cv=cv,
        row_groups=row_groups,
        device=device,
        random_state=random_state,
        opinions=opinions,
    )
    return fit_likelihood(evidence, options)[1]


@default_torch_modes()
def fit_likelihood(evidence: Evidence, options: Options) -> tuple[Likelihood, Any]:
    """``estimate_noise`` for inputs that are already checked, with the likelihood behind its result."""
    if options.method == "verified" and evidence.sample is None:
        why = f" These were not, since {evidence.unlike_random}." * bool(evidence.unlike_random)
        raise refusal("method='verified' needs ", VERIFIED, f" with cells that were drawn at random.{why}")
    if evidence.supplied is not None:
        warn_of_other_order(evidence.labels, evidence.supplied)
    with progress.task("Estimating the noise"):
        likelihood = _likelihood_for(evidence)(evidence, options)
        return likelihood, with_found_errors(likelihood.estimate(), evidence.answers)


def _likelihood_for(evidence: Evidence) -> type[Likelihood]:
    if evidence.classes is not None:
        return ClassLikelihood
    return TagLikelihood if evidence.votes is None else VoteLikelihood
