import ctypes
import functools
import os
import runpy
from types import SimpleNamespace

import pytest
from frameworks import Cupy, Numpy, Torch
from graphs import EXAMPLES

from benchmarks.models import EXPORTS

# JAX would take three quarters of the GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
HAS_REAL_WEIGHTS = EXPORTS.exists() and not (EXPORTS / "seeded").exists()


@functools.cache
def gpu_count():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return count.value if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 else 0


def pytest_runtest_setup(item):
    for marker in item.iter_markers("gpu"):
        needed = marker.kwargs.get("count", 1)
        if gpu_count() < needed:
            pytest.skip(f"needs {needed} NVIDIA GPU(s), and the driver shows {gpu_count()}")
    if any(item.iter_markers("exports")) and not EXPORTS.exists():
        pytest.skip("needs the models that `make models` exports")
    if any(item.iter_markers("real_weights")) and not HAS_REAL_WEIGHTS:
        pytest.skip("needs the real weights that `make models` exports")


def on_gpu(value, name):
    return pytest.param(value, id=name, marks=pytest.mark.gpu)


@pytest.fixture(params=["cpu", on_gpu("cuda", "cuda")])
def device(request):
    return request.param


@pytest.fixture(
    params=[
        pytest.param(Numpy("cpu"), id="numpy-cpu"),
        pytest.param(Torch("cpu"), id="torch-cpu"),
        on_gpu(Numpy("cuda"), "numpy-cuda"),
        on_gpu(Torch("cuda"), "torch-cuda"),
        on_gpu(Cupy("cuda"), "cupy-cuda"),
    ]
)
def xp(request):
    """Each framework, with each device that its sessions can be on."""
    return request.param


@pytest.fixture(params=[on_gpu(Torch("cuda"), "torch"), on_gpu(Cupy("cuda"), "cupy")])
def gpu_xp(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["replayed", "ordinary"])
def replay(request):
    return request.param


@pytest.fixture
def has_real_weights():
    return HAS_REAL_WEIGHTS


@pytest.fixture
def example(device, monkeypatch):
    """Runs an example on the device, and returns its variables."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("common.DEVICE", device)
    return lambda name: SimpleNamespace(**runpy.run_path(EXAMPLES / f"{name}.py"))
