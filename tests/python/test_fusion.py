"""Fused models give the results of unfused ones."""

import ml_dtypes
import numpy as np
import pytest
from graphs import CALLS, assert_replayed, model, plain_ort, values
from random_graphs import RandomGraph, error

import zerobind as zb

pytestmark = pytest.mark.gpu
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -2.5, 70.0]


def open_both(source, **options):
    fused, plain = zb.Session(source, **options), zb.Session(source, fuse=False, **options)
    assert "own operators: none" not in fused.explain()
    return fused, plain


def assert_same(source, feed, tolerance=1e-5):
    for ours, theirs in zip(*(session.run(None, feed) for session in open_both(source)), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("seed", range(90))
def test_a_random_graph_is_as_accurate_as_unfused(seed):
    dtype = np.float16 if seed % 3 == 2 else np.float32
    graph = RandomGraph(seed, dtype)
    fused, plain = (zb.Session(graph.model(), fuse=fuse, provider_options={"use_tf32": 0}) for fuse in (True, False))
    assert "because" not in fused.explain()
    runs = [fused.run(None, graph.feed) for _ in range(CALLS)]
    for first, last, theirs, exact in zip(runs[0], runs[-1], plain.run(None, graph.feed), graph.outputs, strict=True):
        assert error(first, exact.array) <= max(2 * error(theirs, exact.array), 4 * np.finfo(dtype).eps), exact.name
        np.testing.assert_array_equal(first, last)
    assert_replayed(fused)


@pytest.mark.parametrize(
    "body",
    [f"{name}(a)" for name in ("Relu", "Sigmoid", "Tanh", "Erf", "Abs", "Sqrt", "Log", "LeakyRelu", "Reciprocal")]
    + [f"{name}(a, b)" for name in ("Max", "Min", "Div", "Pow", "Mul")]
    + ["Softmax(a)", "ReduceSum(a, one)"],
)
def test_nan_and_infinity(body):
    source = model(f"(float[] x, float[] b) => (float[] y) <int64[1] one = {{1}}> {{ a = Neg(x) y = {body} }}")
    x = np.array([SPECIAL, np.roll(SPECIAL, 1), *np.repeat([SPECIAL], 8, 0).T], np.float32)
    assert_same(source, {"x": x, "b": np.array(SPECIAL, np.float32)})


def test_a_maximum_keeps_nan_and_infinity():
    """Unfused, the maximum of negative infinities is finite."""
    source = model("(float[] x) => (float[] y) <int64[1] one = {1}> { a = Neg(x) y = ReduceMax<keepdims = 0>(a, one) }")
    x = np.array([[np.inf, np.inf], [1, np.nan], [-np.inf, 2]], np.float32)
    np.testing.assert_array_equal(zb.Session(source)(x), [-np.inf, np.nan, np.inf])


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("float16", np.float16)])
@pytest.mark.parametrize("after", ["Relu(c)", "Relu(s)", "MaxPool<kernel_shape = [2, 2]>(c)"])
def test_nan_passes_through_a_convolution(element, dtype, after):
    body = f"c = Conv<pads = [0, 0, 0, 0]>(x, w, b) s = Add(c, x) y = {after}"
    weights = {"w": values(16, 16, 1, 1).astype(dtype) / 4, "b": values(16).astype(dtype)}
    x = values(2, 16, 8, 8).astype(dtype)
    x[1, 3, 4, 4] = np.nan
    assert_same(model(f"({element}[] x) => ({element}[] y) {{ {body} }}", **weights), {"x": x}, 1e-2)


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("float16", np.float16)])
@pytest.mark.parametrize("queries", [1, 91, 400])
@pytest.mark.parametrize("is_finite", [True, False])
def test_a_row_that_is_fully_masked(element, dtype, queries, is_finite):
    inputs = ", ".join(f"{element}[] {name}" for name in ("q", "k", "v", "mask"))
    body = "s = MatMul(q, k) m = Add(s, mask) p = Softmax(m) y = MatMul(p, v)"
    mask = np.zeros((3, 1, 1, 200), dtype)
    mask[0] = mask[1, ..., 7:] = np.finfo(dtype).min if is_finite else -np.inf
    shapes = {"q": (3, 2, queries, 32), "k": (3, 2, 32, 200), "v": (3, 2, 200, 32)}
    feed = {name: values(*shape, seed=ord(name)).astype(dtype) / 2 for name, shape in shapes.items()}
    assert_same(model(f"({inputs}) => ({element}[] y) {{ {body} }}"), feed | {"mask": mask}, 5e-3)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_wrap_round_and_divide_towards_zero(dtype):
    name, big = dtype.__name__, np.iinfo(dtype).max
    graph = f"({name}[] a) => ({name}[] y) {{ p = Mul(a, a) s = Sub(p, b) y = Div(s, b) }}"
    assert_same(model(graph, b=np.array([[7], [-5]], dtype)), {"a": np.array([big, -big, big // 3, 2, 0], dtype)}, 0)


def test_dividing_integers_by_a_size_of_zero_is_an_error():
    session = zb.Session(model("(int64[] a, float[] x) => (int64[] y) { n = Size(x) b = Neg(a) y = Div(b, n) }"))
    np.testing.assert_array_equal(session(np.array([7, -7]), values(2)), [-3, 3])
    with pytest.raises(zb.InputError, match="divided by zero"):
        session(np.array([7, -7]), values(0))


def test_bfloat16():
    source = model("(bfloat16[] x, bfloat16[] w) => (bfloat16[] y) { a = MatMul(x, w) y = Relu(a) }")
    for rows in 2, 600:
        x, w = (values(*shape).astype(ml_dtypes.bfloat16) for shape in ((rows, 64), (64, 48)))
        expected = np.maximum(x.astype(float) @ w.astype(float), 0)
        assert error(zb.Session(source)(x, w), expected) < 2**-8


@pytest.mark.parametrize(
    "shape", [(0, 5), (5, 0), (1, 1), (3, 70001), (70001, 3), (1, 300000), (2500, 2100), (3001, 197), (5, 700)]
)
def test_empty_long_and_many_rows(shape):
    source = model("(float[] x) => (float[] y) { a = Neg(x) y = LogSoftmax(a) }")
    x = values(*shape)
    np.testing.assert_allclose(zb.Session(source)(x), plain_ort(source, {"x": x})[0], 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_products_of_every_class_of_size(element, dtype):
    body = "p = MatMul(x, w) s = Add(p, b) y = Relu(s)"
    sessions = open_both(model(f"({element}[] x, {element}[] w, {element}[] b) => ({element}[] y) {{ {body} }}"))
    for rows, depth, columns in (
        (1, 513, 70),
        (7, 64, 900),
        (9, 1028, 132),
        (64, 384, 384),
        (77, 20, 900),
        (300, 99, 64),
    ):
        feed = [values(*shape).astype(dtype) for shape in ((rows, depth), (depth, columns), (rows, columns))]
        exact = np.maximum(feed[0].astype(float) @ feed[1] + feed[2], 0)
        ours, theirs = (error(session(*feed), exact) for session in sessions)
        assert ours <= max(2 * theirs, 2**-10), (rows, depth, columns)


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("double", np.float64), ("int32", np.int32)])
def test_products_broadcast_as_in_numpy(element, dtype):
    session = zb.Session(model(f"({element}[] a, {element}[] b) => ({element}[] y) {{ y = MatMul(a, b) }}"))
    for left, right in (
        ((3, 1, 2, 4), (1, 3, 4, 2)),
        ((3, 1, 2, 4), (3, 4, 5)),
        ((2, 3, 4, 2, 5), (2, 3, 1, 5, 3)),
        ((2, 1, 3, 2, 5), (4, 3, 5, 3)),
        ((2, 3, 2, 4), (2, 3, 4, 5)),
        ((2, 3, 4), (4, 5)),
        ((4,), (2, 4, 5)),
        ((2, 3, 4), (4,)),
        ((4,), (4,)),
        ((2, 3, 0), (2, 0, 5)),
        ((0, 3, 4), (1, 4, 5)),
    ):
        for seed in range(CALLS):
            a, b = ((3 * values(*shape, seed=seed)).round().astype(dtype) for shape in (left, right))
            np.testing.assert_array_equal(session(a, b), a @ b, strict=True)
    with pytest.raises(zb.InputError, match="MatMul"):
        session(np.ones((2, 3, 4), dtype), np.ones((2, 3, 4), dtype))


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_products_in_a_scan_broadcast_on_both_sides(element, dtype):
    source = model(f"""({element}[T, N, 1, 2, 4] a, {element}[1, M, 4, 2] b) => ({element}[] y) {{
        y = Scan(a) <num_scan_inputs = 1, body = step ({element}[N, 1, 2, 4] one) => ({element}[] negated) {{
            product = MatMul(one, b) negated = Neg(product)
        }}>
    }}""")
    a, b = ((3 * values(*shape)).round().astype(dtype) for shape in ((5, 3, 1, 2, 4), (1, 3, 4, 2)))
    session = zb.Session(source)
    assert "own operators: 1 MatMul\n" in session.explain()
    np.testing.assert_array_equal(session(a, b), -(a @ b), strict=True)


def test_explain_lists_what_was_fused():
    source = model("(float[] x) => (float[] y) { a = Neg(x) b = Neg(a) c = Exp(b) y = Softsign(c) }")
    fused, plain = open_both(source)
    assert "own operators: 1 Exp, 2 Neg\n" in fused.explain()
    assert "own operators: none\n" in plain.explain()


def test_shapes_that_do_not_suit_name_the_node():
    session = zb.Session(model("(float[] a, float[] b) => (float[] y) { sum = Add(a, b) y = Neg(sum) }"))
    with pytest.raises(zb.InputError, match=r"Add 'sum': shapes \[3\] and \[4\] do not broadcast"):
        session(values(3), values(4))
    np.testing.assert_array_equal(session(values(3), values(3)), -2 * values(3))


def test_an_input_with_a_default_is_not_taken_for_a_constant():
    session = zb.Session(model("(float[2] x, float[1] k) => (float[2] y) { a = Mul(x, k) y = Neg(a) }", k=values(1)))
    np.testing.assert_array_equal(session(x=values(2), k=np.float32([3])), -3 * values(2))
    np.testing.assert_array_equal(session(x=values(2)), -values(1) * values(2))


def test_a_model_at_fault_is_refused_in_its_own_terms():
    source = model("(float[] x) => (float[] y) { a = Neg(x) b = Neg(a) y = Softsign(b, b) }")
    with pytest.raises(zb.ModelError, match="Softsign") as caught:
        zb.Session(source)
    assert "Region" not in str(caught.value)


def test_the_file_may_change_once_it_is_loaded(tmp_path):
    path, w, x = tmp_path / "model.onnx", values(256, 256), values(1, 256)
    path.write_bytes(model("(float[] x) => (float[] y) { y = MatMul(x, w) }", w=w))
    session = zb.Session(path)
    path.write_bytes(b"")
    np.testing.assert_allclose(session(x), x @ w, atol=1e-4)
