"""Delayed producers and consumers, for each library and kind of stream.

Each race is also run with its fence removed, by passing a bare address, and must then be lost. CuPy queues the
work, on the library's stream, and the call goes on another.
"""

import contextlib
from dataclasses import dataclass

import jax
import numpy as np
import pytest
import torch
from frameworks import Cupy, Interface, LegacyDlpack, VersionedDlpack, numba_cuda
from graphs import ADD_ONE, CALLS, assert_replayed, warm_up

import zerobind as zb

pytestmark = pytest.mark.gpu
# Arrays this large fit in no gap of a pool, so one that is freed is soon handed out again.
xp, SIZE, DELAY = Cupy("cuda"), 16 << 20, 10


def at(address):
    """A CuPy array that orders nothing, and keeps nothing alive."""
    cuda = xp.cupy.cuda
    return xp.cupy.ndarray(SIZE, np.float32, cuda.MemoryPointer(cuda.UnownedMemory(address, 4 * SIZE, None), 0))


def bare(array):
    return zb.Tensor.from_pointer(array.data.ptr, array.shape, "float32")


def numba_view(x):
    return numba_cuda().from_cuda_array_interface(x.__cuda_array_interface__, x, sync=False)


def through_dlpack(protocol):
    return lambda tensor: xp.cupy.from_dlpack(protocol(tensor))


def by_interface(array):
    """As the protocol asks of a consumer: the streams are ordered both ways."""

    @contextlib.contextmanager
    def use():
        interface, ours = array.__cuda_array_interface__, xp.cupy.cuda.get_current_stream()
        ours.wait_event(xp.cupy.cuda.Stream.null.record())
        yield at(interface["data"][0])
        xp.cupy.cuda.Stream.null.wait_event(ours.record())

    return use()


def as_it_is(convert):
    return lambda y: contextlib.nullcontext(convert(y))


@dataclass(frozen=True)
class Library:
    # Its array over the memory of a CuPy array.
    wrap: object
    # A context with a CuPy array over one of its outputs.
    use: object
    # DLPack has no way to make a producer's later work wait.
    orders_later_work: bool = True


LIBRARIES = {
    "torch": Library(torch.from_dlpack, as_it_is(lambda y: at(y.data_ptr()))),
    "cupy": Library(lambda x: x, as_it_is(lambda y: y)),
    "numba": Library(numba_view, as_it_is(lambda y: at(y.__cuda_array_interface__["data"][0]))),
    "interface": Library(Interface, by_interface),
    "dlpack": Library(VersionedDlpack, as_it_is(through_dlpack(VersionedDlpack)), False),
    "legacy-dlpack": Library(LegacyDlpack, as_it_is(through_dlpack(LegacyDlpack)), False),
}


def make_stream(kind, blocking=False):
    streams = xp.cupy.cuda.Stream
    return {"default": streams.null, "per-thread": streams.ptds}.get(kind) or streams(non_blocking=not blocking)


@pytest.fixture(params=["default", "per-thread", "side"])
def kind(request):
    return request.param


@pytest.fixture(params=LIBRARIES)
def library(request, kind):
    """With its stream made current."""
    # Numba's own streams are blocking.
    stream = make_stream(kind, blocking=request.param == "numba")
    torch_stream = torch.cuda.ExternalStream(stream.ptr) if stream.ptr else None
    with stream, torch.cuda.stream(torch_stream):
        chosen = LIBRARIES[request.param]
        # torch's from_dlpack cannot name the per-thread stream.
        yield (
            Library(lambda x: torch.from_dlpack(x.__dlpack__(stream=-1)), chosen.use)
            if request.param == "torch"
            else chosen
        )
    torch.cuda.synchronize()
    xp.cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def prepare(replay):
    """A warm session, its input, and the stream that it is called on."""
    session, x, other = zb.Session(ADD_ONE, replay=replay), xp.cupy.zeros(SIZE, np.float32), make_stream("side")
    # Loading a kernel for the first time can wait for the whole GPU, which would hide a race.
    xp.delay(0)
    xp.fill(x + x, 1)
    warm_up(session, x, stream=other)
    torch.cuda.synchronize()
    return session, x, other


def settled(array):
    tensor = zb.asarray(array)
    torch.cuda.synchronize()
    return set(at(tensor.address)[:99].get())


def allocate_and_fill(session, x, stream):
    """The pool hands a block out again only once it has seen that it was freed."""
    outputs = []
    for _ in range(3):
        outputs += [session(bare(x), stream=stream) for _ in range(3)]
        stream.synchronize()
    return outputs


def assert_fence_decides(race):
    assert all(race(fenced=True) for _ in range(2))
    assert not all(race(fenced=False) for _ in range(6))


def test_a_delayed_producer(library, replay):
    session, x, other = prepare(replay)

    def race(fenced):
        xp.delay(DELAY)
        xp.fill(x, 7)
        y = session(library.wrap(x) if fenced else bare(x), stream=other)
        if library.orders_later_work:
            xp.fill(x, 0)
        result = settled(y)
        xp.fill(x, 0)
        torch.cuda.synchronize()
        return result == {8}

    assert_fence_decides(race)
    assert (session.stats()["replays"] > 0) == replay


def test_a_consumer_of_a_delayed_call(library, replay):
    session, x, other = prepare(replay)
    levels = iter(range(100, 200))

    def race(fenced):
        xp.fill(x, level := next(levels))
        torch.cuda.synchronize()
        with other:
            xp.delay(DELAY)
        y = session(library.wrap(x) if fenced else bare(x), stream=other)
        with library.use(y) if fenced else contextlib.nullcontext(at(y.address)) as view:
            read = view + view
        return settled(read) == {2 * level + 2}

    assert_fence_decides(race)


def test_an_input_that_is_dropped_before_a_delayed_call(library, replay):
    session, x, other = prepare(replay)

    def race(fenced):
        temporary = x + x
        torch.cuda.synchronize()
        with other:
            xp.delay(DELAY)
        y = session(library.wrap(temporary) if fenced else bare(temporary), stream=other)
        del temporary
        for reused in [xp.cupy.empty_like(x) for _ in range(3)]:
            xp.fill(reused, 50)
        return settled(y) == {1}

    assert_fence_decides(race)


def test_an_output_that_is_dropped_before_a_delayed_consumer(library, replay):
    session, x, other = prepare(replay)
    fifty = xp.cupy.full_like(x, 50)

    def race(fenced):
        y = session(library.wrap(x) if fenced else bare(x), stream=other)
        torch.cuda.synchronize()
        with library.use(y) if fenced else contextlib.nullcontext(at(y.address)) as view:
            xp.delay(10 * DELAY)
            read = view + view
        del y, view
        _reused = allocate_and_fill(session, fifty, other)
        return settled(read) == {2}

    assert_fence_decides(race)


@jax.jit
def slowly(x, ballast):
    """x, once a long chain of products has finished."""
    return x + jax.lax.fori_loop(0, 20, lambda _, m: m @ m, ballast, unroll=True)[0, 0]


@dataclass
class Unfenced(VersionedDlpack):
    """It makes the wrong stream wait."""

    stream: object = None

    def __dlpack__(self, **options):
        return self.array.__dlpack__(stream=self.stream.ptr)


@pytest.fixture
def slow():
    ballast = jax.numpy.zeros((8192, 8192))
    slowly(jax.numpy.zeros(SIZE), ballast).block_until_ready()
    return lambda x: slowly(x, ballast)


def test_jax_as_a_delayed_producer(kind, replay, slow):
    (session, _, other), stream, levels = prepare(replay), make_stream(kind), iter(range(100, 200))

    def race(fenced):
        x = slow(jax.numpy.full(SIZE, float(level := next(levels))))
        y = session(x if fenced else Unfenced(x, other), stream=stream)
        return settled(y) == {level + 1}

    assert_fence_decides(race)


def test_jax_as_the_consumer_of_a_delayed_call(kind, replay):
    (session, _, other), stream, levels = prepare(replay), make_stream(kind), iter(range(100, 200))
    (jax.numpy.zeros(SIZE) * 2).block_until_ready()

    def race(fenced):
        level = next(levels)
        source = jax.numpy.full(SIZE, float(level)).block_until_ready()
        with stream:
            # JAX's own calls below can take longer than DELAY on a busy machine.
            xp.delay(10 * DELAY)
        y = session(source if fenced else zb.asarray(source), stream=stream)
        del source
        _reused = [jax.numpy.full(SIZE, -1.0) for _ in range(4)]
        return settled((y if fenced else jax.dlpack.from_dlpack(Unfenced(y, other))) * 2) == {2 * level + 2}

    assert_fence_decides(race)


def test_an_output_that_jax_drops_before_its_delayed_work(kind, replay, slow):
    (session, x, other), stream = prepare(replay), make_stream(kind)
    source, fifty = jax.numpy.zeros(SIZE), xp.cupy.full_like(x, 50)

    def race(fenced):
        y = session(source, stream=stream) if fenced else session(bare(x), stream=other)
        torch.cuda.synchronize()
        read = slow(y if fenced else jax.dlpack.from_dlpack(bare(at(y.address))))
        del y
        _reused = allocate_and_fill(session, fifty, other)
        return settled(read) == {1}

    assert_fence_decides(race)


def test_calls_on_several_streams_overlap_and_share_their_weights():
    session, x, _ = prepare(replay=True)
    held, free = make_stream("side"), make_stream("side")
    for _ in range(2 * CALLS):
        for stream in held, free:
            with stream:
                xp.delay(5)
                session(x)
    torch.cuda.synchronize()
    with held:
        xp.delay(500)
        session(x)
    with free:
        assert set(session(x)[:99].get()) == {1}
    assert not held.done
    assert_replayed(session)
