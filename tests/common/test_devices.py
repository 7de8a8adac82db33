"""Requirements of devices other than CUDA: MPS has no float64 or safe asynchronous copy."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from sklearn_lgd._data.devices import move_to_device
from tests.common.data import X
from tests.common.nets import EventCallback
from tests.processes import run_in_processes, run_pytest


class CallRecorder(TorchFunctionMode):
    """Records the keyword arguments and the result dtypes of torch calls."""

    def __init__(self):
        super().__init__()
        self.keyword_arguments, self.dtypes = [], set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.keyword_arguments.append(kwargs or {})
        self.dtypes.add(getattr(result, "dtype", None))
        return result


def test_training_step_of_float32_module_creates_no_float64(fit_classifier):
    recorder = CallRecorder()
    begin = EventCallback("batch_begin", lambda *_, **__: recorder.__enter__())
    end = EventCallback("batch_end", lambda *_, **__: recorder.__exit__(None, None, None))
    fit_classifier(X.astype(np.float64), callbacks=[begin, end])
    assert torch.float32 in recorder.dtypes
    assert torch.float64 not in recorder.dtypes


def test_copy_to_other_device_is_synchronous():
    with CallRecorder() as recorder:
        assert move_to_device(np.zeros(3), torch.device("meta")).is_meta
    assert not any(arguments.get("non_blocking") for arguments in recorder.keyword_arguments)


def test_checks_on_simulated_device():
    path = Path(__file__).with_name("simulated_device_checks.py")
    assert run_in_processes(run_pytest, (path,)) == [pytest.ExitCode.OK]
