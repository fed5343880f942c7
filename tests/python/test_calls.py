"""The forms of a call, and what it returns."""

import copy
from collections import UserDict

import numpy as np
import pytest
import torch
from graphs import ADD_ONE, CALLS, SUM_AND_DIFFERENCE, assert_replayed, model, unary, values
from numpy.testing import assert_array_equal

import zerobind as zb


def test_outputs_take_the_inputs_framework(xp):
    session = zb.Session(ADD_ONE, xp.device)
    for seed in range(CALLS):
        x = values(3, 4, seed=seed)
        assert_array_equal(xp.host(session(xp.array(x))), x + 1)
    assert session.stats()["calls"] == CALLS
    assert_replayed(session)


def test_inputs_by_position_name_and_mapping(xp):
    session = zb.Session(SUM_AND_DIFFERENCE, xp.device)
    a, b = xp.array(np.float32([5, 7])), xp.array(np.float32([1, 2]))
    for result in [
        session(a, b),
        session(a, b=b),
        session(b=b, a=a),
        session({"b": b, "a": a}),
        session(UserDict(a=a), b=b),
    ]:
        assert [xp.host(output).tolist() for output in result] == [[6, 9], [4, 5]]


def test_several_outputs_by_attribute_name_and_position():
    result = zb.Session(SUM_AND_DIFFERENCE, "cpu")([5], [1])
    total, gap = result
    assert result.sum is result["sum"] is result[0] is total
    assert result[-1] is gap
    assert list(result.keys()) == ["sum", "gap"]
    assert dict(result.items()) == {**result} == {"sum": [6], "gap": [4]}
    assert (len(result), "gap" in result, "other" in result) == (2, True, False)
    assert copy.deepcopy(result).gap == [4]
    with pytest.raises(AttributeError, match=r"'other'.*'sum', 'gap'"):
        _ = result.other


def test_outputs_can_be_another_models_inputs():
    second = zb.Session(model("(float[N] gap, float[N] sum) => (float[N] y) { y = Mul(gap, sum) }"), "cpu")
    assert second(zb.Session(SUM_AND_DIFFERENCE, "cpu")([5], [1])) == [24]


def test_a_mapping_takes_any_name(device):
    session = zb.Session(model("(float[1] out, float[1] stream) => (float[1] y) { y = Sub(out, stream) }"), device)
    assert session({"out": [5], "stream": [2]}) == [3]


def test_run_has_onnx_runtimes_signature(xp):
    session = zb.Session(SUM_AND_DIFFERENCE, xp.device)
    feed = {"a": xp.array(np.float32([5])), "b": xp.array(np.float32([1]))}
    for names, expected in [(None, [6, 4]), (["gap"], [4]), (["gap", "sum"], [4, 6]), (["sum", "sum"], [6, 6])]:
        for _ in range(CALLS):
            outputs = session.run(names, feed)
            assert type(outputs) is list
            assert [xp.host(output).item() for output in outputs] == expected


@pytest.mark.parametrize(
    ("element", "value", "expected"),
    [
        ("int64", [[1, 2]], np.int64([[1, 2]])),
        ("float16", 3, np.float16(3)),
        ("uint8", (1.0, 255), np.uint8([1, 255])),
        ("bool", True, np.bool_(True)),
        ("float", np.float32(2.5), np.float32(2.5)),
        ("int32", [], np.int32([])),
    ],
)
def test_numbers_and_lists_take_the_inputs_type(device, element, value, expected):
    assert_array_equal(zb.Session(unary("Identity", element), device)(value), expected, strict=True)


@pytest.mark.parametrize(("name", "kind"), [("torch", torch.Tensor), ("numpy", np.ndarray), ("zerobind", zb.Tensor)])
def test_output_type_overrides_the_framework(xp, name, kind):
    session = zb.Session(ADD_ONE, xp.device, output_type=name)
    for _ in range(CALLS):
        y = session(xp.array(np.float32([1])))
        assert type(y) is kind
        assert zb.asarray(y, "cpu").numpy() == [2]


@pytest.mark.gpu
def test_host_tensors_give_gpu_tensors():
    y = zb.Session(ADD_ONE)(torch.ones(2))
    assert (y.device.type, y.tolist()) == ("cuda", [2, 2])


def test_the_first_gpu_input_chooses_the_framework(gpu_xp):
    session = zb.Session(SUM_AND_DIFFERENCE)
    for i in range(CALLS):
        result = session(np.float32([i]), gpu_xp.array(np.float32([1])))
        assert [gpu_xp.host(output).item() for output in result] == [i + 1, i - 1]
    assert session.stats()["host_copies"] == CALLS
    assert_replayed(session)


def test_an_input_with_a_default_may_be_left_out(xp):
    source = model("(float[N] x, float[1] gain) => (float[N] y) <float[1] gain = {2}> { y = Mul(x, gain) }")
    session = zb.Session(source, xp.device)
    x = xp.array(np.float32([3]))
    assert [spec.name for spec in session.get_inputs() + session.get_overridable_initializers()] == ["x", "gain"]
    for gain in range(CALLS):
        assert xp.host(session(x)) == [6]
        assert xp.host(session(x, gain=xp.array(np.float32([gain])))) == [3 * gain]


def test_an_optional_input_may_be_left_out(device):
    source = model("(optional(float[1]) x) => (bool given) { given = OptionalHasElement(x) }")
    session = zb.Session(source, device)
    for _ in range(CALLS):
        assert [session([1]), session(), session(None)] == [True, False, False]


def test_torch_outputs_are_torchs_own_memory(device):
    session = zb.Session(ADD_ONE, device)
    for _ in range(CALLS):
        y = session(torch.ones(3, device=device, requires_grad=True))
        assert y.untyped_storage().resizable()
        assert y.resize_(100)[:3].tolist() == [2, 2, 2]
