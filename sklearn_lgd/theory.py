"""Bounds on the noise rate and on beta, from the LGD paper (arXiv:1811.08117).

A net learns the largest regular pattern in its labels first. These bounds say when
that pattern is still the true one. They are necessary conditions, not guarantees.
"""

from math import inf

from ._parameters import check_number, check_option

__all__ = ["max_beta", "max_noise_rate"]


def max_noise_rate(n_classes: int, kind: str) -> float:
    """Return the noise rate at which true labels stop being the largest pattern.

    Parameters
    ----------
    n_classes : int
        The number of classes, 2 or more.
    kind : {"symmetric", "asymmetric"}
        Whether a class's wrong labels are distributed uniformly over the other classes,
        or all belong to one class.

    Returns
    -------
    rate : float
        The exclusive upper bound on the fraction of wrong labels:
        ``(n_classes - 1) / n_classes`` for symmetric noise (Theorem 1), and one half
        for asymmetric noise (Theorem 2).

    Examples
    --------
    >>> from sklearn_lgd.theory import max_noise_rate
    >>> max_noise_rate(10, "symmetric"), max_noise_rate(10, "asymmetric")
    (0.9, 0.5)
    """
    check_number("n_classes", n_classes, 2, inf, integer=True)
    check_option("kind", kind, ("symmetric", "asymmetric"))
    return (n_classes - 1) / n_classes if kind == "symmetric" else 0.5


def max_beta(noise_rate: float, n_classes: int, kind: str, delta: float = 9) -> float:
    """Return the largest fraction of labels that may be shifted.

    Parameters
    ----------
    noise_rate : float
        The fraction of wrong labels, below :func:`max_noise_rate`.
    n_classes : int
        The number of classes, 2 or more.
    kind : {"symmetric", "asymmetric"}
        As in :func:`max_noise_rate`.
    delta : float, default=9
        The minimum ratio of true labels to labels of the shifted pattern, 1 or more.
        With 1 this gives the strict bounds of Theorems 1 and 2.

    Returns
    -------
    beta : float
        The bound of Proposition 1 (symmetric noise) or 2 (asymmetric noise).

    Examples
    --------
    >>> from sklearn_lgd.theory import max_beta
    >>> round(max_beta(0.8, 10, "symmetric"), 4), max_beta(0.4, 10, "asymmetric")
    (0.1047, 0.1)
    """
    limit = max_noise_rate(n_classes, kind)
    check_number("noise_rate", noise_rate, 0, limit, closed="left")
    check_number("delta", delta, 1, inf)
    # Lemma 1: under symmetric noise, shifting restores 1 / (n_classes - 1) of the wrong labels.
    restored_fraction = noise_rate / (n_classes - 1) if kind == "symmetric" else 0
    return 1 / (1 + delta - restored_fraction / (1 - noise_rate))
