"""Threads, forks and exits, and a process that also has Python's own ONNX Runtime."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from graphs import ADD_ONE, model, run_python, values

import zerobind as zb

gpu = pytest.mark.gpu
# Some CUDA kernels compare types by the address of an object that each copy of the runtime has for itself.
TYPED = model("""(float[N] x) => (float[M] y) <float zero = {0}, int64[1] first = {0}, int64[1] two = {2}> {
    kept = Greater(x, zero) some = Compress(x, kept) picked = Gather(some, first) tiled = Tile(picked, two)
    top, at = TopK(x, two) placed = ScatterElements(x, at, tiled) axis = Squeeze(first) y = CumSum(placed, axis)
}""")
PRELUDE = f"""
import os, sys
import numpy as np
ADD_ONE, TYPED = {ADD_ONE!r}, {TYPED!r}
"""


def run(script):
    return run_python("-c", PRELUDE + script, timeout=50).split()


def test_the_gil_is_released_during_long_work():
    source = model("(float[N, N] x) => (float[N, N] y) { a = MatMul(x, x) b = MatMul(a, x) y = MatMul(b, x) }")
    session, x = zb.Session(source, "cpu", session_options={"intra_op_num_threads": 1}), values(2000, 2000)
    call, ticks = threading.Thread(target=session, args=(x,)), 0
    call.start()
    while call.is_alive():
        time.sleep(0.001)
        ticks += 1
    assert ticks > 10


@gpu
@pytest.mark.parametrize("order", ["ours, theirs", "theirs, ours", "imported, ours, theirs"])
def test_beside_onnx_runtime_on_cuda(order):
    script = f"""
def imported():
    import onnxruntime
def ours():
    import zerobind
    return zerobind.Session(TYPED)
def theirs():
    import onnxruntime
    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(TYPED, providers=["CUDAExecutionProvider"])
    assert session.get_providers()[0] == "CUDAExecutionProvider"
    session.disable_fallback()
    return lambda x: session.run(None, {{"x": x}})[0]
def try_out(call):
    try:
        call(np.float32([1]))
    except Exception as error:
        print(type(error).__module__.split(".")[0])
    print(call(np.float32([-1, 2, 5, 3])).tolist() == [-1, 1, 3, 5])
calls = [call for call in (make() for make in ({order})) if call]
for call in calls + [ours(), theirs()]:
    try_out(call)
"""
    printed = run(script)
    assert sorted(printed) == ["True"] * 4 + ["onnxruntime"] * 2 + ["zerobind"] * 2


@gpu
@pytest.mark.parametrize(
    ("before", "after"), [("import torch", ""), ("", "import torch; torch.ones(1).cuda()"), ("", "")]
)
def test_torch_may_be_imported_before_after_or_never(before, after):
    script = f"""
{before}
import zerobind as zb
session = zb.Session(ADD_ONE)
{after}
print(session([1]), session.device, "torch" in sys.modules)
"""
    assert run(script) == ["[2.]", "cuda:0", str(bool(before or after))]


def test_a_child_that_was_forked_after_the_import_can_load(device):
    script = f"""
import zerobind as zb
if os.fork() == 0:
    print(zb.Session(ADD_ONE, {device!r})([1]))
else:
    print(os.wait()[1])
"""
    assert run(script) == ["[2.]", "0"]


def test_a_child_that_was_forked_after_loading_ends_promptly(device):
    script = f"""
import zerobind as zb
session, x = zb.Session(ADD_ONE, {device!r}), zb.asarray(np.float32([1]), {device!r})
outputs = [session(x) for _ in range(5)]
if os.fork() == 0:
    try:
        print(session([1]))
    except zb.SetupError as error:
        print("spawn" in str(error))
else:
    print(os.wait()[1], session([2]))
"""
    assert run(script) == ["[2.]" if device == "cpu" else "True", "0", "[3.]"]


@pytest.mark.long
def test_a_hundred_processes_exit_with_everything_alive(device):
    # Forked from two parents that have done the importing.
    script = f"""
import zerobind as zb
def live():
    global session, state, outputs, graph
    session = zb.Session(ADD_ONE, {device!r})
    x = torch.ones(9, device={device!r}) if torch else zb.asarray(np.ones(9, np.float32), {device!r})
    state = session.stateful({{"y": "x"}}, {{"x": x}})
    outputs = [(session(x), state()) for _ in range(5)]
    if torch and x.is_cuda:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            outputs.append(session(x))
        graph.replay()
statuses = []
for batch in range(10):
    for _ in range(5):
        if os.fork() == 0:
            live()
            sys.exit()
    statuses += [os.wait()[1] for _ in range(5)]
print(statuses.count(0))
"""

    def count_clean_exits(start):
        return subprocess.check_output([sys.executable, "-c", f"{PRELUDE}{start}{script}"], text=True)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(count_clean_exits, ["import torch", "torch = None"])) == ["50\n"] * 2
