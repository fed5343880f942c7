"""What fusion gains on other networks, and what it costs at load."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import models
from .call_cases import Random, case, minilm_feed, normal, resnet_feed, several, t5_feed, tokens
from .call_runners import Calls, Feed, Step, open_ort
from .case import UNTUNED, Arrays, Case, Runner


def images(dtype: Any, random: Random, batch: int) -> Feed:
    return {"images": normal(random, batch, 3, 224, 224, dtype=dtype)}


def text(random: Random, batch: int) -> Feed:
    ids = tokens(random, batch, 32 if batch == 1 else 128)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def speech(random: Random, batch: int) -> Feed:
    return {"input_features": normal(random, batch, 80, 3000)}


def architecture(name: str) -> Path:
    return models.EXPORTS / "architectures" / f"{name}.onnx"


# Each with the size of its large batch.
NETWORKS: dict[str, tuple[str, Path, Callable[[Random, int], Feed], int]] = {
    "vit": ("ViT-B/16", architecture("vit"), partial(images, np.float32), 16),
    "unet": ("U-Net fp16", architecture("unet"), partial(images, np.float16), 16),
    "mobilenet2": ("MobileNetV2", architecture("mobilenet2"), partial(images, np.float32), 32),
    "whisper": ("Whisper-tiny's encoder", models.EXPORTS / "whisper/encoder_model.onnx", speech, 8),
    "mobilenet3": ("MobileNetV3 (dynamo)", architecture("mobilenet3"), partial(images, np.float32), 32),
    "distilbert": ("DistilBERT (dynamo)", architecture("distilbert"), text, 32),
    "llama": ("Llama-style fp16 (dynamo)", architecture("llama"), text, 8),
}


class Load(Runner):
    """Opens the model and calls it once, with NumPy arrays."""

    def __init__(self, open_session: Callable[[Path], Any], model: Path, make_feed: Callable[[Random], Feed]) -> None:
        self.open, self.feed = partial(open_session, model), make_feed(np.random.default_rng(0))
        self.sessions: list[Any] = []

    def before_round(self) -> None:
        self.sessions.clear()

    def steps(self) -> list[Step]:
        return [self.result]

    def result(self, call: int) -> Arrays:
        self.sessions.append(self.open())
        return list(self.sessions[-1].run(None, self.feed))


def open_zerobind(model: Path) -> Any:
    import zerobind

    return zerobind.Session(model)


def load_case(name: str, title: str, model: Path, make_feed: Callable[[Random], Feed]) -> Case:
    ways: dict[str, Any] = {"zerobind": open_zerobind, "ORT": partial(open_ort, cudnn_conv_algo_search="HEURISTIC")}
    runners: dict[str, Callable[[], Runner]] = {key: partial(Load, way, model, make_feed) for key, way in ways.items()}
    brief: dict[str, Any] = {"rounds": 3, "warm_up_calls": 1, "calls_per_round": 1, "also_waited": False}
    return Case(f"load-{name}", title, "Loading, and the first call", runners, {"ORT": 0.67}, tolerance=3e-2, **brief)


def build_cases() -> list[Case]:
    untuned = [
        case(
            f"{name}-{batch}",
            f"{title}, batch {batch}",
            UNTUNED,
            Calls(partial(Path, path), several(make_feed, batch)),
            {"fuse=False": 0.97},
            rounds=3,
            also_waited=False,
            # With seeded weights, it multiplies an error in its input by 10 to 20.
            tolerance=0.1 if name == "mobilenet3" else 3e-2,
        )
        for name, (title, path, make_feed, large) in NETWORKS.items()
        for batch in (1, large)
    ]
    return [
        *untuned,
        load_case("minilm", "MiniLM-L6", models.MINILM, partial(minilm_feed, batch=1, length=64)),
        load_case("resnet", "ResNet-50 fp16", models.RESNET, partial(resnet_feed, batch=1)),
        load_case("t5", "T5-small step", models.T5_STEP, t5_feed),
    ]
