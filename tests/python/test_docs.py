"""The Python in the README and the docs runs. Each block is given the names that it takes for granted."""

import re
from functools import partial, partialmethod
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from graphs import ADD_ONE, EXAMPLES, model

import zerobind as zb
from benchmarks import models

ROOT = EXAMPLES.parent
BLOCKS = [
    block
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
ECHO = model("(float[] x) => (float[] logits) { logits = Neg(x) }")


def one_input(device):
    session, x = zb.Session(ADD_ONE, device), torch.ones(2, 3, device=device)
    memory = {"address": x.data_ptr(), "shape": x.shape, "dtype": "float32"}
    on_gpu = {"s": torch.cuda.Stream(), "graph": torch.cuda.CUDAGraph()} if device == "cuda" else {"s": None}
    return {"session": session, "x": x, "buffer": torch.empty_like(x), **memory, **on_gpu}


def by_hand(device):
    providers = ["CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"]
    plain = onnxruntime.InferenceSession(ADD_ONE, providers=providers)
    return one_input(device) | {"ort_session": plain, "shape_that_you_worked_out": (2, 3)}


def several_inputs(device):
    graph = "(int64[] input_ids, int64[] attention_mask) => (int64[] logits, int64[] other)"
    session = zb.Session(model(graph + "{ logits = Neg(input_ids) other = Neg(attention_mask) }"), device)
    return {"session": session, "ids": [1], "m": [1]}


def recurrent(device):
    zeros = torch.zeros(2, 1, 256)
    return {"session": zb.Session(models.lstm(), device), "h0": zeros, "c0": zeros, "x": torch.ones(1, 1, 32)}


def decoders(device):
    ids = torch.ones(1, 4, dtype=torch.int64)
    start, step = (zb.Session(path, device) for path in models.TEXT["t5"][1:])
    tokens = {"prompt": ids, "mask": ids, "m": ids, "token": ids[:, :1], "bos": ids[:, :1]}
    return {
        "session": zb.Session(models.GPT2, device),
        "start": start,
        "step": step,
        "h": torch.ones(1, 4, 512),
        **tokens,
    }


def frames(device):
    surface = torch.zeros(48, 128, dtype=torch.uint8, device=device)
    planes = {"y": surface.data_ptr(), "uv": surface[32].data_ptr(), "y_pitch": 128, "uv_pitch": 128}
    sizes = {"address": surface.data_ptr(), "w": 32, "h": 32, "p": 128, "s": None}
    return {"pixels": surface, "surface": surface, "boxes": torch.ones(2, 4, device=device), **planes, **sizes}


# By a word that only its block has.
SETTINGS = {"ort_session": by_hand, "=ids": several_inputs, '"hn"': recurrent, "gpt =": decoders, "zb.Frame": frames}
NEEDS = {"cuda.graph": pytest.mark.gpu, "gpt =": pytest.mark.exports}


@pytest.mark.parametrize(
    "block", [pytest.param(b, id=b.split()[0], marks=[m for word, m in NEEDS.items() if word in b]) for b in BLOCKS]
)
def test_a_block_runs(block, device, tmp_path, monkeypatch):
    names = next((make for word, make in SETTINGS.items() if word in block), one_input)(device)
    if device == "cpu":
        if "cuda.graph" in block:
            pytest.skip("only a GPU has graphs")
        block = block.replace('device="cuda"', 'device="cpu"')
        for kind in zb.Session, zb.Preprocess:
            monkeypatch.setattr(kind, "__init__", partialmethod(kind.__init__, device="cpu"))
        for name in "from_pointer", "from_planes":
            monkeypatch.setattr(zb.Frame, name, partial(getattr(zb.Frame, name), device="cpu"))
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(ECHO)
    exec(block, {"zb": zb, "np": np, "torch": torch, **names})


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    classes = zb.Session, zb.Outputs, zb.Tensor, zb.State, zb.Frame, zb.Preprocess
    members = [name for kind in classes for name in dir(kind) if not name.startswith("_")]
    assert [name for name in [*zb.__all__, *members] if f"`{name}`" not in page] == []


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
