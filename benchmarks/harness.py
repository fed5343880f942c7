"""Runs one case: its runners take turns, round by round, so that drift in the machine affects them alike."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pynvml

from . import worker
from .case import Case, disagreement

ROUNDS = 5


def gpu() -> Any:
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByIndex(0)


def _used_mib() -> float:
    return float(pynvml.nvmlDeviceGetMemoryInfo(gpu()).used / 2**20)


def measure(case: Case) -> dict[str, Any]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.worker"])
    pools = {name: ProcessPoolExecutor(1, context) for name in case.runners}

    def ask(name: str, *request: Any) -> Any:
        return pools[name].submit(worker.ask, *request).result()

    for started in [pool.submit(worker.start, case.name, name) for name, pool in pools.items()]:
        started.result()

    rounds: dict[tuple[str, bool], list[list[float]]] = {(name, wait): [] for name in pools for wait in (False, True)}
    for number in range(ROUNDS):
        for name, wait in rounds:
            rounds[name, wait].append(ask(name, "time_round", 2 * number + wait, wait))

    def best(name: str, wait: bool) -> float:
        return float(round(min(statistics.median(times) for times in zip(*rounds[name, wait], strict=True)), 2))

    runners: dict[str, dict[str, float]] = {}
    ours = ask("zerobind", "result", 3)
    for name in reversed(pools):
        difference = disagreement(ask(name, "result", 3), ours)
        if difference > case.tolerance:
            raise RuntimeError(f"{case.name}: zerobind and {name} differ by {difference:.2g}")
        runners[name] = {"queued_us": best(name, False), "waited_us": best(name, True), "difference": difference}

    # Tracing takes GPU memory, which is put back so that zerobind's figure is comparable.
    before_trace = _used_mib()
    steady_trace = ask("zerobind", "trace")
    tracing_mib = _used_mib() - before_trace
    for name, pool in pools.items():
        before_exit = _used_mib()
        pool.shutdown()
        runners[name]["gpu_mib"] = round(before_exit - _used_mib() - (tracing_mib if name == "zerobind" else 0))
    return {
        "title": case.title,
        "group": case.group,
        "targets": dict(case.targets),
        "runners": {name: runners[name] for name in pools},
        "trace": steady_trace,
    }
