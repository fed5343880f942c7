"""The cases that are called from C, C++ and C#."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import models, programs
from .call_runners import Step
from .case import Arrays, Case, Runner

CSHARP = "Zerobind.Benchmarks.dll"


class Program(Runner):
    """Runs each command, which speaks the protocol of native/serve.hpp. The fastest counts."""

    def __init__(self, model: Callable[[], bytes] | None, *commands: tuple[str, ...], calls: int = 1) -> None:
        self.calls_per_step = calls
        with tempfile.NamedTemporaryFile(suffix=".onnx", buffering=0) as file:
            file.write(model() if model else b"")
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
            self.processes: list[Any] = [
                subprocess.Popen(programs.command(*words, file.name), env=programs.environment(), **pipes)
                for words in commands
            ]
            self.first_results = [self.read(process).split() for process in self.processes]

    def __del__(self) -> None:
        for process in self.processes:
            process.communicate()

    @staticmethod
    def read(process: Any) -> str:
        if not (line := str(process.stdout.readline())):
            raise RuntimeError(f"{process.args} ended with status {process.wait()}")
        return line

    def step(self, process: Any, _call: int) -> None:
        print(self.calls_per_step, file=process.stdin)
        self.read(process)

    def steps(self) -> list[Step]:
        return [partial(self.step, process) for process in self.processes]

    def result(self, call: int) -> Arrays:
        return [np.array(self.first_results[0], np.float32)] if self.first_results[0] else []


def call_case(name: str, title: str, model: Callable[[], bytes], *, is_large: bool = False) -> Case:
    commands: dict[str, list[tuple[str, ...]]] = {
        "zerobind": [(CSHARP, name)],
        "C++": [("through_zerobind", "cpp", name)],
        "C": [("through_zerobind", "c", name)],
        "IOBinding": [("by_hand", "waiting", name), ("by_hand", "queued", name)],
    }
    calls, target, allowances = (8, 0.97, {}) if is_large else (250, 4, {("zerobind", "C"): 1})
    runners: dict[str, Any] = {who: partial(Program, model, *words, calls=calls) for who, words in commands.items()}
    details: dict[str, Any] = {"calls_per_round": 4, "warm_up_calls": 1, "also_waited": False}
    return Case(f"{name}-csharp", title, "From C#, C++ and C", runners, {"IOBinding": target}, allowances, **details)


def download_case(name: str, title: str, peer: str, target: float) -> Case:
    runners: dict[str, Any] = {
        "zerobind": partial(Program, None, (CSHARP, name)),
        "cudaMemcpy": partial(Program, None, ("by_hand", peer, "download")),
    }
    details: dict[str, Any] = {"calls_per_round": 2, "warm_up_calls": 2, "also_waited": False}
    return Case(f"download-{name}", title, "Downloading 256 MiB in C#", runners, {"cudaMemcpy": target}, **details)


def build_cases() -> list[Case]:
    return [
        call_case("linear", "Linear 2→5, batch 4", models.linear),
        call_case("lstm", "LSTM 2 x 256, each step", models.lstm),
        call_case("large", "Linear 2→5, batch 16,777,216", models.linear, is_large=True),
        download_case("pinned", "To a pinned tensor", "pinned", 0.9),
        download_case("array", "To a new array", "pageable", 1),
    ]
