"""The noise in labels with one class per row.

``procedure`` runs an estimate from start to end: ``anchors`` gives a first confusion matrix, ``likelihood``
fits it, ``verified`` adds the checked rows, and ``bounds`` gives the intervals of the ``estimate``. Only
``estimate`` and ``bounds`` work without torch.
"""

from noisyml.estimation.classes.estimate import ClassEstimate

__all__ = ["ClassEstimate"]
