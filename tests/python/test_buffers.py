"""out="""

import numpy as np
import pytest
import torch
from graphs import ADD_ONE, CALLS, NON_ZERO, SUM_AND_DIFFERENCE, assert_replayed, model, values
from numpy.testing import assert_array_equal

import zerobind as zb


def zeros(xp, *shape, dtype=np.float32):
    return xp.array(np.zeros(shape, dtype))


def test_a_buffer_of_the_outputs_shape_is_returned(xp):
    session = zb.Session(ADD_ONE, xp.device)
    for seed in range(CALLS):
        for buffer in zeros(xp, 3, 4), zeros(xp, 4, 3).T, zeros(xp, 3, 9)[:, 1::2]:
            assert session(xp.array(values(3, 4, seed=seed)), out=buffer) is buffer
            assert_array_equal(xp.host(buffer), values(3, 4, seed=seed) + 1)


def test_a_flat_buffer_gives_a_view_of_the_part_written(xp):
    session = zb.Session(ADD_ONE, xp.device)
    for step in [1] * CALLS + [2]:
        memory = zeros(xp, 40)
        y = session(xp.array(values(3, 4)), out=memory[::step])
        assert_array_equal(xp.host(y), values(3, 4) + 1)
        y[...] = 7
        assert xp.host(memory)[::step].tolist() == [7] * 12 + [0] * (40 // step - 12)


def test_a_flat_buffer_for_a_shape_that_depends_on_values(xp):
    session, buffer = zb.Session(NON_ZERO, xp.device), zeros(xp, 3, dtype=np.int64)
    assert xp.host(session(xp.array(np.float32([0, 1, 0, 1])), out=buffer)).tolist() == [[1, 3]]
    with pytest.raises(zb.InputError, match=r"'y'.*room for 4 elements, got \[3\]"):
        session(xp.array(np.float32([1, 1, 1, 1])), out=buffer)
    assert xp.host(buffer).tolist() == [1, 3, 0]


def test_a_flat_tensor_as_a_buffer(device):
    buffer = zb.asarray(np.zeros(9, np.float32), device, copy=True)
    y = zb.Session(ADD_ONE, device)([[1, 2], [3, 4]], out=buffer)
    assert (y.address, y.numpy().tolist()) == (buffer.address, [[2, 3], [4, 5]])


def test_buffers_for_some_outputs(xp):
    session, buffer = zb.Session(SUM_AND_DIFFERENCE, xp.device), zeros(xp, 1)
    for i in range(CALLS):
        result = session(xp.array(np.float32([i])), [1], out={"gap": buffer})
        assert result.gap is buffer
        assert [xp.host(output).item() for output in result] == [i + 1, i - 1]


def test_a_buffer_may_be_an_input(xp):
    source = model("(float[N] x) => (float[N] y, float[N] z, float[N] x) { y = Neg(x) z = Add(x, y) }")
    session = zb.Session(source, xp.device)
    for seed in range(CALLS):
        x = xp.array(values(5000, seed=seed))
        result = session(x, out={"y": x})
        assert_array_equal(xp.host(x), -values(5000, seed=seed))
        assert_array_equal(xp.host(result.x), values(5000, seed=seed))
        assert not xp.host(result.z).any()
    assert_replayed(session)


def test_a_buffer_may_overlap_part_of_an_input(xp):
    session = zb.Session(ADD_ONE, xp.device)
    for _ in range(CALLS):
        memory = xp.array(values(1 << 20))
        session(memory[:-64], out=memory[64:])
        assert_array_equal(xp.host(memory)[64:], values(1 << 20)[:-64] + 1)


def test_outputs_may_interleave_but_not_overlap(xp):
    session, memory = zb.Session(SUM_AND_DIFFERENCE, xp.device), zeros(xp, 2, 2)
    session([5, 7], [1, 2], out={"sum": memory[:, 0], "gap": memory[:, 1]})
    assert xp.host(memory).tolist() == [[6, 4], [9, 5]]
    with pytest.raises(zb.InputError, match=r"'gap'.*overlaps.*'sum'"):
        session([5, 7], [1, 2], out={"sum": memory[:, 0], "gap": memory[1]})


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (np.zeros((2, 2), np.float32), r"shape \[4\].*got \[2, 2\]"),
        (np.zeros(4, np.float64), "expected float32, got float64"),
        (np.frombuffer(bytes(16), np.float32), "read-only"),
        (np.zeros(4, ">f4"), "writable"),
        (torch.zeros(1).expand(4), "an address for each element"),
        (torch.zeros(4, requires_grad=True), "requires grad"),
        ([0, 0, 0, 0], "expected an array to write to, got list"),
    ],
)
def test_a_wrong_buffer_is_refused(device, buffer, message):
    session = zb.Session(ADD_ONE, device)
    for _ in range(CALLS):
        with pytest.raises(zb.InputError, match=f"output 'y'.*{message}"):
            session([1, 2, 3, 4], out=buffer)
        assert session([1, 2, 3, 4]).tolist() == [2, 3, 4, 5]


def test_one_buffer_for_several_outputs_is_refused():
    with pytest.raises(zb.InputError, match=r"\{name: buffer\}"):
        zb.Session(SUM_AND_DIFFERENCE, "cpu")([1], [2], out=np.zeros(2, np.float32))


def test_one_overlap_is_found_among_many_buffers(xp):
    names = [f"y{i}" for i in range(200)]
    nodes = " ".join(f"{name} = Neg(x)" for name in names)
    session = zb.Session(
        model(f"(float[N] x) => ({', '.join(f'float[N] {y}' for y in names)}) {{ {nodes} }}"), xp.device
    )
    memory = zeros(xp, len(names), 64)
    out = {name: memory[row] for name, row in zip(names, np.random.default_rng(0).permutation(200), strict=True)}
    for _ in range(CALLS):
        memory[...] = 1
        session(memory[77], out=out)
        assert (xp.host(memory) == -1).all()
    with pytest.raises(zb.InputError, match=r"'y199'.*overlaps.*'y31'"):
        session(memory[77], out=out | {"y199": out["y31"]})
