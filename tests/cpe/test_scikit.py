import numpy as np
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisyml import IFN, NCPLUG


def test_a_pipeline_gets_its_weights_with_and_without_metadata_routing():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 2)), rng.random(200)
    Y = (X + rng.normal(size=X.shape) > 0).astype(int)
    model = NCPLUG(noise=IFN(0.0, 0.0), cpe=make_pipeline(StandardScaler(), LogisticRegression()))
    with config_context(enable_metadata_routing=True):
        routed = model.fit(X, Y, sample_weight=weights).predict_proba(X)
    np.testing.assert_allclose(routed, model.fit(X, Y, sample_weight=weights).predict_proba(X))
    assert np.abs(routed - model.fit(X, Y).predict_proba(X)).max() > 0.01
