"""On a GPU, LSTM, GRU and RNN nodes are run by our own operator, so that they can be replayed."""

import functools
import itertools
import warnings

import numpy as np
import onnx
import pytest
import torch
from graphs import CALLS, assert_replayed, model, plain_ort, values, warm_up
from numpy.testing import assert_allclose
from onnx import helper
from threads import another_thread_at_work

import zerobind as zb

pytestmark = pytest.mark.gpu
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(kind, steps, rows, units, optional=(), outputs=("Y", "Y_h", "Y_c"), dtype=np.float32, **attributes):
    """A model of one node, and a feed for it."""
    directions, width, features = 1 + (attributes.get("direction") == "bidirectional"), GATES[kind] * units, 7
    shapes = {
        "X": (steps, rows, features),
        "W": (directions, width, features),
        "R": (directions, width, units),
        "B": (directions, 2 * width),
        "sequence_lens": (rows,),
        "initial_h": (directions, rows, units),
        **({"initial_c": (directions, rows, units), "P": (directions, 3 * units)} if kind == "LSTM" else {}),
    }
    inputs = [name if name in ("X", "W", "R", *optional) else "" for name in shapes]
    feed = {name: (values(*shapes[name], seed=i) / 2).astype(dtype) for i, name in enumerate(inputs) if name}
    feed["R"] /= np.sqrt(units)
    if "sequence_lens" in feed:
        feed["sequence_lens"] = (steps - np.arange(rows, dtype=np.int32)) % (steps + 1)
    outputs = outputs[: 3 if kind == "LSTM" else 2]

    def declare(name, array):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)

    graph = helper.make_graph(
        [helper.make_node(kind, inputs, outputs, hidden_size=units, **attributes)],
        "layer",
        [declare(*item) for item in feed.items()],
        [declare(name, feed["X"]) for name in outputs if name],
    )
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]
    ).SerializeToString(), feed


def assert_matches(source, feed, expected, tolerance=2e-5):
    session = zb.Session(source, provider_options={"use_tf32": 0})
    for _ in range(CALLS):
        for got, wanted in zip(session.run(None, feed), expected, strict=True):
            assert_allclose(got, wanted, atol=tolerance, rtol=tolerance)
    assert_replayed(session)


EVERYTHING = ("B", "sequence_lens", "initial_h", "initial_c", "P")
KINDS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]


@pytest.mark.parametrize(("kind", "attributes"), KINDS)
@pytest.mark.parametrize("size", [(1, 1, 40), (6, 9, 5), (4, 70, 260)], ids=["one-step", "small", "through-cublas"])
def test_each_kind_direction_and_optional_input(kind, attributes, size):
    for direction, optional in itertools.product(["forward", "reverse", "bidirectional"], [(), EVERYTHING]):
        source, feed = layer(kind, *size, optional, direction=direction, **attributes)
        assert_matches(source, feed, plain_ort(source, feed))


@pytest.mark.parametrize(
    "options",
    [
        {"clip": 0.3},
        {"input_forget": 1},
        {"outputs": ("", "", "Y_c")},
        {"outputs": ("Y",)},
        {"activations": ["HardSigmoid", "Softsign", "Relu"]},
        {"activations": ["Sigmoid", "LeakyRelu", "Elu"], "activation_alpha": [0.2, 0.7]},
        {
            "activations": ["Affine", "ScaledTanh", "Softplus"],
            "activation_alpha": [0.2, 0.7],
            "activation_beta": [0.1, 2.0],
        },
    ],
    ids=str,
)
def test_attributes(options):
    source, feed = layer("LSTM", 5, 3, 6, ("B", "initial_c"), **options)
    assert_matches(source, feed, plain_ort(source, feed))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 5e-3), (np.float64, 2e-5)])
@pytest.mark.parametrize("rows", [2, 70])
def test_other_types(dtype, tolerance, rows):
    expected = plain_ort(*layer("LSTM", 3, rows, 256, EVERYTHING))
    assert_matches(*layer("LSTM", 3, rows, 256, EVERYTHING, dtype=dtype), expected, tolerance)


@functools.cache
def onnx_cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        return [case for case in node.collect_testcases(None) if case.model.graph.node[0].op_type in GATES]


def test_onnxs_node_tests():
    assert len(onnx_cases()) >= 12
    for case in onnx_cases():
        inputs, outputs = case.data_sets[0]
        feed = {spec.name: value for spec, value in zip(case.model.graph.input, inputs, strict=True)}
        assert_matches(case.model.SerializeToString(), feed, outputs)


def test_bad_shapes_and_lengths_are_errors():
    source, feed = layer("GRU", 3, 2, 4, EVERYTHING)
    session = zb.Session(source)
    with pytest.raises(zb.InputError, match="sequence_lens: expected 0 to 3, got 4"):
        session(feed | {"sequence_lens": np.int32([1, 4])})
    with pytest.raises(zb.InputError, match=r"initial_h: expected float32\[1, 2, 4\], got float32\[1, 3, 4\]"):
        session(feed | {"initial_h": values(1, 3, 4)})


STEP = model(
    """(float[1, B, 8] x, float[1, B, 16] h, float[1, B, 16] c) => (float[1, B, 16] hn, float[1, B, 16] cn) {
        "", hn, cn = LSTM<hidden_size = 16>(x, w, r, "", "", h, c)
    }""",
    w=values(1, 64, 8),
    r=values(1, 64, 16) / 4,
)


def test_external_data_behind_a_link_and_fusion_off(tmp_path):
    (tmp_path / "blobs").mkdir()
    onnx.save(onnx.load_from_string(STEP), tmp_path / "blobs/m", save_as_external_data=True, location="m.data")
    (tmp_path / "snapshot").mkdir()
    for name in "m", "m.data":
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    feed = {"x": values(1, 2, 8), "h": values(1, 2, 16), "c": values(1, 2, 16)}
    for folder, fuse in ("blobs", True), ("snapshot", True), ("blobs", False):
        session = warm_up(zb.Session(tmp_path / folder / "m", fuse=fuse), feed)
        assert_allclose(session(feed).hn, plain_ort(STEP, feed)[0], atol=5e-3)
        assert ("own operators: 1 LSTM" if fuse else "cuDNN's RNN call") in session.explain()


def test_recording_does_not_disturb_another_thread():
    session = zb.Session(STEP)
    with another_thread_at_work():
        for rows in range(1, 51):
            state, x = session.stateful({"hn": "h", "cn": "c"}), values(1, rows, 8)
            for _ in range(CALLS):
                state(torch.from_numpy(x).cuda())
    h = c = np.zeros((1, 50, 16), np.float32)
    for _ in range(CALLS):
        h, c = plain_ort(STEP, {"x": x, "h": h, "c": c})
    assert_allclose(state["h"].cpu(), h, atol=1e-4)
    assert session.stats()["recordings"] == 50
