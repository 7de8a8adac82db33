import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_lgd import NoiseInjector
from sklearn_lgd.theory import max_beta, max_noise_rate

N_SAMPLES = 200_000


def corrupt_and_shift(kind, n_classes, rate, beta):
    """Return each label's offset from the true label, the shift mask and the correctness mask."""
    y = np.arange(N_SAMPLES) % n_classes
    noisy = NoiseInjector(kind, rate, random_state=0).fit_transform(y)
    shifted = np.random.default_rng(0).random(N_SAMPLES) < beta
    return (noisy + shifted - y) % n_classes, shifted, noisy == y


@pytest.mark.parametrize("n_classes", [2, 3, 10, 100])
def test_lemma_1_shifting_restores_one_wrong_label_in_k_minus_1(n_classes):
    offsets, _, _ = corrupt_and_shift("symmetric", n_classes, rate=1, beta=1)
    assert np.mean(offsets == 0) == pytest.approx(1 / (n_classes - 1), rel=0.05)


@pytest.mark.parametrize("kind", ["symmetric", "asymmetric"])
@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_true_labels_dominate_only_below_max_noise_rate(kind, n_classes):
    for margin in (-0.02, 0.02):
        offsets, _, _ = corrupt_and_shift(
            kind, n_classes, max_noise_rate(n_classes, kind) + margin, 0
        )
        assert (np.bincount(offsets).argmax() == 0) == (margin < 0)


@pytest.mark.parametrize("delta", [1, 9])
@pytest.mark.parametrize(
    ("kind", "n_classes", "rate"),
    [("symmetric", 3, 0.6), ("symmetric", 10, 0.8), ("asymmetric", 10, 0.4)],
)
def test_ratio_of_true_to_shifted_labels_is_delta_at_max_beta(kind, n_classes, rate, delta):
    beta = max_beta(rate, n_classes, kind, delta)
    offsets, shifted, was_correct = corrupt_and_shift(kind, n_classes, rate, beta)
    ratio = np.sum(offsets == 0) / np.sum(shifted & was_correct)
    assert ratio == pytest.approx(delta, rel=0.04)


@given(st.integers(2, 1000), st.floats(0, 0.999), st.floats(1, 100))
def test_max_beta_matches_proposition_1(n_classes, fraction, delta):
    eta = fraction * max_noise_rate(n_classes, "symmetric")
    beta = max_beta(eta, n_classes, "symmetric", delta)
    assert beta == pytest.approx((1 - eta) / ((1 + delta) * (1 - eta) - eta / (n_classes - 1)))
    assert 0 < beta < 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((0.9, 10, "symmetric"), r"noise_rate .* \[0, 0.9\)"),
        ((0.5, 10, "asymmetric"), r"noise_rate .* \[0, 0.5\)"),
        ((0.1, 1, "symmetric"), "n_classes"),
        ((0.1, 10, "instance"), "kind"),
        ((0.1, 10, "symmetric", 0.5), "delta"),
    ],
)
def test_out_of_range_arguments_raise(args, message):
    with pytest.raises(ValueError, match=message):
        max_beta(*args)
