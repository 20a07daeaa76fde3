"""The noise in labels with one class per row.

``anchors`` gives a first confusion matrix, ``model`` fits it, and ``slips`` decides whether the data show it.
``likelihood`` runs these steps, and ``bounds`` gives the intervals of the ``estimate``. Only ``bounds``
and ``estimate`` work without torch.
"""

from noisyml.estimation.classes.estimate import ClassEstimate

__all__ = ["ClassEstimate"]
