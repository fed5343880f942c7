"""A forecaster whose output is its next input. Only every hundredth value comes to the host."""

import numpy as np
from common import DEVICE
from onnx import numpy_helper, parser

import zerobind as zb

WINDOW = 16


def signal(time: np.ndarray) -> np.ndarray:
    return np.asarray(np.sin(time * 0.31) + np.cos(time * 0.77) / 2)


history = np.lib.stride_tricks.sliding_window_view(signal(np.arange(500)), WINDOW + 1)
weights = np.linalg.lstsq(history[:, :-1], history[:, -1:], rcond=1e-9)[0]
model = parser.parse_model("""
    <ir_version: 10, opset_import: ["": 18]>
    forecaster (double[1, 16] window) => (double[1, 1] value, double[1, 16] next_window)
    <int64[1] one = {1}, int64[1] end = {16}> {
        value = MatMul(window, weights)
        recent = Slice(window, one, end, one)
        next_window = Concat<axis = 1>(recent, value)
    }
""")
model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))

session = zb.Session(model.SerializeToString(), DEVICE, output_type="zerobind")
state = session.stateful({"next_window": "window"}, initial={"window": signal(np.arange(WINDOW))[None]})
forecasts = {}
for step in range(1, 1001):
    value = state().value
    if step % 100 == 0:
        time = WINDOW - 1 + step
        forecasts[time] = value.numpy().item()
        print(f"t = {time:4}: forecast {forecasts[time]:7.4f}, truth {signal(np.array(time)):7.4f}")
