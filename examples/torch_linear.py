"""Export a torch module with a dynamic batch, and run it into memory of your own."""

import torch
from common import DEVICE

import zerobind as zb

linear = torch.nn.Linear(2, 5).eval()
exported = torch.onnx.export(linear, (torch.zeros(3, 2),), dynamic_shapes=({0: "batch"},), verbose=False)
assert exported is not None
session = zb.Session(exported.model_proto.SerializeToString(), DEVICE)

x = torch.randn(4, 2, device=DEVICE)
y = torch.empty(4, 5, device=DEVICE)
session(x, out=y)
print(y)
