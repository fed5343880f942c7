"""Times the user's model through zerobind, and in ONNX Runtime's own ways."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from rich.console import Console
from rich.progress import track
from rich.table import Table

from .._arrays import asarray
from .._errors import Error
from .._session import Session
from .inputs import Feed

ROUNDS = 7
ROUND_SECONDS = 0.1


class Way(NamedTuple):
    call: Callable[[], Any]
    # Waits for a call's work, by reading as little as it can.
    wait: Callable[[Any], object]
    read: Callable[[Any], list[np.ndarray]]


def _our_way(session: Session, feed: Feed) -> Way:
    tensors = {name: asarray(array, session.device) for name, array in feed.items()}
    last = asarray(np.zeros(1, np.float32), session.device)
    # A copy to the host comes after all that was queued on the stream.
    return Way(lambda: session.run(None, tensors), lambda _: last.numpy(), lambda ys: [y.numpy() for y in ys])


def _ort_ways(model: Path, device: str, feed: Feed) -> dict[str, Way]:
    kind, _, index = device.partition(":")
    gpu = int(index or 0)
    onnxruntime.set_default_logger_severity(4)
    provider = ("CPUExecutionProvider", {}) if kind == "cpu" else ("CUDAExecutionProvider", {"device_id": gpu})
    session = onnxruntime.InferenceSession(model, providers=[provider], enable_fallback=False)
    if session.get_providers()[0] != provider[0]:
        raise Error("it fell back to the CPU")
    binding, place = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    inputs = {name: place(np.array(array, order="C"), kind, gpu) for name, array in feed.items()}
    outputs = [place(np.zeros_like(array), kind, gpu) for array in session.run(None, feed)]
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    for spec, value in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(spec.name, value)
    # Both wait by themselves. On the CPU, `inputs` holds the memory that is bound.
    return {
        "IOBinding": Way(
            lambda: session.run_with_iobinding(binding), lambda _: inputs, lambda _: binding.copy_outputs_to_cpu()
        ),
        "ONNX Runtime with NumPy": Way(lambda: session.run(None, feed), len, list),
    }


def _seconds_per_call(way: Way, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        result = way.call()
    way.wait(result)
    return (time.perf_counter() - start) / count


def _time(ways: dict[str, Way]) -> dict[str, float]:
    """The median round of each, in microseconds. They take turns, so that drift affects them alike."""
    counts, rounds = {}, {name: list[float]() for name in ways}
    for name, way in ways.items():
        _seconds_per_call(way, 4)
        counts[name] = max(1, int(ROUND_SECONDS / _seconds_per_call(way, 2)))
    console = Console(stderr=True)
    for name in track(
        [*ways] * ROUNDS, "Timing", console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    ):
        # The last way's threads spin for a while, and would take this one's cores.
        time.sleep(ROUND_SECONDS)
        rounds[name].append(_seconds_per_call(ways[name], counts[name]))
    return {name: statistics.median(times) * 1e6 for name, times in rounds.items()}


def difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """As a share of the largest finite value. It is 1 where shapes, NaN or infinities differ."""
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    finite = np.isfinite(theirs)
    if ours.shape != theirs.shape or not np.array_equal(
        np.where(np.isfinite(ours), 0, ours), np.where(finite, 0, theirs), equal_nan=True
    ):
        return 1
    return float(np.abs(ours[finite] - theirs[finite]).max(initial=0) / np.abs(theirs[finite]).max(initial=1e-30))


def _print_table(title: str, results: dict[str, dict[str, float]]) -> None:
    table = Table("Way", "µs per call", "Time against zerobind", "Difference", title=title)
    for name, row in results.items():
        ratio = row["microseconds"] / results["zerobind"]["microseconds"]
        table.add_row(name, f"{row['microseconds']:,.1f}", f"{ratio:.2f}x", f"{row['difference']:.1g}")
    Console(markup=False).print(table)


def _plot(path: Path, title: str, times: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.5), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(times), list(times.values())), fmt=" {:,.1f}")
    axes.set(xlabel="µs per call", xmargin=0.15)
    axes.set_title(title, parse_math=False)
    axes.invert_yaxis()
    try:
        figure.savefig(path)
    except ValueError as error:
        raise Error(f"--plot: {error}") from error


def run(session: Session, feed: Feed, arguments: argparse.Namespace) -> int:
    ways = {"zerobind": _our_way(session, feed)}
    ways["zerobind"].call()
    try:
        ways |= _ort_ways(arguments.model, session.device, feed)
    except Exception as error:  # ONNX Runtime's have no common base.
        raise Error(f"plain ONNX Runtime could not run the model: {error}") from error
    times = _time(ways)
    outputs = {name: way.read(way.call()) for name, way in ways.items()}
    results = {
        name: {"microseconds": times[name], "difference": max(map(difference, outputs["zerobind"], outputs[name]))}
        for name in ways
    }
    title = f"{arguments.model.name} on {session.device}"
    if arguments.json:
        shapes = {name: array.shape for name, array in feed.items()}
        print(json.dumps({"device": session.device, "shapes": shapes, "results": results}, indent=1))
    else:
        _print_table(title, results)
    if arguments.plot:
        _plot(arguments.plot, title, times)
    if (worst := max(row["difference"] for row in results.values())) > arguments.tolerance:
        raise Error(f"the results differ by {worst:.2g}, which is over --tolerance {arguments.tolerance:g}")
    return 0
