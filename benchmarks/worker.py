"""Times one runner in a process of its own. Two copies of ONNX Runtime cannot safely share a CUDA provider."""

import gc
import time
from collections.abc import Callable
from typing import Any

import torch

from . import call_cases, frame_cases, framework_cases, fusion_cases, program_cases, state_cases
from .case import Arrays, Case
from .trace import trace

ROUND_SECONDS = 0.05
# A larger output takes most of a minute to send and compare, so a sample stands for it.
MOST_COMPARED = 1 << 26


def all_cases() -> dict[str, Case]:
    modules = call_cases, fusion_cases, state_cases, framework_cases, program_cases, frame_cases
    return {case.name: case for module in modules for case in module.build_cases()}


class Worker:
    def __init__(self, case_name: str, runner_name: str) -> None:
        self.case = all_cases()[case_name]
        self.runner = self.case.runners[runner_name]()
        self.steps = self.runner.steps()
        self.next_call = 0
        for step in self.steps:
            for _ in range(self.case.warm_up_calls):
                self.run(step, 1, wait=False)
        self.calls = self.case.calls_per_round or 0

    def run(self, step: Callable[[int], Any], count: int, *, wait: bool) -> float:
        """Seconds per call, with the queue drained at the end."""
        calls = range(self.next_call, self.next_call + count)
        self.next_call += count
        drain = torch.cuda.current_stream().synchronize
        self.runner.before_round()
        for i in calls if self.case.rehearse else ():
            step(i)
        drain()
        start = time.perf_counter()
        if wait:
            for i in calls:
                _kept = step(i)
                drain()
        else:
            for i in calls:
                _kept = step(i)
        drain()
        return (time.perf_counter() - start) / count

    def time_round(self, number: int, wait: bool) -> list[float]:
        """Microseconds per call, for each of the runner's steps."""
        if not self.calls:
            self.calls = max(10, int(ROUND_SECONDS / self.run(self.steps[0], self.case.warm_up_calls, wait=False)))
        # Every runner gets the same calls in each round.
        self.next_call = 2 * self.case.warm_up_calls + 2 * number * self.calls
        return [1e6 * self.run(step, self.calls, wait=wait) / self.runner.calls_per_step for step in self.steps]

    def result(self, call: int) -> Arrays:
        return [y.ravel()[::61].copy() if y.size > MOST_COMPARED else y for y in self.runner.result(call)]

    def trace(self) -> dict[str, int]:
        return trace(lambda: [self.steps[0](self.next_call + i) is None for i in range(5)])


_worker: Worker


def start(case_name: str, runner_name: str) -> None:
    global _worker
    _worker = Worker(case_name, runner_name)


def stop() -> None:
    global _worker
    del _worker
    gc.collect()
    torch.cuda.empty_cache()


def ask(method: str, *arguments: Any) -> Any:
    return getattr(_worker, method)(*arguments)
