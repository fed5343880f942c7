"""GPT-2's logits for 2 x 128 tokens, as a torch tensor, with no output shape written down."""

import torch
from common import DEVICE, MODELS

import zerobind as zb

session = zb.Session(MODELS / "gpt2/model.onnx", DEVICE)
no_past = {spec.name: torch.empty(2, 12, 0, 64) for spec in session.get_inputs() if spec.name.startswith("past")}

ids = torch.randint(50257, (2, 128), device=DEVICE)
positions = torch.arange(128, device=DEVICE).expand(2, 128)
logits = session(input_ids=ids, attention_mask=torch.ones_like(ids), position_ids=positions, **no_past).logits
print(logits.shape, logits.device)
