"""The ways to call a model: zerobind, and ONNX Runtime as people use it on GPU arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .case import Arrays, Runner

Feed = dict[str, NDArray[Any]]
Step = Callable[[int], Any]


@dataclass(frozen=True)
class Calls:
    load: Callable[[], Path | bytes]
    # Call i gets feed i modulo their number, each in GPU arrays of its own.
    make_feeds: Callable[[], list[Feed]]
    # By default, those of a first run. None for a shape that depends on values.
    output_shapes: Callable[[Feed], list[tuple[int, ...] | None]] | None = None
    zerobind_options: Mapping[str, Any] = field(default_factory=dict)
    ort_options: Mapping[str, str] = field(default_factory=dict)


def to_host(value: Any) -> NDArray[Any]:
    return np.asarray(torch.from_dlpack(value).cpu())


def to_torch(feeds: list[Feed]) -> list[dict[str, torch.Tensor]]:
    return [{name: torch.from_numpy(array).cuda() for name, array in feed.items()} for feed in feeds]


def open_ort(model: Path | bytes, **options: str) -> Any:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model, providers=[("CUDAExecutionProvider", options)])
    if session.get_providers()[0] != "CUDAExecutionProvider":
        raise RuntimeError("ONNX Runtime fell back to the CPU")
    return session


@cache
def _own_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def use_own_stream() -> str:
    """Moves torch to a stream that ORT can share, which the default stream is not."""
    torch.cuda.synchronize()
    torch.cuda.set_stream(_own_stream())
    return str(torch.cuda.current_stream().cuda_stream)


class Zerobind(Runner):
    def __init__(self, calls: Calls, framework: str = "torch", **options: Any) -> None:
        import zerobind

        self.session = zerobind.Session(calls.load(), **calls.zerobind_options, **options)
        self.feeds: list[dict[str, Any]] = to_torch(calls.make_feeds())
        if framework == "cupy":
            import cupy

            self.feeds = [{name: cupy.array(array) for name, array in feed.items()} for feed in self.feeds]

    def steps(self) -> list[Step]:
        session, count = self.session, len(self.feeds)
        # One array goes by position, as its users would pass it.
        arguments = [next(iter(feed.values())) if len(feed) == 1 else feed for feed in self.feeds]
        return [lambda i: session(arguments[i % count])]

    def result(self, call: int) -> Arrays:
        return [to_host(output) for output in self.session.run(None, self.feeds[call % len(self.feeds)])]


class ThroughNumpy(Runner):
    def __init__(self, calls: Calls) -> None:
        self.session = open_ort(calls.load(), **calls.ort_options)
        self.feeds = to_torch(calls.make_feeds())

    def call(self, i: int) -> list[torch.Tensor]:
        feed = {name: tensor.cpu().numpy() for name, tensor in self.feeds[i % len(self.feeds)].items()}
        return [torch.from_numpy(output).cuda() for output in self.session.run(None, feed)]

    def steps(self) -> list[Step]:
        return [self.call]

    def result(self, call: int) -> Arrays:
        return [to_host(output) for output in self.call(call)]


class IoBinding(Runner):
    """On torch's stream, with every name, type and shape worked out beforehand."""

    def __init__(self, calls: Calls, **options: str) -> None:
        feeds = calls.make_feeds()
        self.tensors = to_torch(feeds)
        self.session = open_ort(calls.load(), user_compute_stream=use_own_stream(), **calls.ort_options, **options)
        self.binding = self.session.io_binding()
        first = self.first_outputs(calls, feeds[0])
        shapes = calls.output_shapes or (lambda _: [output.shape for output in first])
        self.inputs = [
            [(name, tensors[name], array.dtype.type, array.shape) for name, array in feed.items()]
            for feed, tensors in zip(feeds, self.tensors, strict=True)
        ]
        kinds = [
            (spec.name, output.dtype.type, torch.from_numpy(output).dtype)
            for spec, output in zip(self.session.get_outputs(), first, strict=True)
        ]
        self.outputs = [[(*kind, shape) for kind, shape in zip(kinds, shapes(feed), strict=True)] for feed in feeds]
        self.device = torch.device("cuda", 0)

    @staticmethod
    def each_way(call: Callable[[int, Any], Any]) -> list[Step]:
        """With and without ORT's wait for the GPU. Passing options has a cost of its own, so either may be faster."""
        import onnxruntime

        queued = onnxruntime.RunOptions()
        queued.add_run_config_entry("disable_synchronize_execution_providers", "1")
        return [lambda i: call(i, None), lambda i: call(i, queued)]

    def first_outputs(self, calls: Calls, feed: Feed) -> Arrays:
        return list(self.session.run(None, feed))

    def bind(self, i: int) -> list[Any]:
        binding, results = self.binding, []
        i %= len(self.inputs)
        for name, tensor, dtype, shape in self.inputs[i]:
            binding.bind_input(name, "cuda", 0, dtype, shape, tensor.data_ptr())
        for name, dtype, torch_dtype, size in self.outputs[i]:
            if size is None:
                binding.bind_output(name, "cuda")
            else:
                results.append(output := torch.empty(size, dtype=torch_dtype, device=self.device))
                binding.bind_output(name, "cuda", 0, dtype, size, output.data_ptr())
        return results

    def call(self, i: int, options: Any = None) -> list[Any]:
        results = self.bind(i)
        self.session.run_with_iobinding(self.binding, options)
        return results or list(self.binding.get_outputs())

    def steps(self) -> list[Step]:
        return self.each_way(self.call)

    def result(self, call: int) -> Arrays:
        return [to_host(output) if torch.is_tensor(output) else output.numpy() for output in self.call(call)]


class OrtGraph(IoBinding):
    """ORT's own CUDA graph, at fixed addresses: it copies no input in, and each call overwrites the last result."""

    def __init__(self, calls: Calls) -> None:
        super().__init__(calls, enable_cuda_graph="1")
        self.results = self.bind(0)
        self.feeds = calls.make_feeds()

    def first_outputs(self, calls: Calls, feed: Feed) -> Arrays:
        import onnxruntime

        uncaptured = onnxruntime.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        return list(self.session.run(None, feed, uncaptured))

    def call(self, i: int, options: Any = None) -> list[Any]:
        self.session.run_with_iobinding(self.binding, options)
        return self.results

    def result(self, call: int) -> Arrays:
        for name, array in self.feeds[call % len(self.feeds)].items():
            self.tensors[0][name].copy_(torch.from_numpy(array))
        return super().result(call)
