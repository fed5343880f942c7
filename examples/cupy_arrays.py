"""CuPy in, CuPy out, with no trip through the host."""

import cupy
from onnx import parser

import zerobind as zb

model = parser.parse_model("""
    <ir_version: 10, opset_import: ["": 18]>
    softmax (float[rows, columns] scores) => (float[rows, columns] shares) { shares = Softmax(scores) }
""")
session = zb.Session(model.SerializeToString())

scores = cupy.arange(12, dtype=cupy.float32).reshape(3, 4)
shares = session(scores)
print(shares, session.stats()["host_copies"], "host copies")
