import numpy as np
import pytest

from noisyml.partial import FPML, NATAL, PARVLS, PASE, PMLMD, UPML
from tests.sklearn_checks import strict_checks


class AllVerified:
    """The checks pass no Y_verified, and some label their rows 1 and 2: read those as 0/1, all verified."""

    zero_one = True

    def fit(self, X, y):
        labels = y if y is None else np.asarray(y)
        labels = labels % 2 if labels is not None and labels.ndim == 2 and labels.dtype.kind in "iuf" else y
        return super().fit(X, labels, labels)


class VerifiedPASE(AllVerified, PASE): ...


class VerifiedPMLMD(AllVerified, PMLMD): ...


class VerifiedUPML(AllVerified, UPML): ...


class VerifiedFPML(AllVerified, FPML): ...


class VerifiedNATAL(AllVerified, NATAL): ...


class VerifiedPARVLS(AllVerified, PARVLS): ...


ESTIMATORS = [
    *(kind(hidden=4, max_epochs=2, random_state=0) for kind in (VerifiedPASE, VerifiedPMLMD, VerifiedUPML)),
    *(kind(ridge=1.0, max_sweeps=2, random_state=0) for kind in (VerifiedFPML, VerifiedNATAL)),
    VerifiedPARVLS(random_state=0),
]


@pytest.mark.filterwarnings("ignore:.*fewer than 5 positive", "ignore:invalid value .* in remainder")
@strict_checks(ESTIMATORS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
