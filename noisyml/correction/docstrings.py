"""The parts of the docstring that all corrected learners share."""

import inspect

_PARAMETERS_HEADING = "\n\nParameters\n----------"
_SHARED = """
noise : NoiseModel, {"auto", "ifn", "stsn", "group", "ccn"} or None, default="auto"
    A known noise model, the name of one to estimate, or None to take the labels as they are. "auto"
    estimates a switching rate within each of ``tag_groups``, and two rates for every other tag.
tag_groups : list of lists of str or int, default=None
    Groups of tags, by name or column, of which a row has at most one. A tag that is left out stands alone.
cpe : {"linear", "mlp"}, CPE, torch.nn.Module or scikit-learn classifier, default="linear"
    The class-probability estimator. It ranks the rows for the noise estimate, and trains the classifier.
device : str or torch.device, default="auto"
    Where to compute. "auto" takes a GPU if there is one.
random_state : int, Generator or RandomState, default=None
    Seeds the folds and the training.
method : {"auto", "anchors", "argmax", "verified"}, default="auto"
    What the rates are estimated from: anchors (rows whose true label the features make plain), the single
    surest row, or verified cells. "auto" uses anchors, and verified cells where there are some.
proba : array-like of shape (n_rows, n_tags), default=None
    Your own out-of-sample P(given = 1 | x) for the training rows, to estimate the noise from.
verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
    How the verified cells were chosen. "selected" ones were picked for looking wrong, and set no rate.
    Those of a plan from ``plan_review`` are weighed by their inclusion probabilities.
on_conflict : {"error", "unknown"}, default="error"
    Whether two tags of one group in a row are refused, or make the group unknown in that row.
cv : int, splitter or iterable of splits, default=5
    The folds for out-of-sample probabilities. They also choose the ridge, or when to stop.
row_groups : array-like of shape (n_rows,), default=None
    Rows with equal values share a fold.
level : float, default=0.95
    The confidence level of the rates' intervals.
false_positive : float, array-like of shape (n_tags,) or dict, default=None
    P(given 1 | true 0) where it is known in advance, for all tags or, as a dict, for some.
false_negative : float, array-like of shape (n_tags,) or dict, default=None
    The same for P(given 0 | true 1).
shared_rates : bool, default=False
    Whether to estimate the same rates for all tags, or groups.

Attributes
----------
noise_ : NoiseModel
    The known or estimated noise, spelled out for every tag or group; all zero for ``noise=None``.
estimate_ : NoiseEstimate or None
    The estimate behind ``noise_``, if it was estimated.
tags_ : list
    The tags' names, in the order of the predictions' columns.
loss_ : Loss
    The loss that the model is trained for. For macro and micro F1 it is the Hamming loss.
learner_ : str
    The name of the algorithm that was trained.
decision_rule_ : DecisionRule
    What turns the model's probabilities into tags."""


def with_shared_sections(docstring: str) -> str:
    """A learner's docstring, with the shared parameters after its own and before its examples."""
    text, heading, examples = inspect.cleandoc(docstring).partition("\n\nExamples\n")
    if _PARAMETERS_HEADING not in text:
        text += _PARAMETERS_HEADING
    return text + _SHARED + heading + examples
