"""Upgrade the pickled state of classifiers from earlier releases.

Format 1 is release 0.1.0, and has no version key. Format 2 is release 0.2.0, and 3 is current.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._skorch.inference import has_embeddings

FORMAT_VERSION_KEY = "_format_version"
FORMAT_VERSION = 3


def migrate_state(state: dict[str, Any]) -> None:
    """Upgrade a classifier's attributes in place, after its nets have been restored."""
    version = state.pop(FORMAT_VERSION_KEY, 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The pickle has format version {version}, but this release of sklearn-lgd reads "
            f"versions up to {FORMAT_VERSION}. Upgrade sklearn-lgd."
        )
    if version == 1:
        _migrate_format_1(state)
    if version <= 2:
        _migrate_format_2(state)


def _migrate_format_1(state: dict[str, Any]) -> None:
    state.update(augmentation=None, checkpoint_directory=None)
    # After a refit failed, this key remained without the fitted attributes.
    output_spec = state.pop("_reader", None)
    if "estimator_" not in state:
        return
    net = state["estimator_"]
    output_spec["is_probability"] = output_spec.pop("probabilities")
    state["_output_spec"] = output_spec | {"keep_integers": has_embeddings(net)}
    state["_inverse_temperature"] = 1.0
    state["verified_indices_"] = np.arange(0)
    if "transition_matrix_" in state:
        state["_transition_matrix"] = csr_array(state.pop("transition_matrix_"))
    steps_per_epoch = np.max([epoch.get("train_batch_count", 0) for epoch in net.history])
    state["best_step_"] = state["best_epoch_"] * int(steps_per_epoch)


def _migrate_format_2(state: dict[str, Any]) -> None:
    is_paper = state["beta"] is None or (state.get("selection") == "lor" and not state["refine"])
    state.update(calibrate=not is_paper, missing_label=None)
    if "estimator_" in state:
        state["_annotators"] = None
