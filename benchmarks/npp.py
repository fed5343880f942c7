"""NVIDIA's NPP as a peer: convert, resize as a batch, scale and narrow, in buffers that are allocated once."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

from .frame_runners import FrameRunner, Frames

LINEAR, SUPER_SAMPLING = 2, 8


class Size(ctypes.Structure):
    _fields_ = (("width", ctypes.c_int), ("height", ctypes.c_int))


class Rectangle(ctypes.Structure):
    _fields_ = (("x", ctypes.c_int), ("y", ctypes.c_int), ("size", Size))


class StreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        ("device_processors_threads_block", ctypes.c_int * 4),
        ("shared_memory", ctypes.c_size_t),
        ("major_minor_flags_reserved", ctypes.c_int * 4),
    )


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def whole(image: torch.Tensor) -> tuple[Any, ...]:
    size = Size(image.shape[1], image.shape[0])
    return address(image), image.stride(0), size, Rectangle(0, 0, size)


def describe(images: list[torch.Tensor]) -> torch.Tensor:
    """An NppiImageDescriptor for each [row, column, channel] image."""
    rows = [(*divmod(x.data_ptr(), 1 << 32)[::-1], x.stride(0), x.shape[1], x.shape[0], 0) for x in images]
    return torch.from_numpy(np.array(rows, np.uint32).view(np.int32)).cuda()


class Npp(FrameRunner):
    def __init__(self, frames: Frames) -> None:
        gpu, side = torch.cuda.get_device_properties(0), frames.side
        self.context = StreamContext(
            torch.cuda.current_stream().cuda_stream,
            (0, gpu.multi_processor_count, gpu.max_threads_per_multi_processor, 1024),
            gpu.shared_memory_per_block,
            (gpu.major, gpu.minor, 0, 0),
        )
        self.surfaces = frames.make_batches()
        self.rgb = torch.empty(frames.count, frames.height, frames.width, 3, dtype=torch.uint8, device="cuda")
        self.canvas = torch.full((frames.regions or frames.count, side, side, 3), 114, dtype=torch.uint8, device="cuda")
        self.floats = self.canvas.float()
        self.conversions = [
            [self.conversion(frames, *pair) for pair in zip(batch, self.rgb, strict=True)] for batch in self.surfaces
        ]

        height = side if frames.regions else frames.scaled_height
        boxes = (
            frames.make_boxes() if frames.regions else np.array([[0, 0, frames.width, frames.height]] * frames.count)
        )
        rectangles = [(x, y, right - x, bottom - y, 0, 0, side, height) for x, y, right, bottom in boxes.tolist()]
        self.tables = [
            describe(list(self.rgb.expand(len(boxes), -1, -1, -1))),
            describe(list(self.canvas[:, (side - height) // 2 :][:, :height])),
            torch.tensor(rectangles, dtype=torch.int32, device="cuda"),
        ]
        mode = SUPER_SAMPLING if frames.antialias else LINEAR
        self.resize = self.bind(
            "nppig", "ResizeBatch_8u_C3R_Advanced", side, height, *map(address, self.tables), len(boxes), mode
        )
        if len(boxes) == 1:
            # The batch call refuses a batch of one.
            images = self.rgb[0], self.canvas[0, (side - height) // 2 :][:height]
            self.resize = self.bind("nppig", "Resize_8u_C3R", *(part for x in images for part in whole(x)), mode)
        row = side * 3
        size, unit = Size(row, len(boxes) * side), (ctypes.c_float(0), ctypes.c_float(1))
        self.scale = self.bind(
            "nppidei", "Scale_8u32f_C1R", address(self.canvas), row, address(self.floats), 4 * row, size, *unit
        )
        self.result_address = ctypes.c_void_p()
        self.narrow = self.bind(
            "nppidei", "Convert_32f16f_C1R", address(self.floats), 4 * row, self.result_address, 2 * row, size, 0
        )

    def bind(self, library: str, name: str, *arguments: Any) -> Callable[[], None]:
        function = getattr(ctypes.CDLL(load_nvidia_dynamic_lib(library).abs_path), f"nppi{name}_Ctx")

        def call() -> None:
            if (status := function(*arguments, self.context)) < 0:
                raise RuntimeError(f"nppi{name} failed with status {status}")

        return call

    def conversion(self, frames: Frames, surface: torch.Tensor, rgb: torch.Tensor) -> Callable[[], None]:
        rest = surface.stride(0), address(rgb), rgb.stride(0), Size(frames.width, frames.height)
        if frames.format == "rgba":
            return self.bind("nppidei", "SwapChannels_8u_C4C3R", address(surface), *rest, (ctypes.c_int * 3)(0, 1, 2))
        planes = (ctypes.c_void_p * 2)(address(surface), address(surface[frames.height]))
        return self.bind("nppicc", "NV12ToRGB_709CSC_8u_P2C3R", planes, *rest)

    def call(self, i: int) -> Any:
        result = torch.empty_like(self.canvas, dtype=torch.float16)
        self.result_address.value = result.data_ptr()
        for stage in *self.conversions[i % len(self.conversions)], self.resize, self.scale, self.narrow:
            stage()
        return result
