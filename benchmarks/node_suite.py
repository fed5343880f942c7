"""ONNX's own node tests through zerobind, and what became of each."""

import functools
import os
import re
import threading
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

import zerobind as zb

REPLAYED = "replayed"
FAILED = "failed"
REFUSED = "refused at load: an input or output is a string, a sequence, a map, an optional value or under 8 bits"
ORT_FAILS = "plain ONNX Runtime fails too"
ON_THE_CPU = "passed, with nodes on the CPU"
REASONS = {
    "depends on values": "an output's shape depends on values",
    "draws new random numbers": "it draws random numbers",
    "is not known to be safe to record": "an operator, such as Loop or Scan, is not known to be safe to record",
    "which the GPU computes": "the host reads a value that the GPU computes",
    "which ORT copies outside the stream": "a subgraph returns a constant",
    "cannot be used during CUDA Graph capture": "ONNX Runtime checks a divisor on the host",
}


class NodeCase(NamedTuple):
    name: str
    model: bytes
    feed: dict[str, Any]
    expected: list[Any]
    rtol: float
    atol: float


@functools.cache
def collect() -> list[NodeCase]:
    from onnx.backend.test.case import node

    def arrays(values: Any) -> list[Any]:
        convert = {onnx.TensorProto: numpy_helper.to_array}
        return [np.asarray(v) if np.isscalar(v) else convert.get(type(v), lambda same: same)(v) for v in values]

    with warnings.catch_warnings(action="ignore"):
        found: list[Any] = node.collect_testcases(None)
    cases = []
    for case in found:
        inputs, outputs = map(arrays, case.data_sets[0])
        feed = dict(zip((spec.name for spec in case.model.graph.input), inputs, strict=False))
        cases.append(NodeCase(case.name, case.model.SerializeToString(), feed, outputs, case.rtol, case.atol))
    return cases


def agree(case: NodeCase, actual: list[Any], expected: list[Any]) -> bool:
    return len(actual) == len(expected) and all(
        (a.shape, a.dtype) == (e.shape, e.dtype)
        and np.allclose(a.astype(np.complex128), e.astype(np.complex128), case.rtol, case.atol, equal_nan=True)
        for a, e in zip(actual, expected, strict=True)
    )


def passes_in_plain_onnx_runtime(case: NodeCase, device: str) -> bool:
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    try:
        provider = "CPUExecutionProvider" if device == "cpu" else "CUDAExecutionProvider"
        session = onnxruntime.InferenceSession(case.model, providers=[provider], enable_fallback=False)
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
        dense = {name: np.require(x, requirements="C") for name, x in case.feed.items()}
        feed = {name: wrap(x, onnx.helper.np_dtype_to_tensor_dtype(x.dtype)) for name, x in dense.items()}
        outputs = session.run_with_ort_values(None, feed)
    except Exception:
        return False
    return agree(case, [zb.asarray(y, "cpu").numpy() for y in outputs], case.expected)


def with_other_values(feed: dict[str, Any], explanation: str) -> dict[str, Any]:
    """Sizes, axes and indices must stay valid, and what the host reads is part of the signature."""
    on_host = re.findall(r"[^\s,]+", "".join(re.findall(r"Inputs read on the host: (.*)", explanation)))
    return {
        name: np.roll(x, 1) if name not in on_host and (position == 0 or x.dtype not in ("i4", "i8")) else x
        for position, (name, x) in enumerate(feed.items())
    }


def run_until_replayed(case: NodeCase, device: str) -> str:
    session, kept = zb.Session(case.model, device, output_type="numpy"), []

    def call(feed: dict[str, Any]) -> list[Any]:
        # Kept, so that each call has new addresses.
        kept.append({name: zb.asarray(x, device, copy=True) for name, x in feed.items()})
        return session.run(None, kept[-1])

    if not agree(case, call(case.feed), case.expected):
        return FAILED
    other = with_other_values(case.feed, session.explain())
    try:
        ordinary = call(other)
    except zb.InputError:
        other, ordinary = case.feed, case.expected
    if not all(agree(case, call(case.feed), case.expected) for _ in range(3)):
        return FAILED
    if session.stats()["replays"] > 0:
        return REPLAYED if agree(case, call(other), ordinary) else FAILED
    explanation = session.explain()
    if "Nodes on the CPU: none" not in explanation:
        return ON_THE_CPU
    reason = explanation.strip().splitlines()[-1]
    known = (words for clue, words in REASONS.items() if clue in reason)
    return f"passed, not replayed: {next(known, reason)}"


def through_zerobind(case: NodeCase, device: str) -> str:
    try:
        return run_until_replayed(case, device)
    except zb.Error as error:
        return REFUSED if "which zerobind does not support" in str(error) else f"{FAILED}: {error}"


def then_check_the_device(work: Callable[[NodeCase, str], Any], case: NodeCase, device: str) -> Any:
    result = work(case, device)
    try:
        zb.asarray([0], device).numpy()
    except zb.Error:
        os._exit(1)
    return result


class Worker(threading.local):
    """A process for each thread. Some of ORT's kernels crash theirs, or leave its GPU unusable."""

    pool: ProcessPoolExecutor | None = None

    def run(self, work: Callable[[NodeCase, str], Any], case: NodeCase, device: str) -> Any:
        self.pool = self.pool or ProcessPoolExecutor(1, get_context("spawn"))
        try:
            return self.pool.submit(then_check_the_device, work, case, device).result()
        except BrokenProcessPool:
            self.pool = None
            return None


def run_suite(device: str) -> dict[str, str]:
    worker = Worker()

    def outcome(case: NodeCase) -> tuple[str, str]:
        result = worker.run(through_zerobind, case, device) or f"{FAILED}: it crashed"
        is_excused = result.startswith(FAILED) and not worker.run(passes_in_plain_onnx_runtime, case, device)
        return case.name, ORT_FAILS if is_excused else result

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 12)) as threads:
        return dict(threads.map(outcome, collect()))


def share_replayed(counts: Counter[str]) -> float:
    """Of the cases that run wholly on the GPU."""
    return counts[REPLAYED] / sum(n for name, n in counts.items() if name.startswith((REPLAYED, "passed, not")))
