"""Seeded graphs made of what zerobind fuses, each with its results in float64.

Any value may be read again or be an output, and axes are drawn at random, so most patterns are near misses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper


class Value(NamedTuple):
    name: str
    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def windows(x, size, stride, pad, fill):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=fill)
    return sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


UNARY = {
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Neg": np.negative,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Erf": np.vectorize(math.erf, otypes=[float]),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    # Left to ONNX Runtime, so it splits a region.
    "Softsign": lambda x: x / (1 + abs(x)),
}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum, "Div": np.divide}
REDUCTIONS = {"ReduceMean": np.mean, "ReduceMax": np.max}


class RandomGraph:
    def __init__(self, seed, dtype):
        self.random, self.dtype = np.random.default_rng(seed), dtype
        self.nodes, self.weights, self.feed, self.made = [], [], {}, []
        patterns = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        x = self.input(*(self.pick(1, 2, 3, 4, 8, 12, 33) for _ in range(self.pick(1, 2, 3, 3, 4))))
        for _ in range(5):
            x = self.pick(*patterns)(self.pick(*self.reals()) if self.made and self.chance(0.2) else x)
        self.outputs = [value for value in self.made if value is x or self.chance(0.06)]

    def model(self):
        def declare(name, array):
            dtype = self.dtype if array.dtype.kind == "f" else array.dtype
            return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)

        inputs, outputs = [declare(*item) for item in self.feed.items()], [declare(*value) for value in self.outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.weights)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, share):
        return self.random.random() < share

    def axis(self, x):
        return self.pick(-1, -1, *range(x.array.ndim))

    def reals(self):
        return [value for value in self.made if value.array.dtype.kind == "f" and value.array.ndim]

    def define(self, array, is_input=False):
        array, name = np.asarray(array), f"c{len(self.weights) + len(self.feed)}"
        is_real = array.dtype.kind == "f"
        stored = array.astype(self.dtype) if is_real else array
        if is_input:
            self.feed[name] = stored
        else:
            self.weights.append(numpy_helper.from_array(stored, name))
        return Value(name, stored.astype(float) if is_real else stored)

    def input(self, *shape):
        return self.define(self.random.standard_normal(shape), is_input=True)

    def weight(self, *shape, fan_in=1):
        return self.define(self.random.standard_normal(shape) / math.sqrt(fan_in), is_input=self.chance(0.2))

    def node(self, operator, inputs, result, **attributes):
        value = Value(f"v{len(self.made)}", np.asarray(result))
        names = [(x if isinstance(x, Value) else self.define(x)).name for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [value.name], **attributes))
        self.made.append(value)
        return value

    def binary(self, operator, a, b):
        b = b if isinstance(b, Value) else self.define(b)
        return self.node(operator, [a, b], BINARY[operator](a.array, b.array))

    def reduce(self, operator, x, axis):
        return self.node(operator, [x, [axis]], REDUCTIONS[operator](x.array, axis, keepdims=True))

    def product(self, a, b):
        return self.node("MatMul", [a, b], a.array @ b.array)

    def transpose(self, x, *order):
        return self.node("Transpose", [x], x.array.transpose(order), perm=order)

    def reshape(self, x, *shape):
        return self.node("Reshape", [x, list(shape)], x.array.reshape(shape))

    def add_activation(self, x):
        operator = self.pick(*UNARY)
        y = self.node(operator, [x], UNARY[operator](x.array))
        return self.binary("Mul", x, y) if self.chance(0.3) else y

    def add_broadcast(self, x):
        shape = [self.pick(1, size) for size in x.shape[self.random.integers(x.array.ndim + 1) :]]
        return self.binary(self.pick("Add", "Sub", "Mul", "Max"), x, self.weight(*shape))

    def add_selection(self, x):
        a, b = self.input(*x.shape), self.input(x.shape[-1])
        chosen = self.node("Less", [a, b], a.array < b.array)
        return self.node("Where", [chosen, x, b], np.where(chosen.array, x.array, b.array))

    def add_normalisation(self, x):
        axis = self.axis(x)
        centred = self.binary("Sub", x, self.reduce("ReduceMean", x, axis))
        squares = self.node("Pow", [centred, 2.0], centred.array**2)
        spread = self.binary("Add", self.reduce("ReduceMean", squares, self.pick(axis, axis, self.axis(x))), 0.25)
        return self.add_broadcast(self.binary("Div", centred, self.node("Sqrt", [spread], np.sqrt(spread.array))))

    def add_layer_normalisation(self, x):
        first = self.axis(x) % x.array.ndim
        axes, scale, bias = tuple(range(first, x.array.ndim)), *(self.weight(*x.shape[first:]) for _ in range(2))
        y = (x.array - x.array.mean(axes, keepdims=True)) / np.sqrt(x.array.var(axes, keepdims=True) + 0.25)
        return self.node("LayerNormalization", [x, scale, bias], y * scale.array + bias.array, axis=first, epsilon=0.25)

    def add_softmax(self, x):
        axis = self.axis(x)
        return self.node("Softmax", [x], softmax(x.array, axis), axis=axis)

    def add_reduction(self, x):
        y = self.reduce(self.pick(*REDUCTIONS), x, self.axis(x))
        return self.pick(y, self.binary("Sub", x, y))

    def linear(self, x, width):
        depth = x.shape[-1]
        x = x if depth <= 512 else self.reduce("ReduceMax", x, -1)
        if x.array.ndim == 2 and self.chance(0.7):
            w, b = self.weight(width, x.shape[-1], fan_in=depth), self.weight(width)
            return self.node("Gemm", [x, w, b], x.array @ w.array.T / 2 + b.array, transB=1, alpha=0.5)
        return self.binary("Add", self.product(x, self.weight(x.shape[-1], width, fan_in=depth)), self.weight(width))

    def add_dense_block(self, x):
        y = self.add_activation(self.linear(x, self.pick(1, 5, 64, min(x.shape[-1], 130))))
        return self.binary("Add", y, x) if y.shape == x.shape else y

    def add_attention(self, x):
        batch, heads, width = self.pick(1, 2), self.pick(1, 2, 3), self.pick(4, 6, 32)
        queries, past = self.pick(1, 1, 5), self.pick(0, 3, 40, 150)
        tokens = self.binary(
            "Add", self.input(batch, queries, 16), self.node("ReduceMean", [x], x.array.mean(), keepdims=0)
        )
        q, k, v = (
            self.transpose(self.reshape(self.linear(tokens, heads * width), batch, queries, heads, width), 0, 2, 1, 3)
            for _ in range(3)
        )
        k, v = (self.join(self.input(batch, heads, past, width), new, 2) for new in (k, v))
        scores = self.binary("Div", self.product(q, self.transpose(k, 0, 1, 3, 2)), math.sqrt(width))
        mask = self.define(
            -1e4 * (self.random.random((batch, 1, 1, past + queries)) < 0.3) * (np.arange(past + queries) > 0), True
        )
        axis = self.pick(-1, -1, -1, 1)
        masked = self.binary("Add", scores, mask if axis == -1 else self.weight(past + queries))
        mixed = self.product(self.node("Softmax", [masked], softmax(masked.array, axis), axis=axis), v)
        return self.reshape(self.transpose(mixed, 0, 2, 1, 3), batch, queries, heads * width)

    def convolution(self, x, channels, size, stride=1, group=1):
        w, b = (
            self.weight(channels, x.shape[1] // group, size, size, fan_in=x.shape[1] * size**2),
            self.weight(channels),
        )
        seen = np.split(windows(x.array, size, stride, size // 2, 0), group, 1)
        parts = [np.einsum("nchwrs,kcrs->nkhw", *pair) for pair in zip(seen, np.split(w.array, group), strict=True)]
        y = np.concatenate(parts, 1) + b.array[:, None, None]
        return self.node("Conv", [x, w, b], y, pads=[size // 2] * 4, strides=[stride] * 2, group=group)

    def picture(self, x):
        if x.array.ndim == 4 and x.array.size < 5000:
            return x
        shape = self.pick(1, 2), self.pick(3, 8, 16), self.pick(5, 8), self.pick(6, 9)
        return self.binary("Add", self.input(*shape), self.node("ReduceMean", [x], x.array.mean(), keepdims=0))

    def add_residual_block(self, x):
        x = self.picture(x)
        channels = self.pick(x.shape[1], 16, 6)
        y = self.add_activation(self.convolution(x, channels, 3))
        y = self.convolution(y, channels, self.pick(1, 3), group=self.pick(1, 1, channels))
        y = self.binary("Add", y, x if x.shape == y.shape else self.convolution(x, channels, 1))
        return self.node("Relu", [y], np.maximum(y.array, 0))

    def add_pooling(self, x):
        x, stride = self.convolution(self.picture(x), 8, 3, self.pick(1, 2)), self.pick(1, 2)
        operator, reduce = self.pick(("MaxPool", np.nanmax), ("AveragePool", np.nanmean))
        y = reduce(windows(x.array, 3, stride, 1, np.nan), (4, 5))
        return self.node(operator, [x], y, kernel_shape=[3, 3], pads=[1] * 4, strides=[stride] * 2)

    def add_upsampling(self, x):
        x, size = self.picture(x), self.pick(1, 2, 3)
        w, b = self.weight(x.shape[1], 4, size, 2, fan_in=x.shape[1]), self.weight(4)
        y = np.einsum("nchw,ckrs->nkhrws", x.array, w.array).reshape(len(x.array), 4, x.shape[2] * size, -1)
        return self.node(
            "ConvTranspose", [x, w, b], y + b.array[:, None, None], kernel_shape=[size, 2], strides=[size, 2]
        )

    def add_transposition(self, x):
        return self.transpose(x, *map(int, self.random.permutation(x.array.ndim)))

    def add_reshaping(self, x):
        parts = self.pick(list, reversed)([self.node("Shape", [x], x.shape[-1:], start=-1), self.define([-1])])
        shape = self.join(*parts, 0)
        return self.node("Reshape", [x, shape], x.array.reshape(shape.array))

    def add_slice(self, x):
        axis, (start, end, step) = self.axis(x), self.pick((0, 3, 1), (-1, -99, -1), (-5, 99, 2), (-1, 99, 1))
        y = x.array.take(np.arange(x.shape[axis])[start:end:step], axis)
        return self.node("Slice", [x, [start], [end], [axis], [step]], y)

    def join(self, a, b, axis):
        return self.node("Concat", [a, b], np.concatenate([a.array, b.array], axis), axis=axis)

    def add_concatenation(self, x):
        return self.join(self.add_activation(x), x, self.axis(x))

    def add_gather(self, x):
        axis = self.axis(x)
        indices = self.define(
            self.random.integers(-x.shape[axis], x.shape[axis], self.pick(1, 3, (2, 2))), self.chance(0.5)
        )
        return self.node("Gather", [x, indices], x.array.take(indices.array, axis), axis=axis)


def error(actual, expected):
    """The largest difference, as a share of the largest value."""
    assert actual.shape == expected.shape
    return np.abs(actual.astype(float) - expected).max(initial=0) / np.abs(expected).max(initial=1)
