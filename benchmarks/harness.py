"""Runs one case: its runners take turns, round by round, so that drift in the machine affects them alike."""

import functools
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pynvml

from . import worker
from .case import Case, disagreement


def gpu() -> Any:
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByIndex(0)


def _used_mib() -> float:
    return float(pynvml.nvmlDeviceGetMemoryInfo(gpu()).used / 2**20)


def _new_process() -> ProcessPoolExecutor:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.worker"])
    return ProcessPoolExecutor(1, context)


@functools.cache
def _process_for(runner_name: str) -> ProcessPoolExecutor:
    return _new_process()


def _measure_resources(pools: dict[str, ProcessPoolExecutor], result: dict[str, Any]) -> None:
    """Ends each process, and counts what that frees."""
    # Tracing takes GPU memory, which is put back so that zerobind's figure is comparable.
    before_trace = _used_mib()
    result["trace"] = pools["zerobind"].submit(worker.ask, "trace").result()
    tracing_mib = _used_mib() - before_trace
    for name, pool in pools.items():
        before_exit = _used_mib()
        pool.shutdown()
        result["runners"][name]["gpu_mib"] = round(
            before_exit - _used_mib() - (tracing_mib if name == "zerobind" else 0)
        )


def measure(case: Case) -> dict[str, Any]:
    pools = {name: _new_process() if case.measures_resources else _process_for(name) for name in case.runners}

    def ask(name: str, *request: Any) -> Any:
        return pools[name].submit(worker.ask, *request).result()

    for started in [pool.submit(worker.start, case.name, name) for name, pool in pools.items()]:
        started.result()

    modes = {"queued_us": False, "waited_us": True} if case.also_waited else {"queued_us": False}
    rounds: dict[tuple[str, str], list[list[float]]] = {(name, mode): [] for name in pools for mode in modes}
    for number in range(case.rounds):
        for name, mode in rounds:
            rounds[name, mode].append(ask(name, "time_round", 2 * number + modes[mode], modes[mode]))

    runners: dict[str, dict[str, float]] = {name: {} for name in pools}
    for (name, mode), times in rounds.items():
        runners[name][mode] = round(min(map(statistics.median, zip(*times, strict=True))), 2)
    ours = ask("zerobind", "result", 3)
    for name in pools:
        if theirs := ask(name, "result", 3):
            runners[name]["difference"] = difference = disagreement(theirs, ours)
            if difference > case.tolerance:
                raise RuntimeError(f"{case.name}: zerobind and {name} differ by {difference:.2g}")

    result: dict[str, Any] = {
        "title": case.title,
        "group": case.group,
        "targets": dict(case.targets),
        "runners": runners,
    }
    if case.allowances:
        result["allowances"] = [[*pair, allowed] for pair, allowed in case.allowances.items()]
    if case.measures_resources:
        _measure_resources(pools, result)
    else:
        for stopped in [pool.submit(worker.stop) for pool in pools.values()]:
            stopped.result()
    return result
