"""Small models, in ONNX's text format, and helpers that many tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

# The first call finds the shapes, the third is recorded, and the rest are replayed.
CALLS = 5
EXAMPLES = Path(__file__).parents[2] / "examples"


def model(graph, opset=18, **weights):
    parsed = parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 3]> test {graph}')
    parsed.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return parsed.SerializeToString()


def unary(operator, element="float", shape="[]", opset=18):
    return model(f"({element}{shape} x) => ({element}{shape} y) {{ y = {operator}(x) }}", opset)


def values(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def plain_ort(source, feed):
    return onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, feed)


def warm_up(session, *inputs, **named):
    for _ in range(CALLS):
        session(*inputs, **named)
    return session


def growth(session, work):
    """How far `work` moves each of the session's counters."""
    before = session.stats()
    work()
    return {name: value - before[name] for name, value in session.stats().items()}


def assert_replayed(session):
    assert (session.stats()["replays"] > 0) == (session.device != "cpu"), session.explain()


def run_python(*arguments, **options):
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


ADD_ONE = model("(float[] x) => (float[] y) <float one = {1}> { y = Add(x, one) }")
SUM_AND_DIFFERENCE = model(
    "(float[N] a, float[N] b) => (float[N] sum, float[N] gap) { sum = Add(a, b) gap = Sub(a, b) }"
)
NON_ZERO = model("(float[N] x) => (int64[1, M] y) { y = NonZero(x) }")
BRANCHES = model("""(bool flag, float[N] x) => (float[N] y) {
    y = If(flag) <then_branch = yes () => (float[N] a) { a = Neg(x) },
                  else_branch = no () => (float[N] b) { b = Add(x, x) }>
}""")
# Shrink is not fused, so it has intermediate values, and calls that share scratch wrongly spoil each other.
CHAIN = model("""(float[] x) => (float[] y) {
    a = Add(x, x) b = Neg(a) c = Shrink<lambd = 0.0>(b) d = Add(c, x) y = Mul(d, a)
}""")


def chain(x):
    return -2 * x * x
