"""Counts what a profiler sees, as a check on zerobind's own counters."""

from collections.abc import Callable

import torch
from torch.profiler import ProfilerActivity, profile


def trace(work: Callable[[], object]) -> dict[str, int]:
    # Waits that go through the driver API show only as these events.
    sync_events = torch._C._profiler._ExperimentalConfig(enable_cuda_sync_events=True)
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], experimental_config=sync_events) as profiler:
        work()
    events = profiler.profiler.kineto_results.events()
    names = [event.name() for event in events]

    on_gpu = [event.name() for event in events if event.device_type() == torch.autograd.DeviceType.CUDA]

    def count(*parts: str) -> int:
        return sum(any(part in name for part in parts) for name in names)

    return {
        "kernels": sum(not any(part in name for part in ("Sync", "Memcpy", "Memset")) for name in on_gpu),
        "host_copies": count("HtoD", "DtoH"),
        # The profiler ends with a device-wide wait of its own.
        "host_waits": count("Stream Sync", "Event Sync") + max(count("Context Sync") - 1, 0),
        "mallocs": count("cudaMalloc", "cuMemAlloc", "cuMemCreate"),
    }
