"""Bad input is an error that names the tensor, and the session goes on working."""

import numpy as np
import pytest
import torch
from graphs import ADD_ONE, CALLS, SUM_AND_DIFFERENCE, model, unary

import zerobind as zb

ONE = np.float32([1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s(ONE), r"missing input 'b' \(float32\[N\]\)"),
        (lambda s: s(ONE, ONE, ONE), "at most 2 inputs, got 3"),
        (lambda s: s(ONE, ONE, a=ONE), "'a'.*twice"),
        (lambda s: s(ONE, c=ONE), "no input 'c'.*'a', 'b'"),
        (lambda s: s(ONE, np.float64([1])), "'b': expected float32, got float64"),
        (lambda s: s(ONE, ONE[None]), r"'b': expected shape \[N\], got \[1, 1\]"),
        (lambda s: s(ONE, "text"), "'b': expected an array.*got str"),
        (lambda s: s(ONE, np.array(["text"])), "'b'.*not supported"),
        (lambda s: s(ONE, [[1], [2, 3]]), "'b'.*inhomogeneous"),
        (lambda s: s(ONE, [1e300]), r"'b'.*cannot hold 1e\+300"),
        (lambda s: s(ONE, np.ones((1,) * 17, np.float32)), "'b': rank 17 is past the limit of 16"),
        (lambda s: s(ONE, torch.ones(1).to_sparse()), "input 'b'"),
        (lambda s: s(ONE, torch.ones(1, device="meta")), "input 'b'"),
        (lambda s: s(np.ones(2, np.float32), np.ones(3, np.float32)), r"'a' \[2\], 'b' \[3\]"),
        (lambda s: s(ONE, ONE, stream="default"), "stream: expected"),
        (lambda s: s(ONE, ONE, stream=7), "stream: expected"),
        (lambda s: s(ONE, ONE, out={"other": ONE}), "no output 'other'"),
        (lambda s: s.run(["other"], {"a": ONE, "b": ONE}), "no output 'other'"),
        (lambda s: s.run("sum", {"a": ONE, "b": ONE}), "list of names"),
        (lambda s: s.run(None, [ONE, ONE]), "expected a mapping"),
    ],
)
def test_a_bad_call_leaves_the_session_working(device, call, message):
    session = zb.Session(SUM_AND_DIFFERENCE, device)
    for _ in range(CALLS):
        with pytest.raises(zb.InputError, match=message):
            call(session)
        assert list(session([5], [1])) == [6, 4]
    assert session.stats()["calls"] == CALLS


@pytest.mark.parametrize(
    ("element", "given", "message"),
    [
        ("int64", "int32", "int64, got int32"),
        ("float16", "float32", "float16, got float32"),
        ("bfloat16", "float16", "bfloat16, got float16"),
    ],
)
def test_types_are_never_converted(xp, element, given, message):
    with pytest.raises(zb.InputError, match=f"input 'x': expected {message}"):
        zb.Session(unary("Identity", element), xp.device)(xp.array(np.ones(2, given)))


@pytest.mark.parametrize(
    ("element", "value"), [("int64", 1.5), ("uint8", 256), ("uint8", -1), ("bool", 2), ("float", 1j)]
)
def test_a_number_that_does_not_fit_is_refused(element, value):
    with pytest.raises(zb.InputError, match="input 'x': expected"):
        zb.Session(unary("Identity", element), "cpu")([value])


def test_a_gpu_array_is_refused_by_a_cpu_session(gpu_xp):
    session = zb.Session(ADD_ONE, "cpu")
    with pytest.raises(zb.InputError, match=r"'x'.*on cpu.*on cuda:0"):
        session(gpu_xp.array(ONE))
    assert session(ONE) == [2]


@pytest.mark.gpu
def test_a_mislabelled_address_is_refused():
    session, on_gpu = zb.Session(ADD_ONE), torch.ones(1, device="cuda")
    with pytest.raises(zb.InputError, match=r"'x'.*labelled cuda:0.*on cpu"):
        session(zb.Tensor.from_pointer(ONE.ctypes.data, (1,), "float32"))
    with pytest.raises(zb.InputError, match=r"'x'.*labelled cpu.*on cuda:0"):
        session(zb.Tensor.from_pointer(on_gpu.data_ptr(), (1,), "float32", device="cpu"))
    with pytest.raises(zb.InputError, match=r"'x'.*past the end of its allocation"):
        session(zb.Tensor.from_pointer(on_gpu.data_ptr(), (1 << 34,), "float32"))
    assert session(on_gpu).item() == 2


@pytest.mark.gpu
@pytest.mark.parametrize("framework", ["torch", "zerobind"])
def test_running_out_of_gpu_memory_leaves_the_session_working(framework):
    source = model("(float[1] x, int64[1] size) => (float[N] y) { y = Expand(x, size) }")
    session = zb.Session(source, output_type=framework)
    with pytest.raises(zb.OutOfMemoryError, match="cuda:0"):
        session([1], [1 << 38])
    assert zb.asarray(session([1], [2])).numpy().tolist() == [1, 1]


def test_the_error_classes():
    assert issubclass(zb.InputError, ValueError)
    assert issubclass(zb.OutOfMemoryError, MemoryError)
    assert all(
        issubclass(kind, zb.Error) for kind in (zb.InputError, zb.ModelError, zb.SetupError, zb.OutOfMemoryError)
    )
