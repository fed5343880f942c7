"""zb.Tensor and zb.asarray."""

import gc
import weakref

import numpy as np
import pytest
import torch
from frameworks import Torch
from graphs import ADD_ONE, CALLS, values, warm_up
from numpy.testing import assert_array_equal

import zerobind as zb


def test_asarray_takes_any_layout_to_any_device(xp, device):
    x = xp.permute(xp.array(values(3, 4))[:, 1:], (1, 0))
    tensor = zb.asarray(x, device)
    assert (tensor.shape, tensor.dtype, tensor.device.split(":")[0]) == ((3, 3), "float32", device)
    assert_array_equal(tensor.numpy(), values(3, 4)[:, 1:].T)
    assert_array_equal(torch.from_dlpack(tensor).cpu(), values(3, 4)[:, 1:].T)


def test_asarray_shares_unless_told_to_copy(device):
    x = torch.zeros(3, device=device)
    shared, copied = zb.asarray(x, device), zb.asarray(x, device, copy=True)
    x += 1
    assert (shared.address, shared.numpy().sum(), copied.numpy().sum()) == (x.data_ptr(), 3, 0)
    assert zb.asarray(shared, device) is shared


def test_asarray_of_a_list(device):
    assert_array_equal(zb.asarray([[1, 2]], device).numpy(), np.int64([[1, 2]]), strict=True)


def test_copy_false_refuses_to_move_an_array():
    with pytest.raises(zb.InputError, match="on cpu and device is cuda:0"):
        zb.asarray(values(2), copy=False)


@pytest.mark.parametrize("dtype", ["float32", np.float32, np.dtype("f4"), torch.float32])
def test_from_pointer_with_strides(device, dtype):
    memory = torch.arange(12.0, device=device)
    tensor = zb.Tensor.from_pointer(memory.data_ptr(), (2, 3), dtype, strides=(6, 2), device=device, owner=memory)
    assert zb.Session(ADD_ONE, device)(tensor).numpy().tolist() == [[1, 3, 5], [7, 9, 11]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, (2,), "float32"), "address is null"),
        ((4096, (-1,), "float32"), "negative"),
        ((4096, (1 << 40, 1 << 40), "float32"), "overflows"),
        ((4096, (4,), "float32", (1 << 62,)), "overflows"),
        ((4096, (2, 2), "float32", (1,)), "strides: expected 2"),
        ((4096, (1,) * 17, "float32"), "limit of 16"),
        ((4096, (2,), "int4"), "int4 is not supported"),
    ],
)
def test_from_pointer_refuses_a_bad_description(arguments, message):
    with pytest.raises(zb.InputError, match=message):
        zb.Tensor.from_pointer(*arguments, device="cpu")


def test_the_owner_lives_as_long_as_any_view():
    memory = values(3)
    alive = weakref.ref(memory)
    view = np.from_dlpack(zb.Tensor.from_pointer(memory.ctypes.data, (3,), "float32", device="cpu", owner=memory))
    del memory
    gc.collect()
    assert_array_equal(view, values(3))
    del view
    assert alive() is None


def test_exports_keep_the_read_only_flag_and_have_no_negative_strides():
    x = values(4)
    x.flags.writeable = False
    assert not np.from_dlpack(zb.asarray(x, "cpu")).flags.writeable
    assert torch.from_dlpack(zb.asarray(x[::-1], "cpu")).tolist() == x[::-1].tolist()
    with pytest.raises(BufferError):
        zb.asarray(x[::-1], "cpu").__dlpack__(copy=False)


def test_an_empty_output_converts_to_every_framework(device):
    import jax.dlpack

    empty = zb.Session(ADD_ONE, device, output_type="zerobind")(values(2, 0))
    converters = [torch.from_dlpack, jax.dlpack.from_dlpack, zb.Tensor.numpy]
    converters.append(np.from_dlpack if device == "cpu" else pytest.importorskip("cupy").from_dlpack)
    assert [tuple(convert(empty).shape) for convert in converters] == [(2, 0)] * 4


@pytest.mark.gpu
def test_host_data_from_a_gpu_output_is_a_finished_copy():
    session, x, stream = zb.Session(ADD_ONE, output_type="zerobind"), torch.ones(9, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    for _ in range(CALLS):
        with torch.cuda.stream(stream):
            Torch("cuda").delay(5)
            x += 1
            y = session(x)
        assert_array_equal(y.numpy(), x.cpu() + 1)
    assert_array_equal(np.from_dlpack(y, device="cpu"), y.numpy())
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(y)


@pytest.mark.gpu
def test_a_tensor_says_when_it_has_been_read():
    memory = torch.ones(4, device="cuda")
    session, alive = warm_up(zb.Session(ADD_ONE), memory), weakref.ref(memory)
    tensor = zb.Tensor.from_pointer(memory.data_ptr(), (4,), "float32", owner=memory)
    assert tensor.is_read
    Torch("cuda").delay(300)
    session(tensor)
    assert not tensor.is_read
    tensor.wait_until_read()
    assert tensor.is_read
    Torch("cuda").delay(300)
    y = session(tensor)
    del tensor, memory
    assert alive() is not None
    assert y.numpy().tolist() == [2] * 4
    session.trim()
    assert alive() is None
