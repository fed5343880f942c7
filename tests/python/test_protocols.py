"""Arrays that come through DLPack or the CUDA array interface, and the traps of each library."""

import gc
import weakref
from types import SimpleNamespace

import jax
import ml_dtypes
import numpy as np
import onnxruntime
import pytest
import torch
from frameworks import Cupy, Interface, LegacyDlpack, VersionedDlpack, numba_cuda
from graphs import ADD_ONE, CALLS, SUM_AND_DIFFERENCE, assert_replayed, model, unary, values
from numpy.testing import assert_array_equal

import zerobind as zb

gpu = pytest.mark.gpu
NOT = unary("Not", "bool")


@pytest.fixture
def to_jax(device):
    return lambda array: jax.device_put(array, jax.devices("cpu" if device == "cpu" else "gpu")[0])


def test_jax_in_and_jax_out(device, to_jax):
    session = zb.Session(ADD_ONE, device)
    outputs = [session(to_jax(values(3, seed=seed))) for seed in range(CALLS)]
    for seed, y in enumerate(outputs):
        assert y.device == to_jax(0).device
        assert_array_equal(y * 2, (values(3, seed=seed) + 1) * 2)
    assert_replayed(session)
    assert zb.Session(NOT, device)(to_jax(np.array([True, False]))).dtype == bool


def test_a_jax_array_is_never_written(device, to_jax):
    session, x = zb.Session(ADD_ONE, device), to_jax(np.float32([1]))
    state = session.stateful({"y": "x"}, {"x": x})
    for _ in range(CALLS):
        state()
    assert isinstance(state["x"], jax.Array)
    with pytest.raises(zb.InputError, match=r"'y'.*read-only"):
        session(x, out=x)
    assert (state["x"].tolist(), x.tolist()) == ([1 + CALLS], [1])


def test_jax_does_not_narrow_64_bits_silently(device, to_jax):
    session = zb.Session(unary("Identity", "int64"), device, output_type="jax")
    assert session(session([2**40])).tolist() == [2**40]
    with pytest.raises(zb.InputError, match=r"'x': expected int64, got int32.*enable_x64"):
        session(to_jax(np.int64([1])))


@pytest.mark.parametrize(
    ("element", "dtype"), [("bfloat16", ml_dtypes.bfloat16), ("float8e5m2", ml_dtypes.float8_e5m2)]
)
def test_narrow_floats_in_jax_and_numpy(device, to_jax, element, dtype):
    session, x = zb.Session(unary("Identity", element, opset=21), device), values(9).astype(dtype)
    for convert in [to_jax, np.asarray] + ([Cupy(device).array] if (device, element) == ("cuda", "bfloat16") else []):
        y = session(convert(x))
        assert y.dtype == dtype
        assert zb.asarray(y, "cpu").numpy().tobytes() == x.tobytes()
    with pytest.raises(zb.InputError, match=f"expected {x.dtype}, got float16"):
        session(x.astype(np.float16))


@pytest.mark.parametrize("protocol", [LegacyDlpack, VersionedDlpack])
def test_anything_with_dlpack(device, protocol):
    session, x = zb.Session(ADD_ONE, device), torch.arange(12.0, device=device).view(3, 4).T[1:]
    assert torch.equal(torch.from_dlpack(protocol(session(protocol(x)))), x + 1)
    session(protocol(x), out=protocol(x))
    assert x[0].tolist() == [2, 6, 10]


def test_a_capsule_is_released_once_and_cannot_be_used_twice():
    session, x = zb.Session(ADD_ONE, "cpu"), values(3)
    watched, capsule = weakref.ref(x), x.__dlpack__(max_version=(1, 0))
    same = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
    session(same)
    with pytest.raises(zb.InputError, match="unused DLPack capsule"):
        session(same)
    del x
    assert watched() is None


def test_a_read_only_export_is_no_buffer():
    frozen = np.broadcast_to(values(3), (3,))
    with pytest.raises(zb.InputError, match="read-only"):
        zb.Session(ADD_ONE, "cpu")(frozen, out=VersionedDlpack(frozen))


def test_torch_tensors_with_autograd(device):
    session, weight = zb.Session(ADD_ONE, device), torch.nn.Parameter(torch.ones(2, device=device))
    for x in weight, weight * 1:
        assert (session(x).tolist(), session(x).requires_grad) == ([2, 2], False)
        with pytest.raises(zb.InputError, match="requires grad"):
            session(x, out=x)
    with torch.inference_mode():
        assert session(session(weight)).tolist() == [3, 3]
    with pytest.raises(zb.InputError, match="input 'x'"):
        session(weight.detach().to_sparse())


def test_a_tensor_keeps_the_shape_that_it_was_taken_with(device):
    x = torch.arange(6.0, device=device).view(2, 3)
    tensor = zb.asarray(x, device)
    x.t_()
    assert tensor.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.bool_, np.uint8])
def test_an_ort_value_keeps_its_type(device, dtype):
    x = values(2, 3).astype(dtype)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(x, device)
    y = zb.Session(unary("Identity", value.data_type()[7:-1]), device)(value)
    assert y.device.startswith(device)
    assert_array_equal(y.numpy(), x, strict=True)


@gpu
def test_an_ort_value_is_finished_with_when_the_call_returns():
    session, xp = zb.Session(ADD_ONE), Cupy("cuda")
    value = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([0]), "cuda")
    for _ in range(CALLS):
        xp.delay(20)
        assert session(value, out=value) is value
        assert not xp.is_busy()
    assert value.numpy() == [CALLS]


@gpu
def test_numba_in_and_numba_out():
    cuda, session = numba_cuda(), zb.Session(ADD_ONE)
    x = cuda.to_device(values(4, 6))
    broadcast = type(x)((3, 6), (0, 4), x.dtype, gpu_data=x.gpu_data)
    for view, expected in (x, values(4, 6)), (x[1:, ::2], values(4, 6)[1:, ::2]), (broadcast, values(4, 6)[[0, 0, 0]]):
        for _ in range(CALLS):
            assert_array_equal(session(view).copy_to_host(), expected + 1)
    assert session(x, out=x) is x
    assert_array_equal(x.copy_to_host(), values(4, 6) + 1)
    assert zb.Session(NOT)(cuda.to_device(np.array([True]))).copy_to_host().tolist() == [False]
    assert session.stats()["host_copies"] == 0


@gpu
def test_anything_with_the_cuda_array_interface():
    xp, session = Cupy("cuda"), zb.Session(ADD_ONE)
    x = xp.array(values(4, 6))
    for view in x, x[::-1, ::-2], x[:0]:
        assert_array_equal(xp.cupy.asarray(session(Interface(view))).get(), view.get() + 1)
    assert torch.as_tensor(session(Interface(x)), device="cuda").tolist() == (x + 1).tolist()
    for change, message in [({"mask": x}, "masked"), ({"typestr": "<V4"}, "void"), ({"typestr": ">f4"}, ">f4")]:
        with pytest.raises(zb.InputError, match=message):
            session(Interface(x, **change))
    with pytest.raises(zb.InputError, match="read-only"):
        session(x, out=Interface(x, data=(x.data.ptr, True)))


def test_a_tensor_on_the_cpu_has_no_cuda_array_interface():
    assert not hasattr(zb.asarray([1], "cpu"), "__cuda_array_interface__")


@gpu
def test_managed_and_pinned_memory():
    cupy, session = Cupy("cuda").cupy, zb.Session(SUM_AND_DIFFERENCE, output_type="numpy")
    managed = cupy.ndarray(2, np.float32, cupy.cuda.malloc_managed(8))
    managed.fill(3)
    for a in [managed, VersionedDlpack(managed), Interface(managed)] * 2:
        assert session(a, torch.ones(2).pin_memory()).sum.tolist() == [4, 4]


@gpu
def test_every_framework_in_one_call():
    x = np.float32([1, 2])
    arrays = [jax.numpy.array(x), torch.tensor(x).cuda(), Cupy("cuda").array(x), numba_cuda().to_device(x), x]
    arrays += [onnxruntime.OrtValue.ortvalue_from_numpy(x, "cuda"), zb.asarray(x), [1, 2]]
    names = [f"x{i}" for i in range(len(arrays))]
    session = zb.Session(
        model(f"({', '.join(f'float[2] {n}' for n in names)}) => (float[2] y) {{ y = Sum({', '.join(names)}) }}")
    )
    for turn in range(4):
        mixed = arrays[turn:] + arrays[:turn]
        for _ in range(2):
            y = session(*mixed)
            assert isinstance(y, type(mixed[0]))
            assert zb.asarray(y).numpy().tolist() == [8, 16]
    gc.collect()
    assert_replayed(session)
