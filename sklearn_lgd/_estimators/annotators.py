"""The table of the annotators whose votes a model was fitted on."""

from typing import Any

lazy import pandas as pd

from .._extras import require_extra
from .report import find_audited_estimator


def annotator_report(model: Any) -> pd.DataFrame:
    """Tabulate the annotators, rules or models in ``votes``, least accurate first.

    This requires pandas, which the ``report`` extra installs.

    Parameters
    ----------
    model : fitted classifier
        A model that :func:`label_report` accepts, and that was fitted with ``votes``.

    Returns
    -------
    report : DataFrame
        One row for each column of ``votes``, indexed by its name or position. The columns are:

        - ``vote_count``: the number of votes;
        - ``accuracy``: the expected fraction of correct votes. With few votes, it is close to the
          median annotator's. Without any, it is NaN, and the row is last;
        - ``true_label`` and ``voted_label``: the most frequent confusion, or missing values if no
          confusion is expected to have occurred.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_lgd import LGDClassifier, aggregate_votes, annotator_report
    >>> X, y = make_blobs(600, n_features=5, random_state=0)
    >>> votes = pd.DataFrame({"a": y, "b": y.clip(max=1), "c": y})
    >>> model = LGDClassifier(random_state=0).fit(X, aggregate_votes(votes), votes=votes)
    >>> annotator_report(model).head(1).round(1)
               vote_count  accuracy  true_label  voted_label
    annotator
    b                 600       0.7           2            1
    """
    require_extra("report", "annotator_report")
    estimator = find_audited_estimator(model)
    if (annotators := estimator._annotators) is None:
        raise ValueError("The model was fitted without votes. Pass votes to fit.")
    columns = {"vote_count": annotators["vote_counts"], "accuracy": annotators["accuracies"]}
    for name, indices in zip(
        ("true_label", "voted_label"), annotators["confusions"].T, strict=True
    ):
        # A nullable dtype keeps integer classes beside a missing value.
        columns[name] = pd.array(estimator.classes_).take(indices, allow_fill=True)
    report = pd.DataFrame(columns, pd.Index(annotators["names"], tupleize_cols=False))
    return report.rename_axis("annotator").sort_values("accuracy", kind="stable")
