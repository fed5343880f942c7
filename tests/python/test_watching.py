"""What profilers and loggers see, and what an import costs."""

import os
import subprocess
import sys
import time

import pytest
from graphs import ADD_ONE, model, run_python, values

import zerobind as zb
from benchmarks import programs

WITH_A_DEFAULT = model("(float[] x, float[3] spare) => (float[] y) { y = Add(x, spare) }", spare=values(3))
RECORDER = programs.FOLDER / "libnvtx_recorder.so"


def test_onnx_runtimes_lines_go_to_logging(caplog):
    zb.Session(WITH_A_DEFAULT, "cpu")
    time.sleep(0.01)
    [line] = caplog.records
    assert (line.name, line.levelname) == ("zerobind", "WARNING")
    assert "Initializer spare appears in graph inputs" in line.message
    with caplog.at_level("INFO", "zerobind"):
        zb.Session(ADD_ONE, "cpu", session_options={"log_severity_level": 1})
        time.sleep(0.01)
    assert "INFO" in {line.levelname for line in caplog.records}


def test_it_is_quiet_by_default(device):
    script = f"import zerobind as zb; zb.Session({WITH_A_DEFAULT!r}, {device!r})([1.0])"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout + result.stderr == b""


@pytest.mark.skipif(not RECORDER.exists(), reason="needs the programs that `make test` builds")
def test_a_profiler_gets_ranges(device):
    script = f"import zerobind as zb; s = zb.Session({ADD_ONE!r}, {device!r}); [s([1.0]) for _ in range(4)]"
    ranges = run_python("-c", script, env=os.environ | {"NVTX_INJECTION64_PATH": str(RECORDER)})
    assert ranges.count("(zerobind call") == 4
    assert "(zerobind call(zerobind copy)" in ranges
    assert ranges.count("(zerobind recording") == (device == "cuda")


def test_the_import_loads_no_array_library_and_no_cuda():
    printed = run_python("-c", "import sys, zerobind; print(*sys.modules, open('/proc/self/maps').read())")
    assert "libzerobind" in printed
    assert [name for name in ("numpy", "onnxruntime", "libcuda", "logging") if name in printed] == []
