"""Export the further networks on which fusion is timed: export_architectures.py FOLDER

Their weights are seeded. Half go through torch's TorchScript exporter, and half through its dynamo one.
"""

import sys
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import nn


class UNet(nn.Module):
    def __init__(self, given: int = 3, width: int = 32, depth: int = 4) -> None:
        super().__init__()
        self.down = self.block(given, width)
        self.inner = UNet(width, 2 * width, depth - 1) if depth > 0 else None
        self.grow, self.up = nn.ConvTranspose2d(2 * width, width, 2, 2), self.block(2 * width, width)

    @staticmethod
    def block(given: int, width: int) -> nn.Module:
        steps = ([nn.Conv2d(n, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()] for n in (given, width))
        return nn.Sequential(*(layer for step in steps for layer in step))

    def forward(self, x: torch.Tensor) -> Any:
        x = self.down(x)
        if self.inner is None:
            return x
        return self.up(torch.cat([x, self.grow(self.inner(nn.functional.max_pool2d(x, 2)))], 1))


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs)[0]


def export(path: Path, model: nn.Module, example: dict[str, torch.Tensor], *, dynamo: bool) -> None:
    inputs = tuple(example.values())
    with torch.no_grad():
        # Batch normalisation learns its statistics, without which values would fade to nothing.
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = None
        model.train()(*(x.float() if x.is_floating_point() else x for x in inputs))
    if inputs[0].is_floating_point():
        model.to(inputs[0].dtype)
    axes = [{0: "batch"} if x.is_floating_point() else {0: "batch", 1: "length"} for x in inputs]
    shapes: dict[str, Any] = {"dynamic_axes": dict(zip(example, axes, strict=True))}
    if dynamo:
        shapes = {"dynamic_shapes": (tuple(axes),) if isinstance(model, FirstOutput) else axes, "external_data": False}
    torch.onnx.export(model.eval(), inputs, path, input_names=list(example), dynamo=dynamo, verbose=False, **shapes)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    images, ids = torch.randn(2, 3, 224, 224), torch.randint(1000, (2, 16))
    text = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    vit = transformers.ViTModel(transformers.ViTConfig(), add_pooling_layer=False)
    distilbert = transformers.DistilBertModel(transformers.DistilBertConfig())
    sizes: dict[str, Any] = {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
    }
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=12, use_cache=False, **sizes))
    export(folder / "vit.onnx", FirstOutput(vit), {"images": images}, dynamo=False)
    export(folder / "unet.onnx", UNet(), {"images": images.half()}, dynamo=False)
    export(folder / "mobilenet2.onnx", torchvision.models.mobilenet_v2(), {"images": images}, dynamo=False)
    export(folder / "mobilenet3.onnx", torchvision.models.mobilenet_v3_large(), {"images": images}, dynamo=True)
    export(folder / "distilbert.onnx", FirstOutput(distilbert), text, dynamo=True)
    export(folder / "llama.onnx", FirstOutput(llama.half()), text, dynamo=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
