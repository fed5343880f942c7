"""A GPU that cannot be used is an error that says what is wrong, and the doctor says the same."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from conftest import gpu_count
from graphs import ADD_ONE, EXAMPLES, run_python

ORT_FOLDER = Path(onnxruntime.__file__).parent / "capi"
LOAD = f"""
import zerobind as zb
try:
    zb.Session({ADD_ONE!r})
except zb.SetupError as error:
    print(error)
"""


def doctor(*flags, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        [sys.executable, "-m", "zerobind", "doctor", *flags], env=environment, capture_output=True, text=True
    )


def fault(topic, *, stops_loading=True, **environment):
    """What is wrong and its fix, in the same words from the doctor and from a failed load."""
    report = doctor("--json", **environment)
    [found] = [finding for finding in json.loads(report.stdout) if finding["topic"] == topic]
    assert report.returncode == 1
    words = f"{found['text']} {found['fix']}"
    if stops_loading:
        message = run_python("-c", LOAD, env=os.environ | {name: str(value) for name, value in environment.items()})
        assert words in message
        assert 'device="cpu"' in message
    return words


def compile_library(path, source, *flags):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-w", "-o", path, "-xc", "-", "-xnone", *flags], input=source, text=True, check=True
    )
    return path


def hiding(name, folder):
    source = f"""
        #include <string.h>
        unsigned la_version(unsigned version) {{ return version; }}
        const char* la_objsearch(const char* name, void* cookie, unsigned flag) {{
          return strstr(name, "{name}") ? "/hidden/library" : name;
        }}"""
    return compile_library(folder / "audit.so", source)


def fake_driver(folder, version=13000, major=9, minor=0):
    """It has every function that the real one has for us, but only describes a GPU."""
    imports = re.findall(r"ZB_IMPORT\((\w+)\)", (EXAMPLES.parent / "src/environment/driver.hpp").read_text())
    bodies = dict.fromkeys(imports, "() { return 0; }") | {
        "cuDriverGetVersion": f"(int* version) {{ *version = {version}; return 0; }}",
        "cuDeviceGetCount": "(int* count) { *count = 1; return 0; }",
        "cuDeviceGetAttribute": f"(int* to, int key) {{ *to = key == 75 ? {major} : {minor}; return 0; }}",
    }
    suffixes = ["", "_v2", "_v3", "WithFlags"]
    source = "".join(f"int {name}{suffix}{body}\n" for name, body in bodies.items() for suffix in suffixes)
    return compile_library(folder / "libcuda.so.1", source, "-Wl,-soname,libcuda.so.1")


@pytest.fixture
def no_provider(tmp_path):
    """ONNX Runtime with no CUDA provider beside it."""
    (library := tmp_path / "libonnxruntime.so").symlink_to(next(ORT_FOLDER.glob("libonnxruntime.so.*")))
    return library


def test_the_doctors_report():
    report = doctor()
    device = "cuda:0" if gpu_count() else "cpu"
    assert report.returncode == (0 if gpu_count() else 1), report.stdout
    for line in "onnxruntime: .* is version 1", "libcudnn.so.9: /", "torch: 2", f"model: .* right results on {device}":
        assert re.search(f"^ok +{line}", report.stdout, re.MULTILINE), report.stdout


def test_no_driver(tmp_path):
    assert re.search(
        "was not found.*nvidia-driver.*--gpus all", fault("driver", LD_AUDIT=hiding("libcuda.so", tmp_path))
    )


def test_a_driver_for_an_older_cuda(tmp_path):
    assert re.search(
        "CUDA 12.8, which is too old.*580", fault("driver", LD_PRELOAD=fake_driver(tmp_path, version=12080))
    )


def test_a_driver_that_lacks_functions(tmp_path):
    ancient = compile_library(tmp_path / "libcuda.so.1", "int cuInit() { return 0; }", "-Wl,-soname,libcuda.so.1")
    assert re.search("too old.*580", fault("driver", LD_PRELOAD=ancient))


def test_an_unsupported_gpu(tmp_path):
    words = fault("cuda:0", LD_PRELOAD=fake_driver(tmp_path, major=7))
    assert re.search("capability 7.0. CUDA 13 needs 7.5.*pip install", words)


def test_no_cudnn(tmp_path):
    assert re.search(
        r"could not be loaded.*zerobind\[cuda\]", fault("libcudnn.so.9", LD_AUDIT=hiding("libcudnn", tmp_path))
    )


def test_cudnn_for_another_cuda(tmp_path):
    cudnn = compile_library(
        tmp_path / "dnn.so", "long cudnnGetCudartVersion() { return 12080; }", "-Wl,-soname,libcudnn.so.9"
    )
    assert re.search("is for CUDA 12.*install.*nvidia-cudnn-cu13", fault("libcudnn.so.9", LD_PRELOAD=cudnn))


def test_another_major_version_of_cuda(no_provider, tmp_path):
    cublas = compile_library(tmp_path / "stub.so", "", "-Wl,-soname,libcublas.so.99")
    compile_library(tmp_path / "libonnxruntime_providers_cuda.so", "", "-Wl,--no-as-needed", cublas)
    assert "libcublas.so.13 is another version" in fault("libcublas.so.99", ZEROBIND_ORT_LIBRARY=no_provider)


def test_a_cpu_build_of_onnx_runtime(no_provider):
    assert re.search("is a CPU build.*pip uninstall", fault("onnxruntime", ZEROBIND_ORT_LIBRARY=no_provider))


@pytest.mark.skipif("ZEROBIND_OLD_ORT" not in os.environ, reason="needs the CPU build that `make test` installs")
def test_the_cpu_wheel_installed_over_the_gpu_wheel(tmp_path):
    (library := tmp_path / "libonnxruntime.so").symlink_to(os.environ["ZEROBIND_OLD_ORT"])
    (tmp_path / "libonnxruntime_providers_cuda.so").symlink_to(ORT_FOLDER / "libonnxruntime_providers_cuda.so")
    assert re.search("installed over the GPU build.*pip uninstall", fault("onnxruntime", ZEROBIND_ORT_LIBRARY=library))


def test_no_onnx_runtime(tmp_path):
    assert "missing.so" in fault("onnxruntime", ZEROBIND_ORT_LIBRARY=tmp_path / "missing.so")


def test_cupy_for_another_cuda(tmp_path):
    (package := tmp_path / "cupy_cuda12x-14.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: cupy-cuda12x\nVersion: 14.0\n")
    words = fault("cupy-cuda12x", stops_loading=False, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]))
    assert re.search("for CUDA 12.*install.*cupy-cuda13x", words)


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
