"""Where the exported models are, and the small ones that are made on the spot."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
import torch
from onnx import numpy_helper, parser

EXPORTS = Path(os.environ.get("ZEROBIND_MODELS", Path(__file__).parents[1] / "build" / "models"))
MINILM = EXPORTS / "minilm/onnx/model.onnx"
RESNET = EXPORTS / "resnet50/model.onnx"
GPT2 = EXPORTS / "gpt2/model.onnx"
T5_STEP = EXPORTS / "t5/decoder_with_past_model.onnx"
TEXT = {"gpt2": [GPT2], "t5": [EXPORTS / "t5/encoder_model.onnx", EXPORTS / "t5/decoder_model.onnx", T5_STEP]}


def build(graph: str, **weight_shapes: tuple[int, ...]) -> bytes:
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> model {graph}')
    random = np.random.default_rng(0)
    for name, shape in weight_shapes.items():
        values = random.standard_normal(shape) / np.sqrt(shape[-1])
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    return bytes(model.SerializeToString())


def linear() -> bytes:
    """What torch exports for Linear(2, 5)."""
    return build("(float[N, 2] x) => (float[N, 5] y) { y = Gemm<transB = 1>(x, w, b) }", w=(5, 2), b=(5,))


class Forecaster(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = torch.nn.LSTM(32, 256, 2), torch.nn.Linear(256, 1)

    def forward(self, x: torch.Tensor, h: torch.Tensor, c: torch.Tensor) -> tuple[torch.Tensor, ...]:
        y, (h, c) = self.lstm(x, (h, c))
        return self.head(y), h, c


def lstm() -> bytes:
    torch.manual_seed(0)
    file, example = io.BytesIO(), (torch.zeros(1, 1, 32), torch.zeros(2, 1, 256), torch.zeros(2, 1, 256))
    axes = {name: {1: "batch"} for name in ("h", "c", "hn", "cn")} | {name: {0: "time", 1: "batch"} for name in "xy"}
    names = {"input_names": ["x", "h", "c"], "output_names": ["y", "hn", "cn"], "dynamic_axes": axes}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Forecaster().eval(), example, file, dynamo=False, **names)  # type: ignore[arg-type]
    return file.getvalue()


def many_tensors(count: int) -> bytes:
    inputs, outputs = (", ".join(f"float[N, 16] {name}{i}" for i in range(count)) for name in "xy")
    return build(f"({inputs}) => ({outputs}) {{ {' '.join(f'y{i} = Tanh(x{i})' for i in range(count))} }}")


def negation() -> bytes:
    """One node, so that fusion gains nothing and any copy shows."""
    return build("(float[N] x) => (float[N] y) { y = Neg(x) }")


def convolutions() -> bytes:
    return build(
        """(float[N, 3, H, W] images) => (float[N, 32, 1, 1] y) {
            a = Conv<pads = [1, 1, 1, 1]>(images, first)
            b = Relu(a)
            c = Conv<strides = [2, 2]>(b, second)
            y = GlobalAveragePool(c)
        }""",
        first=(32, 3, 3, 3),
        second=(32, 32, 3, 3),
    )


def selection() -> bytes:
    """Scores rows and keeps those above zero, as a detector does. Its output's shape depends on values."""
    return build(
        """(float[N, 256] x) => (float[M, 256] kept) <float zero = {0}> {
            hidden = MatMul(x, w)
            scores = MatMul(x, v)
            good = Greater(scores, zero)
            kept = Compress<axis = 0>(hidden, good)
        }""",
        w=(256, 256),
        v=(256,),
    )
