"""From a video frame to boxes, with DETR: detect.py PHOTO PICTURE_TO_SAVE"""

import json
import sys

import cv2
import numpy as np
import torch
from common import DEVICE, MODELS

import zerobind as zb

Detection = tuple[str, list[float]]
labels = json.loads((MODELS / "detr/config.json").read_text())["id2label"]
session = zb.Session(MODELS / "detr/model.onnx", DEVICE)
WIDTH, HEIGHT = 1066, 800
prepare = zb.Preprocess(
    WIDTH, HEIGHT, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225), antialias=True, device=DEVICE
)


def as_decoded(photo: np.ndarray) -> zb.Frame:
    """Stands in for a video decoder, which leaves YUV in GPU memory."""
    even = photo[: len(photo) // 2 * 2, : photo.shape[1] // 2 * 2]
    return zb.Frame(torch.from_numpy(cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)).to(DEVICE), "i420", "bt601")


def detect(frame: zb.Frame, least_score: float = 0.9) -> list[Detection]:
    logits, shares = session(prepare(frame))
    scores, classes = logits[0].softmax(-1)[:, :-1].max(-1)
    middles, sizes = (shares[0].view(-1, 2, 2) * shares.new_tensor([WIDTH, HEIGHT])).unbind(1)
    boxes = prepare.to_source(torch.cat([middles - sizes / 2, middles + sizes / 2], 1), frame)
    kept = scores >= least_score
    return [(labels[str(kind)], box) for kind, box in zip(classes[kept].tolist(), boxes[kept].tolist(), strict=True)]


def save_with_boxes(photo: np.ndarray, detections: list[Detection], path: str) -> None:
    for label, box in detections:
        left, top, right, bottom = map(round, box)
        cv2.rectangle(photo, (left, top), (right, bottom), (0, 255, 0), 2)
        cv2.putText(photo, label, (left + 4, top + 20), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 255, 0), 2)
    cv2.imwrite(path, photo)


if __name__ == "__main__":
    if len(sys.argv) != 3 or (photo := cv2.imread(sys.argv[1])) is None:
        sys.exit(__doc__)
    detections = detect(as_decoded(photo))
    print(*detections, sep="\n")
    save_with_boxes(photo, detections, sys.argv[2])
