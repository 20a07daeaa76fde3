"""The noise in labels with one class per row.

``anchors`` and ``curves`` give a first confusion matrix, ``model`` fits it, and ``slips`` weighs it up.
``likelihood`` runs these steps, and ``bounds`` gives the intervals of the ``estimate``. Only ``bounds``
and ``estimate`` work without torch.
"""

from noisyml.estimation.classes.estimate import ClassEstimate

__all__ = ["ClassEstimate"]
