"""What the examples share: the device, and where `make models` puts its exports."""

import os
from pathlib import Path

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MODELS = Path(os.environ.get("ZEROBIND_MODELS", Path(__file__).parents[1] / "build" / "models"))
