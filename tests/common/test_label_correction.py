"""The common assertion detects a fit that corrects no labels, on small and on large data."""

import pytest

from tests.common.assertions import assert_noise_corrected
from tests.common.data import make_separated_blobs
from tests.common.nets import EventCallback, make_net

for_each_size = pytest.mark.parametrize(("n_samples", "batch_size"), [(120, 16), (6000, 256)])


@for_each_size
def test_noise_is_corrected(make_classifier, n_samples, batch_size):
    X, y, y_true = make_separated_blobs(n_samples)
    stages = set()
    recorder = EventCallback("epoch_end", lambda net, **_: stages.add(net.history[-1, "stage"]))
    model = make_classifier(make_net(batch_size=batch_size, callbacks=[recorder])).fit(X, y)
    assert_noise_corrected(model, X, y_true)
    # Only the small data set needs out-of-fold logits, whose runs have stage 0.
    assert stages == ({0, 1, 2} if n_samples == 120 else {1, 2})


@for_each_size
def test_assertion_fails_without_label_correction(make_classifier, n_samples, batch_size):
    X, y, y_true = make_separated_blobs(n_samples)
    model = make_classifier(make_net(batch_size=batch_size)).fit(X, y, trusted=y >= 0)
    assert model.score(X, y_true) > 0.9
    with pytest.raises(AssertionError):
        assert_noise_corrected(model, X, y_true)
