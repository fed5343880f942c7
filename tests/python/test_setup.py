"""A GPU that cannot be used is an error that says what is missing. Each case needs a fresh process."""

import os
import subprocess
from pathlib import Path

import onnxruntime
import pytest
from graphs import ADD_ONE, run_python

ORT_FOLDER = Path(onnxruntime.__file__).parent / "capi"
LOAD = f"""
import zerobind as zb
try:
    zb.Session({ADD_ONE!r})
except zb.SetupError as error:
    print(error)
"""


def load_with(**environment):
    return run_python("-c", LOAD, env=os.environ | {name: str(value) for name, value in environment.items()})


def compile_library(path, source, *flags):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *flags], input=source, text=True, check=True
    )
    return path


@pytest.fixture
def cpu_build(tmp_path):
    """ONNX Runtime with no CUDA provider beside it."""
    (library := tmp_path / "libonnxruntime.so").symlink_to(next(ORT_FOLDER.glob("libonnxruntime.so.*")))
    return library


def test_no_gpu():
    message = load_with(CUDA_VISIBLE_DEVICES="")
    assert "libcuda.so.1" in message
    assert 'device="cpu"' in message


def test_no_cudnn(tmp_path):
    hide_cudnn = """
        #include <stdint.h>
        #include <string.h>
        unsigned la_version(unsigned version) { return version; }
        const char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
          return strstr(name, "libcudnn") ? "/hidden/library" : name;
        }"""
    message = load_with(LD_AUDIT=compile_library(tmp_path / "audit.so", hide_cudnn))
    assert "libcudnn.so.9 could not be loaded" in message
    assert "pip install 'zerobind[cuda]'" in message


def test_another_major_version_of_cuda(cpu_build, tmp_path):
    cublas = compile_library(tmp_path / "stub.so", "", "-Wl,-soname,libcublas.so.99")
    compile_library(tmp_path / "libonnxruntime_providers_cuda.so", "", "-Wl,--no-as-needed", cublas)
    message = load_with(ZEROBIND_ORT_LIBRARY=cpu_build)
    assert "libcublas.so.99 could not be loaded" in message
    assert "libcublas.so.13 is another version" in message


def test_a_cpu_build_of_onnx_runtime(cpu_build):
    assert "is a CPU build" in load_with(ZEROBIND_ORT_LIBRARY=cpu_build)


def test_no_onnx_runtime(tmp_path):
    assert "missing.so" in load_with(ZEROBIND_ORT_LIBRARY=tmp_path / "missing.so")


def test_importing_loads_no_framework_and_no_driver():
    script = """
import sys, zerobind
print([name for name in ("torch", "cupy", "jax", "numpy", "onnxruntime") if name in sys.modules])
print("libcuda" in open("/proc/self/maps").read())
"""
    assert run_python("-c", script).split() == ["[]", "False"]


@pytest.mark.gpu
def test_cupy_with_no_torch():
    script = f"""
import sys
sys.modules["torch"] = None
import zerobind as zb
session = zb.Session({ADD_ONE!r})
import cupy
outputs = [session(cupy.full(3, i, cupy.float32)) for i in range(6)]
print(type(outputs[0]).__module__, sum(outputs)[0], session.stats()["host_copies"])
"""
    assert run_python("-c", script).split() == ["cupy", "21.0", "0"]
