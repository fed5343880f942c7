"""Shapes, layouts and types that the caller never spells out."""

import ml_dtypes
import numpy as np
import pytest
import torch
from frameworks import Torch
from graphs import ADD_ONE, CALLS, NON_ZERO, assert_replayed, growth, model, unary, values
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import zerobind as zb

VIEWS = {
    "permuted": lambda xp, x: xp.permute(x, (3, 0, 2, 1)),
    "channels-last": lambda xp, x: xp.permute(x, (0, 3, 1, 2)),
    "step-2": lambda xp, x: x[:, ::2, :, ::2],
    "stride-0": lambda xp, x: xp.broadcast(x[:1, :, :1], (3, 4, 2, 6)),
    "misaligned": lambda xp, x: x.reshape(-1)[1:],
    "rows": lambda xp, x: x[:, 1:3],
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_its_logical_values(xp, view):
    session = zb.Session(unary("Identity"), xp.device)
    for seed in range(CALLS):
        x = VIEWS[view](xp, xp.array(values(2, 4, 5, 6, seed=seed)))
        assert_array_equal(xp.host(session(x)), xp.host(x))
    if not isinstance(x, np.ndarray):
        assert session.stats()["host_copies"] == 0
    assert_replayed(session)


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_slice_in_and_any_slice_out(xp, data):
    element = data.draw(st.sampled_from(["uint8", "float16", "int32", "double"]))
    shape = data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=4))
    steps = st.sampled_from([1, 1, 2, 3] if isinstance(xp, Torch) else [1, 1, 2, -1, -2])
    index = tuple(slice(data.draw(st.integers(0, size - 1)), None, data.draw(steps)) for size in shape)
    order = tuple(data.draw(st.permutations(range(len(shape)))))
    source = (np.arange(np.prod(shape)) % 199 + 1).reshape(shape).astype(element)
    expected = np.zeros_like(source)
    expected[index] = source[index]
    x, target = xp.array(source), xp.array(np.zeros_like(source))
    zb.Session(unary("Identity", element), xp.device)(xp.permute(x[index], order), out=xp.permute(target[index], order))
    assert_array_equal(xp.host(target), expected)


def test_unusual_numpy_arrays(device):
    session = zb.Session(ADD_ONE, device)
    records = np.zeros(3, [("flag", "u1"), ("value", "f4")])
    records["value"] = [1, 2, 3]
    unaligned = np.frombuffer(b"\0" + np.float32([1, 2, 3]).tobytes(), np.float32, offset=1)
    for x in np.array([1, 2, 3], ">f4"), records["value"], unaligned:
        assert session(x).tolist() == [2, 3, 4]


def test_a_lazily_negated_tensor_keeps_its_sign(device):
    x = torch.tensor([1 + 2j], device=device).conj().imag
    assert x.is_neg()
    assert zb.Session(ADD_ONE, device)(x).tolist() == [-1]


def test_scalars_and_changing_ranks(xp):
    session = zb.Session(ADD_ONE, xp.device)
    for shape in [(), (1,), (0,), (2, 0, 3), (7, 3), (1,) * 16] * CALLS:
        x = values(*shape)
        assert_array_equal(xp.host(session(xp.array(x))), x + 1, strict=True)


def test_a_shape_that_depends_on_values(xp):
    session = zb.Session(NON_ZERO, xp.device)
    counts = [100, 96, 0, 120, 120, 120, 120, 3]
    results = [session(xp.array(np.float32(np.arange(128) < count))) for count in counts]
    for count, result in zip(counts, results, strict=True):
        assert_array_equal(xp.host(result), np.arange(count)[None], strict=True)


@pytest.mark.parametrize("on_device", [True, False])
def test_a_shape_given_as_an_input(xp, on_device):
    session = zb.Session(model("(float[N] x, int64[2] size) => (float[A, B] y) { y = Reshape(x, size) }"), xp.device)
    x = values(12)
    for size in [[3, 4]] * CALLS + [[2, 6], [3, 4], [12, 1]] * CALLS:
        y = session(xp.array(x), xp.array(size) if on_device else size)
        assert_array_equal(xp.host(y), x.reshape(size), strict=True)
    assert_replayed(session)


def test_a_shape_computed_from_values(xp):
    source = model(
        "(int64[N] x) => (int64[M] y) <int64 z = {0}, int64 o = {1}>"
        " { n = ReduceMax<keepdims = 0>(x) y = Range(z, n, o) }"
    )
    session = zb.Session(source, xp.device)
    for length in [4] * CALLS + [2, 9, 0, 4]:
        assert xp.host(session(xp.array([length, 0]))).tolist() == list(range(length))


def test_an_axis_with_a_symbol_of_its_own(xp):
    session = zb.Session(model("(float[N] x) => (float[Other] y) { y = Concat<axis = 0>(x, x, x) }"), xp.device)
    assert [tuple(session(xp.array(values(n))).shape) for n in (2, 5)] == [(6,), (15,)]


def test_an_output_that_contradicts_its_declared_shape(xp):
    session = zb.Session(model("(float[N, 5] x) => (float[8, 5] y) { y = Neg(x) }"), xp.device)
    for seed in range(CALLS):
        x, buffer = values(16, 5, seed=seed), xp.array(values(16, 5))
        assert_array_equal(xp.host(session(xp.array(x))), -x)
        assert_array_equal(xp.host(session(xp.array(x), out=buffer)), -x)
    assert_replayed(session)


def test_an_empty_input_with_a_null_address(device):
    source = model("(float[1, 2, A, 4] a, float[1, 2, B, 4] b) => (float[1, 2, C, 4] y) { y = Concat<axis = 2>(a, b) }")
    session = zb.Session(source, device, output_type="numpy")
    empty = zb.Tensor.from_pointer(0, (1, 2, 0, 4), "float32", device=device)
    for seed in range(CALLS):
        assert_array_equal(session(empty, values(1, 2, 1, 4, seed=seed)), values(1, 2, 1, 4, seed=seed))


def test_outputs_that_are_inputs_constants_or_shapes(xp):
    source = model(
        """(float[N] x, float[N] alone, float[N] unused)
        => (float[N] x, float[N] alone, float[2] c, float[2] d, int64[1] s)
           <float[2] c = {3, 4}> { d = Neg(c) s = Shape(x) }"""
    )
    session = zb.Session(source, xp.device)
    for i in range(CALLS):
        x, alone = xp.array(np.float32([i, 1])), xp.array(np.float32([2, i]))
        result = session(x, alone, x)
        assert [xp.host(output).tolist() for output in result] == [[i, 1], [2, i], [3, 4], [-3, -4], [2]]
        for output in result:
            output[...] = 9
        assert [xp.host(x).tolist(), xp.host(alone).tolist()] == [[i, 1], [2, i]]
    assert_replayed(session)


def test_a_model_may_list_an_output_twice(xp):
    source = model(
        """(float[N] x) => (float[N] y, float[1] c, float[N] y, float[1] c, float[N] z)
           <float[1] c = {3}> { y = Neg(x) z = Abs(x) }"""
    )
    session = zb.Session(source, xp.device)
    for i in range(CALLS):
        for output, expected in zip(session(xp.array(np.float32([i]))), [-i, 3, -i, 3, i], strict=True):
            assert xp.host(output).tolist() == [expected]
            output[...] = 9
    assert_replayed(session)


@pytest.mark.parametrize("element", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "double"])
def test_each_element_type_comes_back_as_it_is(xp, element):
    x = np.array([0, 1, 100], element)
    assert_array_equal(xp.host(zb.Session(unary("Identity", element), xp.device)(xp.array(x))), x, strict=True)


@pytest.mark.parametrize(("element", "name"), [("bfloat16", "bfloat16"), ("float8e4m3fn", "float8_e4m3fn")])
def test_narrow_floats_come_back_bit_for_bit(device, element, name):
    session = zb.Session(unary("Identity", element, opset=21), device)
    bits = torch.arange(256, dtype=torch.uint8, device=device)
    y = session(bits.view(getattr(torch, name)))
    assert y.dtype == getattr(torch, name)
    assert torch.equal(y.view(torch.uint8), bits)
    host = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, name))
    assert session(host).tobytes() == host.tobytes()


def test_dense_arrays_are_used_in_place(xp):
    session = zb.Session(ADD_ONE, xp.device)
    x = xp.array(values(64, 64))
    for _ in range(CALLS):
        session(x)
    moved = growth(session, lambda: session(x))
    through_host = isinstance(x, np.ndarray) and xp.device == "cuda"
    assert (moved["host_copies"], moved["host_waits"], moved["device_copies"]) == (
        (2, 1, 0) if through_host else (0, 0, 0)
    )


@pytest.mark.parametrize("output_type", ["zerobind", "numpy", "torch"])
def test_large_tensors_on_the_cpu_are_not_copied_and_are_the_callers_alone(output_type):
    x = values(1 << 16)
    source = model(
        "(float[N] x) => (float[N] y, float[N] same, float[N] also, float[N] x, float[65536] w)"
        "{ y = Neg(x) same = Identity(x) also = Identity(y) }",
        w=x * 2,
    )
    session, feed = zb.Session(source, "cpu", output_type=output_type), {"x": zb.asarray(x, "cpu", copy=True)}
    session.run(["y"], feed)
    assert session.stats()["device_copies"] == 0
    results = []
    for _ in range(3):
        outputs = [np.from_dlpack(y) for y in session.run(["y", "y", "same", "also", "x", "w"], feed)]
        for output, factor in zip(outputs, [-1, -1, 1, -1, 1, 2], strict=True):
            assert_array_equal(output, x * factor)
            output[...] = len(results)
            results.append(output)
    del session
    assert [np.unique(output).tolist() for output in results] == [[i] for i in range(len(results))]


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Shape(x) y = Reshape(x, s)",
        "o = Optional(x) y = OptionalGetElement(o)",
        """n = Constant<value_int = 0>() y = Loop(n, , x) <body = step (int64 i, bool go, float[N] v)
           => (bool on, float[N] w) { on = Identity(go) w = Identity(v) }>""",
    ],
    ids=["reshape", "optional", "loop"],
)
def test_a_large_tensor_that_passes_through_does_not_share_the_inputs_memory(nodes):
    x = values(1 << 16)
    session = zb.Session(model(f"(float[N] x) => (float[N] y) {{ {nodes} }}"), "cpu", output_type="zerobind")
    y = np.from_dlpack(session(x))
    assert_array_equal(y, x)
    assert not np.shares_memory(y, x)


def test_large_and_small_outputs_on_the_cpu_keep_their_types():
    source = model(
        "(float[N] x) => (bfloat16[N] large, float[1] small) { large = Cast<to = 16>(x) small = ReduceMax(x) }"
    )
    session, x = zb.Session(source, "cpu"), values(1 << 16)
    for _ in range(3):
        large, small = session(x)
        assert_array_equal(large, x.astype(ml_dtypes.bfloat16), strict=True)
        assert_array_equal(small, [x.max()])
        assert (large.flags.owndata, small.flags.owndata) == (False, True)
        large, _ = session(torch.from_numpy(x))
        assert torch.equal(large, torch.from_numpy(x).bfloat16())
