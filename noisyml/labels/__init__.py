"""Reading labels, however they are written, into the ``Labels`` that all other packages work with."""

from noisyml.labels.checks import check_rows as check_rows
from noisyml.labels.checks import check_weights as check_weights
from noisyml.labels.checks import resolve_groups as resolve_groups
from noisyml.labels.checks import warn_rare_tags as warn_rare_tags
from noisyml.labels.convert import LabelsLike as LabelsLike
from noisyml.labels.convert import as_labels
from noisyml.labels.convert import as_verified as as_verified
from noisyml.labels.core import Labels
from noisyml.labels.names import Tag as Tag
from noisyml.labels.names import name_some as name_some
from noisyml.labels.plan import ReviewPlan
from noisyml.labels.proba import ProbaLike as ProbaLike
from noisyml.labels.proba import labels_with_proba as labels_with_proba
from noisyml.labels.votes import Votes

__all__ = ["Labels", "ReviewPlan", "Votes", "as_labels"]
