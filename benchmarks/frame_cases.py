"""The cases that turn video frames into a model's input."""

from dataclasses import replace
from functools import partial
from typing import Any

from .case import Case
from .frame_runners import ChainToModel, DeviceCopy, Frames, Preprocessed, PreprocessedToModel, TorchChain
from .npp import Npp

RUNNERS: dict[str, Any] = {
    "zerobind": Preprocessed,
    "torch": TorchChain,
    "torch.compile": partial(TorchChain, compiled=True),
    "A copy": DeviceCopy,
    "NPP": Npp,
}


def case(name: str, title: str, frames: Frames, targets: dict[str, float], group: str) -> Case:
    runners: dict[str, Any] = {runner: partial(RUNNERS[runner], frames) for runner in ["zerobind", *targets]}
    return Case(name, title, group, runners, targets, tolerance=4e-2)


def build_cases() -> list[Case]:
    hd, chains, group = Frames(1920, 1080), {"torch": 20.0, "torch.compile": 8}, "Frames, to NCHW"
    nhwc, resnet = replace(hd, layout="nhwc"), replace(hd, side=224)
    beside_npp = {
        "npp": ("1080p NV12", nhwc),
        "npp-16": ("1080p NV12, batch 16", replace(nhwc, count=16)),
        "npp-4k": ("4K NV12", replace(nhwc, width=3840, height=2160)),
        "npp-rgba": ("1080p RGBA", replace(nhwc, format="rgba")),
        "npp-antialias": ("1080p NV12, antialiased", replace(nhwc, antialias=True)),
        "npp-regions": ("100 regions of 1080p NV12, to 224 x 224", replace(nhwc, side=224, regions=100)),
    }
    to_model: dict[str, Any] = {
        "zerobind": partial(PreprocessedToModel, resnet),
        "torch": partial(ChainToModel, resnet),
    }
    return [
        case("frame", "1080p NV12", hd, chains, group),
        case("frames", "1080p NV12, batch 16", replace(hd, count=16), chains | {"A copy": 0.6}, group),
        Case("frame-model", "1080p NV12 to ResNet-50's output", group, to_model, {"torch": 2.2}, tolerance=5e-2),
        *(case(name, *details, {"NPP": 2}, "Frames, to NHWC") for name, details in beside_npp.items()),
    ]
