"""How alike three sentences are, by all-MiniLM-L6-v2. The tokenizer's host tensors go straight in."""

import torch
from common import DEVICE, MODELS
from transformers import AutoTokenizer

import zerobind as zb

tokenizer = AutoTokenizer.from_pretrained(MODELS / "minilm")
session = zb.Session(MODELS / "minilm/onnx/model.onnx", DEVICE)

sentences = ["A dog runs through the park.", "A puppy is playing outside.", "Interest rates rose again."]
tokens = tokenizer(sentences, padding=True, return_tensors="pt")
hidden = session(tokens)
embeddings = torch.nn.functional.normalize((hidden * tokens.attention_mask.to(DEVICE)[..., None]).sum(1))
similarity = embeddings @ embeddings.T
for sentence, score in zip(sentences[1:], similarity[0, 1:].tolist(), strict=True):
    print(f"{score:5.2f}  {sentences[0]} / {sentence}")
