"""Write the small models that the C, C++ and C# tests and examples load: make_models.py FOLDER"""

import sys
from pathlib import Path

from onnx import parser

HUNDRED = {name: ", ".join(f"float[1] {name}{i}" for i in range(100)) for name in "xy"}
GRAPHS = {
    "add_one": "(float[] x) => (float[] y) <float one = {1}> { y = Add(x, one) }",
    "double": "(float[A, B] x) => (float[A, B] y) { y = Add(x, x) }",
    "sum_and_gap": "(float[N] a, float[N] b) => (float[N] sum, float[N] gap) { sum = Add(a, b) gap = Sub(a, b) }",
    "hundred": f"({HUNDRED['x']}) => ({HUNDRED['y']}) {{ {' '.join(f'y{i} = Neg(x{i})' for i in range(100))} }}",
    "non_zero": "(float[N] x) => (int64[1, M] y) { y = NonZero(x) }",
    "running_total": """(float[N, 3] x, float[N, 3] total) => (float[N, 3] y, float[N, 3] next) {
        next = Add(total, x) twice = Add(next, next) y = Sub(twice, next)
    }""",
    "mean_color": "(float[N, 3, H, W] images) => (float[N, 3, 1, 1] color) { color = GlobalAveragePool(images) }",
    # Its cache holds each token so far, and its logits are the sum of those that are not masked.
    "decoder": """(int64[N, T] input_ids, int64[N, A] attention_mask, int64[N, T] position_ids, float[N, P] past_0)
        => (float[N, 1] logits, float[N, A] present_0) <int64[1] axis = {1}> {
        new = Cast<to = 1>(input_ids) present_0 = Concat<axis = 1>(past_0, new)
        mask = Cast<to = 1>(attention_mask) seen = Mul(present_0, mask) logits = ReduceSum(seen, axis)
    }""",
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, graph in GRAPHS.items():
    header = '<ir_version: 10, opset_import: ["": 18], producer_name: "tests", metadata_props: ["key": "value"]>'
    (folder / f"{name}.onnx").write_bytes(parser.parse_model(f"{header} {name} {graph}").SerializeToString())
