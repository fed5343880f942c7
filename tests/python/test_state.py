"""Outputs that become the next inputs, for any model."""

import copy
import gc

import numpy as np
import pytest
import torch
from graphs import CALLS, assert_replayed, growth, model, values
from numpy.testing import assert_array_equal

import zerobind as zb

COUNTER = model("(float[2] s) => (float[2] next) <float one = {1}> { next = Add(s, one) }")
SUMS = model("""(float[B, 3] x, float[2, B, 3] s, float[1] gain) => (float[B, 3] y, float[2, B, 3] next)
    <int64[1] first = {0}> { scaled = Mul(x, gain) next = Add(s, scaled) y = ReduceSum<keepdims = 0>(next, first) }""")
HISTORY = model("""(float[B, 1] x, float[B, T] seen) => (float[B, U] longer, float[B, 1] total)
    <int64[1] time = {1}> { longer = Concat<axis = 1>(seen, x) total = ReduceSum(longer, time) }""")


def sums(device, xp=None, **options):
    initial = {"gain": [1]} | ({"s": xp.array(np.zeros((2, 4, 3), np.float32))} if xp else {})
    return zb.Session(SUMS, device).stateful({"next": "s"}, initial, **options)


def test_each_step_counts_once_through_recording_and_replay(device):
    session = zb.Session(COUNTER, device)
    state = session.stateful({"next": "s"})
    for step in range(1, 21):
        assert len(state()) == 0
        assert (state["s"].numpy().tolist(), state.length) == ([step, step], step)
        if step == 10:
            session.trim()
    assert session.stats()["recordings"] == (2 if device == "cuda" else 0)


def test_state_starts_as_zeros_with_the_inputs_batch(xp):
    state, total = sums(xp.device), np.zeros((4, 3), np.float32)
    outputs = [state(xp.array(values(4, 3, seed=seed))) for seed in range(8)]
    for seed, output in enumerate(outputs):
        total += values(4, 3, seed=seed)
        assert list(output.keys()) == ["y"]
        assert_array_equal(xp.host(output.y), 2 * total)
    assert_array_equal(xp.host(state["s"]), [total, total])
    assert sorted(state) == ["gain", "s"]


def test_state_that_grows(xp):
    state = zb.Session(HISTORY, xp.device).stateful(
        {"longer": "seen"}, {"seen": xp.array(np.zeros((2, 0), np.float32))}
    )
    totals = [xp.host(state([[i], [-i]]).total).ravel().tolist() for i in range(5)]
    assert totals == [[0, 0], [1, -1], [3, -3], [6, -6], [10, -10]]
    state.select_rows([1])
    assert xp.host(state["seen"]).tolist() == [[0, -1, -2, -3, -4]]


def test_values_are_copied_in_and_out(xp):
    initial = xp.array(np.float32([1, 2]))
    state = zb.Session(COUNTER, xp.device).stateful({"next": "s"}, {"next": initial}, returns=["next"])
    initial[...] = 50
    snapshot, returned = state["s"], state().next
    assert xp.host(snapshot).tolist() == [1, 2]
    snapshot[...] = returned[...] = 60
    assert xp.host(state().next).tolist() == [3, 4]
    state["s"] = initial
    initial[...] = 70
    assert xp.host(state().next).tolist() == [51, 51]
    state.reset()
    assert (xp.host(state["next"]).tolist(), state.length) == ([1, 2], 0)


def test_a_jax_array_as_the_initial_value_is_never_modified(device):
    import jax

    initial = jax.device_put(np.float32([1, 2]), jax.devices(device)[0])
    state = zb.Session(COUNTER, device).stateful({"next": "s"}, {"s": initial})
    for _ in range(6):
        state()
    assert isinstance(state["s"], jax.Array)
    assert (state["s"].tolist(), initial.tolist()) == ([7, 8], [1, 2])


def test_a_given_input_stands_in_for_one_step(device):
    state = sums(device)
    ones = np.ones((1, 3), np.float32)
    assert state(ones, gain=[10]).y[0, 0] == 20
    assert state(ones).y[0, 0] == 22
    assert state(ones, s=np.zeros((2, 1, 3), np.float32)).y[0, 0] == 2
    assert state(ones).y[0, 0] == 4


def test_states_and_clones_do_not_mix(device):
    session = zb.Session(COUNTER, device)
    states = [session.stateful({"next": "s"}, {"s": [100 * i, 0]}, output_type="numpy") for i in range(3)]
    for _ in range(5):
        for state in states:
            state()
    states += [states[0].clone(), copy.deepcopy(states[1])]
    del session
    gc.collect()
    for extra, state in enumerate(states):
        for _ in range(extra):
            state()
    assert [state["s"][0] for state in states] == [5, 106, 207, 8, 109]


def test_out_and_stream(xp):
    state, x, buffer = sums(xp.device), xp.array(np.ones((4, 3), np.float32)), xp.array(np.zeros((4, 3), np.float32))
    for step in range(1, 7):
        assert state(x, out=buffer, stream=0).y is buffer
        assert (xp.host(buffer) == 2 * step).all()


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8])
def test_select_rows(xp, dtype):
    state, x = sums(xp.device), values(4, 3)
    state(xp.array(x))
    state.select_rows(xp.array(np.array([3, 3, 0, 1, 3], dtype)))
    state.select_rows(xp.array([True, False, True, True, False]))
    state.select_rows([2, 0, 1])
    assert_array_equal(xp.host(state(xp.array(np.zeros((3, 3), np.float32))).y), 2 * x[[1, 3, 0]])
    state.select_rows([])
    assert tuple(state["s"].shape) == (2, 0, 3)


def test_the_batch_axis_is_never_guessed(device):
    session = zb.Session(model("(float[A, B] s, float[C] k) => (float[A, B] next) { next = Mul(s, k) }"), device)
    initial = {"s": values(4, 4), "k": [1]}
    with pytest.raises(zb.InputError, match=r"which axis of 's' \[A, B\] counts rows"):
        session.stateful({"next": "s"}, initial).select_rows([0])
    state = session.stateful({"next": "s"}, initial, batch_axis={"s": -1, "k": None})
    state.select_rows([3, 1])
    state.select_rows([2], batch_axis={"s": 0, "k": None})
    assert_array_equal(state["s"], values(4, 4)[[2]][:, [3, 1]])
    with pytest.raises(zb.InputError, match=r"'k' has shape \[1\], with no axis 1"):
        state.select_rows([0], batch_axis=1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda state, xp: state(), "missing input 'x'"),
        (lambda state, xp: state(xp.array(values(3, 3))), "the model failed"),
        (lambda state, xp: state(xp.array(np.ones((4, 3)))), "expected float32, got float64"),
        (lambda state, xp: state(values(4, 3), values(4, 3)), "at most 1 inputs"),
        (lambda state, xp: state(values(4, 3), out=xp.array(values(5, 3))), "expected a buffer of shape"),
        (lambda state, xp: state.select_rows(xp.array([0, 4])), "expected 0 to 3, got 4"),
        (lambda state, xp: state.select_rows(xp.array(np.int8([-1]))), "expected 0 to 3, got -1"),
        (lambda state, xp: state.select_rows([0.5]), "expected a list of integers"),
        (lambda state, xp: state.select_rows([True]), "or 4 booleans"),
        (lambda state, xp: state.select_rows(None), "rows"),
        (lambda state, xp: state.__setitem__("s", values(3)), r"expected shape \[2, B, 3\]"),
        (lambda state, xp: state["z"], "no input 'z'"),
        (lambda state, xp: state["x"], "holds no value for 'x'"),
    ],
)
def test_a_failure_leaves_the_state_as_it_was(xp, mistake, words):
    state, ones = sums(xp.device, xp), xp.array(np.ones((4, 3), np.float32))
    for _ in range(4):
        state(ones)
    with pytest.raises(zb.InputError, match=words):
        mistake(state, xp)
    assert (xp.host(state(ones).y) == 10).all()
    assert state.length == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "candidates are: 'y' -> 'x'; 'next' -> 's'"),
        ({"pairs": {"s": "next"}}, "no output 's'; it has 'y', 'next'"),
        ({"pairs": {"y": "s", "next": "s"}}, "more than one output leads to input 's'"),
        ({"pairs": ["next"]}, "pairs: expected a mapping"),
        ({"pairs": {"next": "s"}, "initial": {"gian": [1]}}, "no input 'gian'"),
        ({"pairs": {"next": "s"}, "initial": {"gain": np.ones(1)}}, "expected float32, got float64"),
        ({"pairs": {"next": "s"}, "initial": {"s": values(2, 1, 3), "next": values(2, 1, 3)}}, "given twice"),
        ({"pairs": {"next": "s"}, "returns": "next"}, "returns: expected names"),
        ({"pairs": {"next": "s"}, "batch_axis": "s"}, "batch_axis"),
    ],
)
def test_a_bad_declaration_is_refused(arguments, words):
    with pytest.raises(zb.InputError, match=words):
        zb.Session(SUMS, "cpu").stateful(**arguments)


def test_a_shape_that_cannot_be_worked_out_needs_an_initial_value():
    with pytest.raises(zb.InputError, match=r"'seen': its shape, \[B, T\], does not follow"):
        zb.Session(HISTORY, "cpu").stateful({"longer": "seen"})([[1]])


def test_a_state_keeps_its_framework_when_inputs_come_from_numpy(gpu_xp):
    state = sums("cuda", gpu_xp)
    assert (gpu_xp.host(state(np.ones((4, 3), np.float32)).y) == 2).all()


def test_steps_follow_each_other_across_streams(gpu_xp, replay):
    session = zb.Session(SUMS, replay=replay)
    state, streams = session.stateful({"next": "s"}, {"gain": [1]}), [gpu_xp.new_stream() for _ in range(2)]
    for step in range(20):
        with gpu_xp.on(streams[step % 2]):
            gpu_xp.delay(2 * (step % 2))
            state(gpu_xp.array(np.full((4, 3), step, np.float32)))
            state.select_rows([1, 2, 3, 0])
    assert (gpu_xp.host(state["s"]) == sum(range(20))).all()


@pytest.mark.gpu
@pytest.mark.parametrize("stream", [torch.cuda.default_stream, torch.cuda.Stream], ids=["default", "side"])
def test_steady_steps_copy_nothing_and_memory_is_flat(stream):
    session, x = zb.Session(SUMS), torch.ones(4096, 3, device="cuda")
    state = session.stateful({"next": "s"}, {"gain": [1]})
    torch.cuda.synchronize()

    def steps():
        for _ in range(5000):
            state(x)

    with torch.cuda.stream(stream()):
        steps()
        moved = growth(session, steps)
        assert state["s"].unique().item() == 10000
    assert [moved[key] for key in ("replays", "host_copies", "host_waits", "device_copies", "gpu_bytes")] == [
        5000,
        0,
        0,
        0,
        0,
    ]
    assert_replayed(session)


def test_large_and_small_values_are_carried_side_by_side(xp):
    source = model(
        "(float[1] x, float[N] large, float[1] small) => (float[N] more, float[N] y, float[1] less)"
        "{ more = Add(large, x) y = Neg(more) less = Sub(small, x) }"
    )
    start = {"large": xp.array(np.zeros(1 << 16, np.float32))}
    state = zb.Session(source, xp.device).stateful({"more": "large", "less": "small"}, start)
    clones = []
    for step in range(1, CALLS + 1):
        assert (xp.host(state([1]).y) == -step).all()
        clones.append(state.clone())
    for step, clone in enumerate(clones, 1):
        assert (np.unique(xp.host(clone["large"])).tolist(), xp.host(clone["small"]).tolist()) == ([step], [-step])
