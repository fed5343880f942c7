import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import torch


@contextlib.contextmanager
def another_thread_at_work():
    """On the default stream, with device-wide waits. It must see no error, and get the right results."""
    stop = threading.Event()

    def work():
        sums = set()
        while not stop.is_set():
            total = torch.ones(1000, device="cuda").sum()
            torch.cuda.synchronize()
            sums.add(total.item())
        return sums

    with ThreadPoolExecutor(1) as pool:
        sums = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        assert sums.result() == {1000}
