"""A call is ordered like a native operation, and its memory lives long enough."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from frameworks import Cupy, Torch
from graphs import ADD_ONE, CALLS, CHAIN, chain, model, values, warm_up
from numpy.testing import assert_array_equal

import zerobind as zb


def zeros(xp, size=4096):
    x = xp.array(np.zeros(size, np.float32))
    # Loading a kernel for the first time can wait for the whole GPU, which would hide a race.
    xp.delay(0)
    xp.fill(x, 0)
    xp.fill(x + x, 1)
    torch.cuda.synchronize()
    return x


def test_a_call_waits_for_a_delayed_producer(gpu_xp, replay):
    session, x = zb.Session(ADD_ONE, replay=replay), zeros(gpu_xp)
    for stream in gpu_xp.default_stream(), gpu_xp.new_stream(), gpu_xp.new_stream():
        with gpu_xp.on(stream):
            outputs = []
            for value in range(1, 71):
                gpu_xp.delay(2)
                gpu_xp.fill(x, value)
                outputs.append(session(x))
            assert [set(gpu_xp.host(y)) for y in outputs] == [{value + 1} for value in range(1, 71)]


@pytest.mark.parametrize("as_handle", [False, True])
def test_an_explicit_stream_is_ordered_with_the_current_one(gpu_xp, replay, as_handle):
    session, x, stream = zb.Session(ADD_ONE, replay=replay), zeros(gpu_xp), gpu_xp.new_stream()
    for value in range(1, 2 * CALLS):
        with gpu_xp.on(stream):
            gpu_xp.delay(4 * (value % 2))
        gpu_xp.delay(2)
        gpu_xp.fill(x, value)
        y = session(x, stream=stream.__cuda_stream__()[1] if as_handle else stream)
        gpu_xp.fill(x, -5)
        assert set(gpu_xp.host(y + y)) == {2 * value + 2}


def test_stream_zero_is_the_default_stream(gpu_xp):
    session, x = zb.Session(ADD_ONE), zeros(gpu_xp)
    for value in range(1, CALLS + 1):
        gpu_xp.delay(5)
        gpu_xp.fill(x, value)
        with gpu_xp.on(gpu_xp.new_stream()):
            assert set(gpu_xp.host(session(x, stream=0))) == {value + 1}


def test_a_replayed_call_does_not_wait(gpu_xp):
    x = zeros(gpu_xp)
    for stream in gpu_xp.default_stream(), gpu_xp.new_stream():
        with gpu_xp.on(stream):
            session = warm_up(zb.Session(ADD_ONE), x)
            gpu_xp.delay(400)
            gpu_xp.fill(x, 7)
            y = session(x)
            assert gpu_xp.is_busy()
            assert set(gpu_xp.host(y)) == {8}


def test_inputs_may_be_dropped_at_once(gpu_xp, replay):
    names = [f"x{i}" for i in range(7)]
    source = model(
        f"({', '.join(f'float[N] {name}' for name in names)}) => (float[N] y) {{ y = Sum({', '.join(names)}) }}"
    )
    session, x, stream = zb.Session(source, replay=replay), zeros(gpu_xp), gpu_xp.new_stream()
    for chosen in [None, stream] * CALLS:
        with gpu_xp.on(chosen or gpu_xp.default_stream()):
            gpu_xp.delay(10)
        y = session(*(x + i for i in range(7)), stream=chosen)
        _reused = [x + 100 for _ in range(7)]
        assert set(gpu_xp.host(y)) == {21}


def test_a_host_input_may_be_overwritten_at_once(gpu_xp, replay):
    session = zb.Session(ADD_ONE, replay=replay, output_type=type(gpu_xp).__name__.lower())
    x = np.zeros(300_000, np.float32)
    warm_up(session, x)
    gpu_xp.delay(100)
    outputs = []
    for value in range(40):
        x[:] = value
        outputs.append(session(x))
    assert [set(np.unique(gpu_xp.host(y))) for y in outputs] == [{value + 1} for value in range(40)]


@pytest.mark.gpu
def test_frameworks_on_different_streams_in_one_call(replay):
    source = model("(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }")
    session, first, second = zb.Session(source, replay=replay), Torch("cuda"), Cupy("cuda")
    a, b = zeros(first), zeros(second)
    with first.on(first.new_stream()), second.on(second.new_stream()):
        for value in range(1, CALLS + 1):
            second.delay(5)
            second.fill(b, value)
            y = session(a, b)
            second.fill(b, -1)
            assert set(first.host(y)) == {value}


def test_a_raw_pointer_is_ordered_with_its_stream(gpu_xp, replay):
    session, x, stream = zb.Session(ADD_ONE, replay=replay), zeros(gpu_xp), gpu_xp.new_stream()
    tensor = zb.Tensor.from_pointer(zb.asarray(x).address, x.shape, "float32", owner=x, stream=stream)
    for value in range(1, CALLS + 1):
        with gpu_xp.on(stream):
            gpu_xp.delay(5)
            gpu_xp.fill(x, value)
        assert set(session(tensor, stream=gpu_xp.new_stream()).numpy()) == {value + 1}


@pytest.mark.gpu
def test_a_tensors_memory_is_kept_for_a_delayed_consumer():
    xp, session = Torch("cuda"), zb.Session(ADD_ONE, output_type="zerobind")
    x, consumer = zeros(xp), torch.cuda.Stream()
    for _ in range(CALLS):
        y = session(x)
        with torch.cuda.stream(consumer):
            view = torch.from_dlpack(y)
            xp.delay(20)
            read = view + view
        del y, view
        _reused = [session(x + 5) for _ in range(4)]
        consumer.synchronize()
        assert set(xp.host(read)) == {2}


def test_an_output_outlives_its_session(xp):
    session = zb.Session(ADD_ONE, xp.device)
    outputs = [session(xp.array(values(99, seed=seed))) for seed in range(CALLS)]
    tensor = session(zb.asarray(values(99), xp.device))
    del session
    gc.collect()
    warm_up(zb.Session(CHAIN, xp.device), xp.array(values(99)))
    assert_array_equal(tensor.numpy(), values(99) + 1)
    for seed, y in enumerate(outputs):
        assert_array_equal(xp.host(y), values(99, seed=seed) + 1)


def test_a_session_may_be_dropped_with_calls_queued(gpu_xp, replay):
    x = zeros(gpu_xp)
    session = warm_up(zb.Session(ADD_ONE, replay=replay), x)
    gpu_xp.delay(50)
    y = session(x)
    del session
    assert set(gpu_xp.host(y)) == {1}


def test_streams_that_are_destroyed_between_calls(gpu_xp, replay):
    session, outputs = zb.Session(CHAIN, replay=replay), []
    inputs = [gpu_xp.array(np.full(1 << 20, value, np.float32)) for value in range(40)]
    torch.cuda.synchronize()
    for x in inputs:
        with gpu_xp.on(gpu_xp.new_stream()):
            gpu_xp.delay(1)
            outputs.append(session(x))
    torch.cuda.synchronize()
    assert [set(np.unique(gpu_xp.host(y))) for y in outputs] == [{chain(value)} for value in range(40)]


@pytest.mark.parametrize("own_shapes", [True, False])
def test_eight_threads_share_a_session(device, replay, own_shapes):
    session = zb.Session(CHAIN, device, replay=replay)

    def work(thread):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            wrong = torch.zeros((), dtype=torch.int64, device=device)
            for call in range(1000):
                x = torch.full((5000 + thread * own_shapes,), float(thread * 10 + call % 10), device=device)
                wrong += (session(x) != chain(x)).sum()
            return wrong.item()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [0] * 8
    assert session.stats()["calls"] == 8000


@pytest.mark.gpu(count=2)
def test_a_session_on_the_second_gpu():
    session = zb.Session(ADD_ONE, "cuda:1")
    for _ in range(CALLS):
        y = session(torch.ones(1, device="cuda:1"))
        assert (y.item(), y.device.index, torch.cuda.current_device()) == (2, 1, 0)
    with pytest.raises(zb.InputError, match=r"cuda:1.*cuda:0"):
        session(torch.ones(1, device="cuda:0"))
