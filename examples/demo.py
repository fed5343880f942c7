"""Run a small network through zerobind, check it against NumPy, and time it beside plain ONNX Runtime."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import numpy_helper, parser

import zerobind as zb

LAYERS = 8
CALLS = 2000
random = np.random.default_rng(0)
WEIGHTS = [random.standard_normal((64, 64), np.float32) / 8 for _ in range(LAYERS)]
X = random.standard_normal((4, 64), np.float32)


def build_model() -> bytes:
    layers = " ".join(f"p{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(p{i})" for i in range(LAYERS))
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 18]> demo (float[N, 64] h0) => (float[N, 64] h{LAYERS}) {{ {layers} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(WEIGHTS))
    return bytes(model.SerializeToString())


def microseconds(call: Callable[[], Any], finish: Callable[[Any], Any]) -> float:
    for count in 10, CALLS:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        finish(result)
    return (time.perf_counter() - start) / CALLS * 1e6


def time_plain_onnx_runtime(on_gpu: bool) -> float:
    import onnxruntime

    if on_gpu:
        onnxruntime.preload_dlls()
    provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(build_model(), providers=[provider])
    return microseconds(lambda: session.run(None, {"h0": X}), len)


def main() -> None:
    try:
        session = zb.Session(build_model())
    except zb.SetupError as error:
        print(f"{error}\n")
        session = zb.Session(build_model(), "cpu")
    x = zb.asarray(X, session.device)
    ours = microseconds(lambda: session(x), zb.Tensor.numpy)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        theirs = pool.apply(time_plain_onnx_runtime, (session.device != "cpu",))

    expected = X
    for weight in WEIGHTS:
        expected = np.tanh(expected @ weight)
    difference = np.abs(session(x).numpy() - expected).max()
    # A GPU multiplies in TF32 by default.
    is_right = difference < 5e-3
    print(session.explain().splitlines()[0])
    print(f"Result: {'right' if is_right else 'WRONG'}, within {difference:.1e} of NumPy's")
    print(f"Time per call: zerobind {ours:.1f} µs, plain ONNX Runtime on NumPy arrays {theirs:.1f} µs")
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
