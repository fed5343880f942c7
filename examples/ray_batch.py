"""Classify a folder of photos on a Ray cluster: ray_batch.py PHOTOS RESULTS"""

import sys
from typing import Any

import numpy as np
import ray
from common import DEVICE, MODELS

import zerobind as zb


class Classifier:
    """Ray pickles both arguments, and so each worker opens them on the GPU that it was given."""

    def __init__(self, prepare: zb.Preprocess, session: zb.Session) -> None:
        self.prepare, self.session = prepare, session

    def __call__(self, rows: dict[str, Any]) -> dict[str, Any]:
        logits = self.session(self.prepare([zb.Frame(photo, "rgb") for photo in rows["image"]]))
        return {"path": rows["path"], "label": np.argmax(logits.numpy(), 1)}


def open_resnet() -> tuple[zb.Preprocess, zb.Session]:
    levels: dict[str, Any] = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    prepare = zb.Preprocess(224, 224, fit="cover", dtype="float16", device=DEVICE, output_type="zerobind", **levels)
    return prepare, zb.Session(MODELS / "resnet50/model.onnx", DEVICE)


def classify(photos: str, model: tuple[zb.Preprocess, zb.Session], workers: int, worker: type = Classifier) -> Any:
    return ray.data.read_images(photos, mode="RGB", include_paths=True).map_batches(
        worker,
        fn_constructor_args=model,
        batch_size=16,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_gpus=int(DEVICE == "cuda"),
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    ray.init()
    classify(sys.argv[1], open_resnet(), int(ray.cluster_resources().get("GPU", 1))).write_csv(sys.argv[2])
