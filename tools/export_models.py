"""Export the real models that the examples, tests and benchmarks use: export_models.py FOLDER

Optimum needs older versions of torch and transformers, so `make models` runs this in an environment of its own.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from optimum.exporters.onnx import main_export
from transformers import ResNetForImageClassification


def export_resnet(folder: Path) -> None:
    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50", return_dict=False).half().eval()
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, 224, 224, dtype=torch.float16),),
        folder / "model.onnx",
        input_names=["images"],
        output_names=["logits"],
        dynamic_axes={"images": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}},
        dynamo=False,
    )


def download_minilm(folder: Path) -> None:
    snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["onnx/model.onnx", "*.json"], local_dir=folder)


EXPORTS: dict[str, Callable[[Path], None]] = {
    "minilm": download_minilm,
    "resnet50": export_resnet,
    "gpt2": partial(main_export, "openai-community/gpt2", task="text-generation-with-past"),
    "t5": partial(main_export, "google-t5/t5-small", task="text2text-generation-with-past"),
    "whisper": partial(main_export, "openai/whisper-tiny", task="automatic-speech-recognition-with-past"),
    "detr": partial(main_export, "facebook/detr-resnet-50", task="object-detection"),
}

if __name__ == "__main__":
    for name, export in EXPORTS.items():
        folder = Path(sys.argv[1]) / name
        if not (folder / "complete").exists():
            export(folder)
            (folder / "complete").touch()
