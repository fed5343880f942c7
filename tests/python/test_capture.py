"""Calls inside a CUDA graph that the caller captures."""

import gc

import numpy as np
import pytest
import torch
from frameworks import Cupy, Torch
from graphs import ADD_ONE, BRANCHES, CALLS, CHAIN, NON_ZERO, chain, model, values, warm_up

import zerobind as zb

pytestmark = pytest.mark.gpu
LAYERS = model(
    """(float[N, 4, 8, 8] x) => (float[N, 1000] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, k) f = Flatten(c) y = Gemm(f, w, b)
    }""",
    k=values(4, 4, 3, 3),
    w=values(256, 1000),
    b=values(1000),
)


def test_two_models_in_a_torch_graph():
    first, second, x = zb.Session(LAYERS), zb.Session(CHAIN), torch.zeros(3, 4, 8, 8, device="cuda")

    def work():
        return second(second(first(x * 2)[:, 1:]) / 1000) + 1

    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = work()
    for seed in range(CALLS):
        x.copy_(torch.from_numpy(values(*x.shape, seed=seed)))
        graph.replay()
        assert torch.equal(y, work())


@pytest.mark.parametrize("non_blocking", [True, False])
def test_a_cupy_capture(non_blocking):
    xp, session = Cupy("cuda"), zb.Session(CHAIN)
    x, y, stream = xp.array(values(99)), xp.array(values(99)), xp.cupy.cuda.Stream(non_blocking=non_blocking)
    dropped = warm_up(session, x, out=y)(zb.asarray(x))
    torch.cuda.synchronize()
    with stream:
        stream.begin_capture()
        del dropped
        session(x, out=y)
        graph = stream.end_capture()
        for level in range(CALLS):
            xp.fill(x, level)
            graph.launch()
            assert set(y.get()) == {chain(level)}


def test_a_graph_has_its_own_scratch_and_outlives_its_session():
    session, xs = zb.Session(CHAIN), [torch.full((1 << 24,), float(level), device="cuda") for level in range(3)]
    warm_up(session, xs[0])
    graphs, outputs = [torch.cuda.CUDAGraph() for _ in range(2)], []
    for graph, x in zip(graphs, xs[1:], strict=True):
        with torch.cuda.graph(graph):
            outputs.append(session(x))
    streams = [torch.cuda.Stream() for _ in graphs]
    for _ in range(20):
        for graph, stream in zip(graphs, streams, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
        direct = session(xs[0])
        torch.cuda.synchronize()
        assert [y.unique().tolist() for y in (direct, *outputs)] == [[chain(level)] for level in range(3)]

    session.trim()
    watcher = zb.Session(ADD_ONE)
    del session
    warm_up(zb.Session(CHAIN), xs[2])
    xs[1].fill_(5)
    graphs[0].replay()
    assert outputs[0].unique().tolist() == [chain(5)]
    watcher.trim()
    held = watcher.stats()["gpu_bytes"]
    del graphs, graph
    gc.collect()
    Torch("cuda").delay(50)
    torch.cuda.synchronize()
    watcher.trim()
    assert watcher.stats()["gpu_bytes"] < held - (128 << 20)


def test_frames_tensors_and_host_flags_in_a_graph():
    pixels, session = torch.zeros(4, 4, dtype=torch.uint8, device="cuda"), zb.Session(BRANCHES)
    frame, prepare = zb.Frame(pixels, "grey"), zb.Preprocess(2, 2, scale=1)
    session(True, prepare(frame).view(-1))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = session(True, zb.asarray(prepare(frame).view(-1)))
    pixels.fill_(9)
    graph.replay()
    assert set(y.numpy()) == {-9}


def test_what_cannot_be_captured_is_refused_and_spoils_nothing():
    session, selector, x = zb.Session(ADD_ONE), zb.Session(NON_ZERO), torch.ones(1, device="cuda")
    state = warm_up(session, x).stateful({"y": "x"}, {"x": x})
    selector(x)
    refused = {
        "has not seen these shapes": lambda: session(x.repeat(2)),
        "depends on values": lambda: selector(x),
        "between the host and the GPU": lambda: session(torch.ones(1)),
        "would not move its state on": state,
        "another is not": lambda: session(x, stream=0),
    }
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for reason, call in refused.items():
            with pytest.raises(zb.Error, match=f"cannot be captured.*{reason}"):
                call()
        y = session(x * 2)
    graph.replay()
    assert (y.item(), session(x).item(), state.length) == (3, 2, 0)
    assert np.array_equal(selector(np.float32([0, 1])), [[1]])
