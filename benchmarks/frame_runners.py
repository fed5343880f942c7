"""The ways to turn pitched frames into a float16 letterbox."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from . import models
from .call_runners import IoBinding, Step, open_ort, to_host, use_own_stream
from .case import Arrays, Runner

# Together they are larger than the GPU's cache.
SURFACES = 112


@dataclass(frozen=True)
class Frames:
    width: int
    height: int
    format: str = "nv12"
    count: int = 1
    side: int = 640
    layout: str = "nchw"
    antialias: bool = False
    # Stretched, not letterboxed.
    regions: int = 0

    @property
    def scaled_height(self) -> int:
        return round(self.height * self.side / self.width)

    def make_batches(self) -> torch.Tensor:
        """[batch, frame, row, byte], with a pitch. Smooth, since libraries sample at slightly different places."""
        rows, samples = (self.height * 3 // 2, 1) if self.format == "nv12" else (self.height, 4)
        memory = torch.zeros(SURFACES, rows, -(-self.width * samples // 512) * 512, dtype=torch.uint8, device="cuda")
        y, x = torch.arange(rows, device="cuda")[:, None], torch.arange(memory.shape[2], device="cuda")
        for number, surface in enumerate(memory):
            surface.copy_(
                128 + 20 * (x / 90 / samples + number).sin() + 20 * (y / 70).cos() + (y >= self.height) * x % 2 * 9
            )
        return torch.unflatten(memory[..., : self.width * samples], 0, (-1, self.count))

    def make_boxes(self) -> np.ndarray:
        random = np.random.default_rng(0)
        corners = random.integers(0, [self.width - 400, self.height - 400], (self.regions, 2))
        return np.hstack([corners, corners + random.integers(50, 400, (self.regions, 2))]).astype(np.int32)


class FrameRunner(Runner):
    def call(self, i: int) -> Any:
        raise NotImplementedError

    def steps(self) -> list[Step]:
        return [self.call]

    def result(self, call: int) -> Arrays:
        return [to_host(self.call(call))]


class Preprocessed(FrameRunner):
    def __init__(self, frames: Frames) -> None:
        import zerobind as zb

        def wrap(surface: torch.Tensor) -> zb.Frame:
            if frames.format == "nv12":
                return zb.Frame(surface, "nv12", "bt709")
            return zb.Frame(surface.unflatten(1, (-1, 4)), frames.format)

        fit = "stretch" if frames.regions else "letterbox"
        self.prepare = zb.Preprocess(
            frames.side, frames.side, fit=fit, dtype="float16", layout=frames.layout, antialias=frames.antialias
        )
        self.batches = [[wrap(surface) for surface in batch] for batch in frames.make_batches()]
        self.boxes = torch.from_numpy(frames.make_boxes()).cuda() if frames.regions else None

    def call(self, i: int) -> Any:
        return self.prepare(self.batches[i % len(self.batches)], self.boxes)


class PreprocessedToModel(Preprocessed):
    def __init__(self, frames: Frames) -> None:
        import zerobind

        super().__init__(frames)
        self.session = zerobind.Session(models.RESNET)

    def call(self, i: int) -> Any:
        return self.session(super().call(i))


def letterbox_nv12(batch: torch.Tensor, side: int, scaled_height: int) -> torch.Tensor:
    height = batch.shape[1] // 3 * 2
    luma = (batch[:, :height].float() - 16) * 1.164384
    chroma = batch[:, height:].unflatten(2, (-1, 2)).permute(0, 3, 1, 2).float() - 128
    u, v = functional.interpolate(chroma, scale_factor=2).unbind(1)
    rgb = torch.stack([luma + 1.792741 * v, luma - 0.213249 * u - 0.532909 * v, luma + 2.112402 * u], 1).clamp(0, 255)
    scaled = functional.interpolate(rgb, (scaled_height, side), mode="bilinear")
    top = (side - scaled_height) // 2
    return (functional.pad(scaled, (0, 0, top, side - scaled_height - top), value=114) / 255).half().contiguous()


class TorchChain(FrameRunner):
    def __init__(self, frames: Frames, compiled: bool = False) -> None:
        self.batches, self.sizes = frames.make_batches().unbind(), (frames.side, frames.scaled_height)
        self.chain = torch.compile(letterbox_nv12, dynamic=False) if compiled else letterbox_nv12

    def call(self, i: int) -> Any:
        return self.chain(self.batches[i % len(self.batches)], *self.sizes)


class ChainToModel(TorchChain):
    def __init__(self, frames: Frames) -> None:
        self.session = open_ort(models.RESNET, user_compute_stream=use_own_stream())
        self.binding = self.session.io_binding()
        super().__init__(frames)

    def call(self, i: int, options: Any = None) -> Any:
        images, logits = super().call(i), torch.empty(1, 1000, dtype=torch.float16, device="cuda")
        self.binding.bind_input("images", "cuda", 0, np.float16, images.shape, images.data_ptr())
        self.binding.bind_output("logits", "cuda", 0, np.float16, logits.shape, logits.data_ptr())
        self.session.run_with_iobinding(self.binding, options)
        return logits

    def steps(self) -> list[Step]:
        return IoBinding.each_way(self.call)


class DeviceCopy(Runner):
    """Moves as many bytes as zerobind reads and writes, at the rate of a much larger copy."""

    calls_per_step = 32

    def __init__(self, frames: Frames) -> None:
        # At a third of the size, each scaled row falls on one row of luma and one of chroma.
        moved = frames.count * (2 * frames.scaled_height * frames.width + frames.side**2 * 3 * 2)
        self.source, self.target = torch.zeros(2, moved // 2 * self.calls_per_step, dtype=torch.uint8, device="cuda")

    def steps(self) -> list[Step]:
        return [lambda _: self.target.copy_(self.source)]

    def result(self, call: int) -> Arrays:
        return []
