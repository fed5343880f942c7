"""Replay is automatic, gives the ordinary run's results, and stays within bounds."""

import numpy as np
import pytest
import torch
from frameworks import Torch
from graphs import (
    ADD_ONE,
    BRANCHES,
    CALLS,
    CHAIN,
    NON_ZERO,
    assert_replayed,
    chain,
    growth,
    model,
    plain_ort,
    unary,
    values,
    warm_up,
)
from numpy.testing import assert_allclose, assert_array_equal
from threads import another_thread_at_work

import zerobind as zb
from benchmarks.trace import trace

gpu = pytest.mark.gpu

CONVOLUTIONS = model(
    """(float[N, 8, H, W] x) => (float[N, 16, H, W] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first, bias) b = Relu(a) y = Conv(b, second)
    }""",
    first=values(16, 8, 3, 3),
    bias=values(16),
    second=values(16, 16, 1, 1),
)
LAYER = model("(float[N, 1536] x) => (float[N, 384] y) { y = Gemm(x, w, b) }", w=values(1536, 384), b=values(384))


def cuda(*shape, seed=0):
    return torch.from_numpy(values(*shape, seed=seed)).cuda()


def assert_replay_is_invisible(source, inputs, **options):
    replayed, ordinary = zb.Session(source, **options), zb.Session(source, replay=False, **options)
    outputs = [replayed(x) for x in inputs]
    assert all(torch.equal(y, ordinary(x)) for x, y in zip(inputs, outputs, strict=True))
    assert_replayed(replayed)
    assert ordinary.stats()["recordings"] == 0
    return replayed


def test_fresh_inputs_and_outputs_on_every_call(gpu_xp):
    session = zb.Session(CHAIN)
    inputs = [gpu_xp.array(values(1000, seed=seed)) for seed in range(10)]
    outputs = [session(x) for x in inputs]
    for seed, (x, y) in enumerate(zip(inputs, outputs, strict=True)):
        assert_array_equal(gpu_xp.host(x), values(1000, seed=seed))
        assert_array_equal(gpu_xp.host(y), chain(values(1000, seed=seed)))
    assert (session.stats()["recordings"], session.stats()["replays"]) == (1, 7)


@gpu
@pytest.mark.parametrize("options", [{}, {"prefer_nhwc": 1, "fuse_conv_bias": 1}], ids=["default", "fused"])
def test_convolutions_stay_right_after_other_shapes(options):
    widths = [8] * CALLS + [64, 8, 200, 8] * CALLS
    inputs = [cuda(2, 8, 16, width, seed=seed) for seed, width in enumerate(widths)]
    assert assert_replay_is_invisible(CONVOLUTIONS, inputs, provider_options=options).stats()["recordings"] == 3


@gpu
def test_matrix_products_stay_right_after_larger_shapes():
    inputs = [cuda(rows, 1536, seed=seed) for seed, rows in enumerate([64] * CALLS + [4096, 1, 64] * CALLS)]
    session = assert_replay_is_invisible(LAYER, inputs)
    assert session.stats()["cached_recordings"] == 3, session.explain()


@gpu
@pytest.mark.parametrize(
    "nodes",
    [
        "t = Transpose(x) y = MatMul(x, t)",
        "s = Shape(x) f = Cast<to = 1>(s) m = ReduceProd(f) y = Mul(x, m)",
        "s = Shape(x) z = ConstantOfShape(s) y = Max(x, z)",
        "k = Constant<value_ints = [3]>() y, i = TopK(x, k)",
        "p = Constant<value_ints = [1, 0, 2, 3]>() y = Pad(x, p)",
        "p = Constant<value_ints = [1, 2, 3, 34]>() a, b, c, d = Split<axis = 1>(x, p)"
        " y = Concat<axis = 1>(d, b, x, a)",
        "p = Constant<value_ints = [3, 1, 11, 40]>() q = Constant<value_ints = [1, 11, 40, 3]>()"
        " a = Reshape(x, p) b = Reshape(x, q) y = MatMul(a, b)",
        "a = Constant<value_ints = [0]>() u = Unsqueeze(x, a) y = Softmax(u)",
    ],
    ids=["matmul", "host-values", "fill", "top-k", "pad", "split", "pointer-table", "softmax"],
)
def test_operators_that_stage_copy_and_fill(nodes):
    source = model(f"(float[A, B] x) => (float[] y) {{ {nodes} }}")
    inputs = [cuda(33, 40, seed=seed) for seed in range(8)]
    session = assert_replay_is_invisible(source, inputs)
    assert_allclose(session(inputs[0]).cpu(), plain_ort(source, {"x": values(33, 40)})[0], rtol=1e-2, atol=2e-2)


@gpu
def test_work_that_onnx_runtime_will_not_record_runs_the_ordinary_way():
    session = zb.Session(model(f"(float[N] x) => (float[M] y) {{ y = Concat<axis = 0>({', '.join(['x'] * 40)}) }}"))
    for seed in range(CALLS):
        assert torch.equal(session(cuda(9, seed=seed)), cuda(9, seed=seed).repeat(40))
    assert "at most 32 inputs" in session.explain()


def test_an_input_scaled_by_its_own_size_stays_on_the_gpu(gpu_xp, replay):
    source = model("""(float[N] x, float[1] gain) => (float[N] y, float[N] x) <float[1] gain = {2}> {
        size = Shape(x) count = Cast<to = 1>(size) share = Div(x, count) y = Mul(share, gain)
    }""")
    session, x = zb.Session(source, replay=replay), gpu_xp.array(np.full(4096, 8192, np.float32))
    assert [set(gpu_xp.host(output)) for output in warm_up(session, x)(x)] == [{4}, {8192}]
    assert "Inputs read on the host: none" in session.explain()
    assert session.stats()["host_waits"] == session.stats()["recordings"] == replay


@gpu
def test_sums_that_round_differently_each_time_are_replayed():
    source = model(
        "(float[N] x, int64[N] at) => (float[4] y) <float[4] z = {0, 0, 0, 0}>"
        ' { y = ScatterElements<reduction = "add">(z, at, x) }'
    )
    session, at = zb.Session(source), torch.arange(100_000, device="cuda") % 4
    for seed in range(CALLS):
        x = cuda(100_000, seed=seed).abs()
        assert_allclose(session(x, at).cpu(), x.view(-1, 4).sum(0).cpu(), rtol=1e-3)
    assert_replayed(session)


def test_random_operators_stay_random(device):
    session = zb.Session(unary("RandomNormalLike"), device)
    assert len({session(values(8)).tobytes() for _ in range(10)}) == 10
    assert device == "cpu" or "RandomNormalLike draws new random numbers" in session.explain()


@pytest.mark.parametrize("on_device", [False, True])
def test_both_branches_of_an_if_are_replayed(xp, on_device):
    session = zb.Session(BRANCHES, xp.device)
    for seed, flag in enumerate([True, False] * CALLS):
        x = values(50, seed=seed)
        assert_array_equal(xp.host(session(xp.array(flag) if on_device else flag, xp.array(x))), -x if flag else 2 * x)
    assert session.stats()["recordings"] == (2 if xp.device == "cuda" else 0), session.explain()


@gpu
@pytest.mark.parametrize(("flag", "copies"), [(lambda: True, 0), (lambda: torch.tensor(True, device="cuda"), 1)])
def test_an_input_that_only_branches_read_stays_on_the_gpu(replay, flag, copies):
    x, flag = cuda(16 << 20), flag()
    session = warm_up(zb.Session(BRANCHES, replay=replay), flag, x)
    assert trace(lambda: session(flag, x))["host_copies"] == copies, session.explain()
    assert "Inputs read on the host: flag\n" in session.explain()


def test_branches_that_return_constants(xp):
    source = model("""(bool flag, float[2] x) => (float[2] y) {
        a = Neg(x) b = Add(a, a)
        c = If(flag) <then_branch = yes () => (float[2] t) { t = Constant<value = float[2] {1, 2}>() },
                      else_branch = no () => (float[2] e) { e = Neg(b) }>
        y = Add(b, c)
    }""")
    session = zb.Session(source, xp.device)
    for i, flag in enumerate([True, False] * CALLS):
        assert xp.host(session(flag, xp.array(np.float32([i, i])))).tolist() == (
            [1 - 2 * i, 2 - 2 * i] if flag else [0, 0]
        )


def test_a_condition_that_the_gpu_computes(xp):
    source = model("""(float[N] x) => (float[N] y) <float zero = {0}> {
        top = ReduceMax<keepdims = 0>(x) flag = Greater(top, zero)
        y = If(flag) <then_branch = yes () => (float[N] a) { a = Neg(x) },
                      else_branch = no () => (float[N] b) { b = Add(x, x) }>
    }""")
    session = zb.Session(source, xp.device)
    for value in [1] * CALLS + [-1, 2, -2]:
        assert xp.host(session(xp.array(np.float32([value])))) == (-value if value > 0 else 2 * value)
    assert xp.device == "cpu" or "the host reads" in session.explain()


def test_a_node_that_only_the_cpu_has(xp):
    source = model("(float[N, N] x) => (float y) { n = Neg(x) d = Det(n) y = Abs(d) }")
    session = zb.Session(source, xp.device)
    for seed in range(CALLS):
        x = values(3, 3, seed=seed)
        assert_allclose(xp.host(session(xp.array(x))), abs(np.linalg.det(x)), rtol=1e-4)
    assert "Replay: off" in session.explain()
    assert xp.device == "cpu" or "Nodes on the CPU: Det" in session.explain()


@gpu
def test_explain_says_why():
    assert "NonZero has an output whose shape depends on values" in zb.Session(NON_ZERO).explain()
    assert "replay off" in zb.Session(ADD_ONE, replay=False).explain()
    assert "replay_memory is 1000" in warm_up(zb.Session(ADD_ONE, replay_memory=1000), cuda(3)).explain()
    session = warm_up(zb.Session(ADD_ONE), cuda(3))
    session(cuda(4))
    assert "x [3]: 5 calls, replayed" in session.explain()
    assert "x [4]: 1 calls, not replayed yet" in session.explain()


@gpu
def test_many_shapes_stay_within_replay_memory():
    limit = 2 << 20
    session, x = zb.Session(CHAIN, replay_memory=limit), cuda(2000)
    for size in [1, 2, 1, 3, 2] * CALLS + [size for size in range(4, 1004) for _ in range(4)]:
        assert torch.equal(session(x[:size]), chain(x[:size]))
        assert session.stats()["recording_bytes"] <= limit
    stats = session.stats()
    assert 3 < stats["cached_recordings"] < 30 < stats["recordings"] < 500


@gpu
def test_shapes_seen_twice_are_not_recorded():
    session = zb.Session(CONVOLUTIONS)
    for width in list(range(8, 24)) * 2:
        session(cuda(1, 8, 8, width))
    assert session.stats()["recordings"] == 0


@gpu
def test_recording_does_not_disturb_another_thread():
    session, ordinary = zb.Session(LAYER), zb.Session(LAYER, replay=False)
    with another_thread_at_work():
        for rows in range(1, 51):
            for seed in range(4):
                x = cuda(rows, 1536, seed=seed)
                assert torch.equal(session(x), ordinary(x))
    assert session.stats()["recordings"] == 50, session.explain()


@gpu
def test_busy_streams_get_lanes_of_their_own():
    session, x, streams = zb.Session(CHAIN), cuda(1 << 20), [torch.cuda.Stream() for _ in range(3)]
    torch.cuda.synchronize()
    outputs = []
    for call in range(60):
        with torch.cuda.stream(streams[call % 3]):
            Torch("cuda").delay(3)
            outputs.append(session(x + call))
    torch.cuda.synchronize()
    assert all(torch.equal(y, chain(x + call)) for call, y in enumerate(outputs))
    assert "on 3 lane(s)" in session.explain()


@gpu
def test_trim_gives_memory_back(replay):
    small, session = cuda(1000), zb.Session(CHAIN, replay=replay)
    kept = warm_up(session, small)(zb.asarray(small))
    session.trim()
    level = warm_up(session, small).stats()["gpu_bytes"]
    assert warm_up(session, torch.ones(1 << 27, device="cuda")).stats()["gpu_bytes"] > level + (1 << 29)
    warm_up(session, small).trim()
    assert torch.equal(warm_up(session, small)(small), chain(small))
    assert session.stats()["gpu_bytes"] <= level + (64 << 20)
    assert_array_equal(kept.numpy(), chain(values(1000)))


@gpu
@pytest.mark.parametrize("output_type", ["torch", "zerobind"])
def test_memory_is_flat_under_a_steady_load(replay, output_type):
    session, x = zb.Session(CHAIN, replay=replay, output_type=output_type), cuda(1 << 22)

    def load():
        for call in range(300):
            session(x[call % 2 : 1 << (20 + call % 3)])

    with torch.cuda.stream(torch.cuda.Stream()):
        load()
        assert growth(session, load)["gpu_bytes"] <= 32 << 20


def test_a_profiler_sees_no_copy_wait_or_allocation(gpu_xp):
    x = gpu_xp.array(values(64, 1536))
    session = warm_up(zb.Session(LAYER), x)
    steady = trace(lambda: session(x))
    assert steady["kernels"] > 0
    assert (steady["host_copies"], steady["host_waits"], steady["mallocs"]) == (0, 0, 0)
    # The same trace does see them where they happen.
    through_host = trace(
        lambda: (session(values(64, 1536)), torch.cuda.empty_cache(), torch.empty(1 << 28, device="cuda"))
    )
    assert through_host["host_copies"] == 2
    assert through_host["host_waits"] > 0
    assert through_host["mallocs"] > 0
