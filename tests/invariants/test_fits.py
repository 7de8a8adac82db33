"""What the result of a fit does not depend on, for any combination of features."""

from dataclasses import replace
from itertools import cycle
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.utils.class_weight import compute_class_weight

from tests.invariants import data
from tests.invariants.data import FEATURES, SAMPLE_COUNT
from tests.invariants.fits import (
    CLASSIFIER_CLASSES,
    TOLERANCES,
    WRAPPERS,
    Case,
    assert_equivalent,
    assert_identical,
    draw_cases,
    fit_case,
    fit_control,
    measure_differences,
)
from tests.invariants.formats import Format, draw_formats

#: Each example requires up to two fits, so failures are not shrunk.
limit_examples = settings(max_examples=7, phases=[Phase.generate])
#: Each classifier with and without a schedule, and with all features.
FULL_CASES = [
    Case(classifier_class, has_schedule, frozenset(FEATURES))
    for has_schedule in (False, True)
    for classifier_class in CLASSIFIER_CLASSES
]
ARGUMENT_NAMES = ["X", "y", *data.METADATA]


def assert_evidence_is_used(case, outcome):
    arguments = case.select_arguments()
    is_unlabeled = arguments["y"] < 0
    np.testing.assert_array_equal(np.isnan(outcome.label_quality), is_unlabeled)
    is_certain = arguments.get("trusted", False) | (arguments.get("verified_labels", -1) >= 0)
    is_certain = np.broadcast_to(is_certain, SAMPLE_COUNT)
    np.testing.assert_array_equal(outcome.suggested_labels[is_certain], data.y_true[is_certain])
    assert not outcome.is_issue[is_certain | is_unlabeled].any()
    is_relabeled = outcome.suggested_labels != arguments["y"]
    assert outcome.is_issue[is_relabeled & ~is_certain & ~is_unlabeled].all()
    assert np.mean(outcome.suggested_labels == data.y_true) > np.mean(data.y == data.y_true) + 0.1


@pytest.mark.parametrize(("feature", "case"), list(zip(FEATURES, cycle(FULL_CASES))), ids=str)
def test_no_feature_is_disabled_by_the_others(feature, case):
    """The exact comparisons would thus detect an argument that is lost."""
    reduced_case = replace(case, features=case.features - {feature})
    assert_evidence_is_used(reduced_case, fit_control(reduced_case))
    difference = fit_control(reduced_case).probabilities - fit_control(case).probabilities
    assert np.abs(difference).max() > 1e-3


@pytest.mark.parametrize("case", FULL_CASES, ids=str)
def test_tolerances_accept_another_seed_and_reject_lost_evidence(case):
    outcome = fit_case(case.create_classifier(random_state=1), case.select_arguments())
    assert_equivalent(outcome, fit_control(case))
    differences = measure_differences(outcome, fit_control(replace(case, features=frozenset())))
    assert all(differences[name] > TOLERANCES[name] for name in TOLERANCES), differences


@settings(limit_examples, max_examples=14)
@given(
    case=draw_cases(),
    data_format=draw_formats(ARGUMENT_NAMES),
    wrapper_name=st.sampled_from([*WRAPPERS, ""]),
)
def test_containers_names_and_wrappers_give_identical_fit(case, data_format, wrapper_name):
    outcome = fit_case(case.create_classifier(), case.select_arguments(), data_format, wrapper_name)
    assert_identical(outcome, fit_control(case))
    assert_evidence_is_used(case, outcome)


@limit_examples
@given(case=draw_cases(), wrapper_name=st.sampled_from([*WRAPPERS, ""]))
def test_dataset_gives_equivalent_fit(case, wrapper_name):
    """A DataLoader draws other random numbers, so the fit is not identical."""
    data_format = Format({"X": "dataset"})
    outcome = fit_case(case.create_classifier(), case.select_arguments(), data_format, wrapper_name)
    assert_equivalent(outcome, fit_control(case))
    assert_evidence_is_used(case, outcome)


@limit_examples
@given(case=draw_cases(), weight=st.sampled_from([3, 1e-9, 1e9]))
def test_neutral_arguments_give_identical_fit(case, weight):
    neutral_arguments = {
        "groups": np.arange(SAMPLE_COUNT)[::-1].copy(),
        "sample_weight": np.full(SAMPLE_COUNT, weight),
        "trusted": np.zeros(SAMPLE_COUNT, dtype=bool),
        "verified_labels": np.full(SAMPLE_COUNT, -1),
    }
    with TemporaryDirectory() as directory:
        model = case.create_classifier(augmentation=torch.clone, checkpoint_directory=directory)
        outcome = fit_case(model, neutral_arguments | case.select_arguments())
    assert_identical(outcome, fit_control(case))


@limit_examples
@given(case=draw_cases(excluded=["votes"]))
def test_votes_equal_to_labels_give_equivalent_fit(case):
    arguments = case.select_arguments()
    outcome = fit_case(case.create_classifier(), arguments | {"votes": arguments["y"][:, None]})
    assert_equivalent(outcome, fit_control(case))


@limit_examples
@given(case=draw_cases(), group_count=st.sampled_from([2, 3, 5, 15, 60, 200]))
def test_unrelated_groups_give_equivalent_fit(case, group_count):
    arguments = case.select_arguments() | {"groups": np.arange(SAMPLE_COUNT) % group_count}
    assert_equivalent(fit_case(case.create_classifier(), arguments), fit_control(case))


@limit_examples
@given(
    case=draw_cases(),
    exponents=st.permutations([-6, -3, 0, 0, 3, 6]),
    class_order=st.sampled_from([(1, 2, 0), (2, 1, 0), (0, 2, 1)]),
    is_sorted=st.sampled_from([True, False]),
)
def test_units_and_order_give_equivalent_fit(case, exponents, class_order, is_sorted):
    units = 10.0 ** np.array(exponents)
    order = np.argsort(data.y if is_sorted else data.X[:, -1], kind="stable")
    arguments = data.rename_classes(case.select_arguments(), class_order) | {"X": data.X * units}
    arguments = {name: values[order] for name, values in arguments.items()}
    outcome = fit_case(case.create_classifier(), arguments, X_test=data.X_test * units)
    restored = replace(
        outcome,
        predictions=np.argsort(class_order)[outcome.predictions],
        is_issue=outcome.is_issue[np.argsort(order)],
    )
    assert_equivalent(restored, fit_control(case))


@limit_examples
@given(case=draw_cases())
def test_class_weights_give_equivalent_fit_in_either_form(case):
    # sample_weight cannot state the class weight of a sample that has no label.
    case = replace(case, features=case.features - {"unlabeled"})
    arguments = case.select_arguments()
    labels = arguments["y"]
    classes = np.arange(data.CLASS_COUNT)
    weights = compute_class_weight("balanced", classes=classes, y=labels[labels >= 0])
    model = case.create_classifier({"criterion__weight": torch.tensor(weights).float()})
    expected = fit_case(model, arguments)
    sample_weight = arguments.get("sample_weight", 1) * np.append(weights, 1)[labels]
    outcome = fit_case(case.create_classifier(), arguments | {"sample_weight": sample_weight})
    assert_equivalent(outcome, expected)
