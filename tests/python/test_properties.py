"""Seeded shapes, layouts and sequences of calls give plain ONNX Runtime's results."""

import functools

import numpy as np
import onnxruntime
from graphs import model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal

import zerobind as zb

SOURCE = model("""(float[] a, float[] b) => (float[] product, float[] turned, int64[] shape, float[] a) {
    sum = Add(a, b) product = Mul(sum, a) turned = Transpose(sum) shape = Shape(sum)
}""")
NAMES = ["product", "turned", "shape", "a"]
ROOM = 1024
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)


@functools.cache
def plain():
    return onnxruntime.InferenceSession(SOURCE, providers=["CPUExecutionProvider"])


def layouts(shape):
    """Strides of any sign that may overlap, and an offset."""
    return st.tuples(st.tuples(*[st.integers(-20, 20) for _ in shape]), st.integers(ROOM // 2 - 70, ROOM // 2 + 70))


def both_views(host, memory, shape, layout):
    strides, offset = layout
    expected = np.lib.stride_tricks.as_strided(host[offset:], shape, [4 * stride for stride in strides]).copy()
    return expected, zb.Tensor.from_pointer(
        memory.address + 4 * offset, shape, "float32", strides, memory.device, memory
    )


@seeded
@given(data=st.data())
def test_any_sequence_of_calls(device, data):
    session, kept = zb.Session(SOURCE, device), []
    shapes = data.draw(st.lists(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5), min_size=1, max_size=2))
    names = data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3))
    for seed in range(data.draw(st.integers(1, 10))):
        host = np.random.default_rng(seed).integers(-99, 99, ROOM).astype(np.float32)
        shape = data.draw(st.sampled_from(shapes))
        a, ours_a = both_views(host, zb.asarray(host, device), shape, data.draw(layouts(shape)))
        place = data.draw(st.sampled_from([device, "cpu"]))
        b, ours_b = both_views(host, zb.asarray(host, place), shape[1:], data.draw(layouts(shape[1:])))
        expected = plain().run(names, {"a": a, "b": b})
        out = None
        if data.draw(st.booleans()):
            out = {names[0]: zb.asarray(np.zeros(ROOM, expected[0].dtype), data.draw(st.sampled_from([device, "cpu"])))}
        kept.append((session.run(names, {"a": ours_a, "b": ours_b}, out=out), expected))
        if data.draw(st.integers(0, 9)) == 0:
            session.trim()
    for outputs, expected in kept:
        for y, wanted in zip(outputs, expected, strict=True):
            assert_array_equal(y.numpy(), wanted, strict=True)
